//! Runs the peers that cannot be linked into this program, and so are packages of their own.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::folders;

/// Builds `package` if need be, runs it with its stores at `place`, a folder or a URL, and gives
/// what it prints.
pub fn run(package: &str, place: impl AsRef<OsStr>, arguments: &[String]) -> Result<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(package);
    let output = Command::new(env!("CARGO"))
        .args(["run", "--release", "--locked", "--quiet", "--manifest-path"])
        .arg(source.join("Cargo.toml"))
        .arg("--target-dir")
        .arg(folders::build()?.join(package))
        .arg("--")
        .arg(place)
        .args(arguments)
        // `duroxide` would print its warnings among its results, whatever its own `log_level`.
        .env("RUST_LOG", "off")
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "`{package}` failed");
    Ok(String::from_utf8(output.stdout)?)
}
