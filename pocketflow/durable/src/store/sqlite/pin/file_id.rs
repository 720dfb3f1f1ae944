//! Telling whether a path still leads to the same file.

use std::path::Path;
use std::{fs, io};

/// A device and an inode.
pub(crate) type FileId = (u64, u64);

pub(crate) fn file_id(path: &Path) -> io::Result<FileId> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).map(|file| (file.dev(), file.ino()))
    }
    // Windows does not let a file that SQLite has open be replaced.
    #[cfg(not(unix))]
    fs::metadata(path).map(|_| (0, 0))
}
