//! Times the Python peers, in a virtual environment beside this program.

use anyhow::{Context, Result, ensure};
use std::{path::Path, process::Command};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python");

/// Each peer's nanoseconds per step.
pub fn measure() -> Result<Vec<(&'static str, f64)>> {
    let venv = std::env::current_exe()?.with_file_name("venv");
    let (python, sources) = (venv.join("bin/python"), Path::new(SOURCES));
    if !venv.join("bin/pip").exists() {
        output(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    }
    let install = ["-m", "pip", "install", "--quiet", "--requirement"];
    output(
        Command::new(&python)
            .args(install)
            .arg(sources.join("requirements.txt")),
    )?;

    let time = |(name, library)| {
        let nanos = output(
            Command::new(&python)
                .arg(sources.join("steps.py"))
                .arg(library),
        )?;
        Ok((name, nanos.trim().parse()?))
    };
    [
        ("PocketFlow (Python)", "pocketflow"),
        ("LangGraph (Python)", "langgraph"),
    ]
    .into_iter()
    .map(time)
    .collect()
}

fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("could not start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
