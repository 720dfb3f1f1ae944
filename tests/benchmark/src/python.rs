//! Runs the Python peers, in a virtual environment beside this program.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::command::output;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python");

pub struct Python(PathBuf);

impl Python {
    /// Makes the environment if need be, and installs the peers.
    pub fn prepare() -> Result<Self> {
        let venv = std::env::current_exe()?.with_file_name("venv");
        if !venv.join("bin/pip").exists() {
            output(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
        }
        let python = venv.join("bin/python");
        let install = ["-m", "pip", "install", "--quiet", "--requirement"];
        let requirements = Path::new(SOURCES).join("requirements.txt");
        output(Command::new(&python).args(install).arg(requirements))?;
        Ok(Self(python))
    }

    pub fn script(&self, name: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.arg(Path::new(SOURCES).join(name));
        command
    }
}
