//! Telling whether a path still leads to the same file.

use std::path::Path;
use std::{fs, io};

/// A device and an inode.
pub(crate) type FileId = (u64, u64);

pub(crate) fn file_id(path: &Path) -> io::Result<FileId> {
    // Once a file's times have been read, Linux stamps its next write exactly, and a sync must then
    // write the inode too. `fs::metadata` reads them, and so would slow every commit by a third.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
        if let Ok(file) = statx(CWD, path, AtFlags::empty(), StatxFlags::INO) {
            return Ok((
                makedev(file.stx_dev_major, file.stx_dev_minor),
                file.stx_ino,
            ));
        }
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).map(|file| (file.dev(), file.ino()))
    }
    // Windows does not let a file that SQLite has open be replaced.
    #[cfg(not(unix))]
    fs::metadata(path).map(|_| (0, 0))
}
