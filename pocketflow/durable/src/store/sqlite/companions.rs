//! The files and the folder that are kept beside a store.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The folder that holds the drivers' lock files and the disk reserve.
pub(super) fn drivers_folder(store: &Path) -> PathBuf {
    beside(store, "-drivers")
}

/// Unlike `create_dir_all`, this does not bring back a store's own folder if that has been removed.
pub(super) fn create_if_missing(folder: &Path) -> io::Result<()> {
    match fs::create_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}
