//! A temporary folder that belongs to the user who runs a server.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// PostgreSQL and PgBouncer refuse to run as root.
const NOBODY: u32 = 65534;

pub(super) struct Folder {
    folder: TempDir,
    /// It is `None` for the current user.
    owner: Option<u32>,
}

impl Folder {
    pub(super) fn new() -> Self {
        let folder = TempDir::with_prefix("postgres-").unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let owner = is_root.then_some(NOBODY);
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
        chown(&folder, owner, owner).unwrap();
        Self { folder, owner }
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Only the owner can read the file, as PostgreSQL demands of a key.
    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let file = self.path().join(name);
        fs::write(&file, contents).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        chown(&file, self.owner, self.owner).unwrap();
    }

    /// Makes `command` run in the folder, as its owner.
    pub(super) fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if let Some(owner) = self.owner {
            command.uid(owner).gid(owner);
        }
        command.current_dir(self.path())
    }
}
