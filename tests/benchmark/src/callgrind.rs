//! Counts the instructions of this program, run with some arguments under callgrind.

use anyhow::{Context, Result, ensure};
use std::process::Command;

pub fn instructions(args: &[&str]) -> Result<u64> {
    let profile = tempfile::NamedTempFile::new()?;
    let output = Command::new("valgrind")
        .arg("--tool=callgrind")
        .arg(format!("--callgrind-out-file={}", profile.path().display()))
        .arg(std::env::current_exe()?)
        .args(args)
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
