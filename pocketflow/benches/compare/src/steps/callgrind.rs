//! Counts the instructions of one loop by running this program under callgrind.

use anyhow::{Context, Result, ensure};
use std::process::Command;

pub fn instructions(contender: &str, rounds: u64) -> Result<u64> {
    let profile = tempfile::NamedTempFile::new()?;
    let output = Command::new("valgrind")
        .arg("--tool=callgrind")
        .arg(format!("--callgrind-out-file={}", profile.path().display()))
        .arg(std::env::current_exe()?)
        .args([super::LOOP_FLAG, contender, &rounds.to_string()])
        .output()
        .context("could not start valgrind; is it installed?")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let profile = std::fs::read_to_string(profile.path())?;
    let total = profile
        .lines()
        .find_map(|line| line.strip_prefix("summary: "));
    Ok(total
        .context("callgrind wrote no summary")?
        .trim()
        .parse()?)
}
