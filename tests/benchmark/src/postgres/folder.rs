//! A temporary folder on disk, which belongs to the user who runs the server.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Folder {
    path: TempDir,
    /// It is `None` for the current user.
    owner: Option<u32>,
}

impl Folder {
    pub fn new() -> Result<Self> {
        // `/tmp` may be in memory, where a sync is free, and `nobody` may not reach the build.
        let path = TempDir::with_prefix_in("compare-", "/var/tmp")?;
        let owner = (path.path().metadata()?.uid() == 0).then_some(NOBODY);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        chown(&path, owner, owner)?;
        Ok(Self { path, owner })
    }

    pub fn path(&self) -> &Path {
        self.path.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let file = self.path().join(name);
        fs::write(&file, text)?;
        Ok(chown(file, self.owner, self.owner)?)
    }

    /// One of PostgreSQL's programs, which Debian keeps off the path. It runs in this folder.
    pub fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let newest = versions.flatten().map(|version| version.path()).max();
        let file = newest.map_or(PathBuf::from(name), |version| {
            version.join("bin").join(name)
        });
        let mut command = Command::new(file);
        // No `PG*` variable may point it at another server.
        command.env_clear().env("PGDATA", "data");
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.current_dir(&self.path);
        if let Some(owner) = self.owner {
            command.uid(owner).gid(owner);
        }
        command
    }
}
