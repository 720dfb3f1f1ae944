//! Where the stores and the peers' builds go.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::TempDir;

/// Cargo's target folder.
pub fn build() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let folder = program.ancestors().nth(2);
    Ok(folder
        .context("the program is not in a target folder")?
        .into())
}

/// The system's temporary folder may be in memory, where a sync is free, so this is beside the build.
pub fn on_disk() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(build()?)?)
}

/// It is in memory only where `/dev/shm` exists.
pub fn in_memory() -> Result<TempDir> {
    Ok(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?)
}
