//! Disk space that is set aside, so that runs can still be deleted when the disk is full.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use super::companions::create_if_missing;

const NAME: &str = "reserve";

/// Room for the pages that a delete changes. The reserve grows in steps of this size.
const MARGIN: u64 = 256 << 10;
const MAX_BYTES: u64 = 8 << 20;

/// A file of zeros, which the stores that have one database open share.
pub(super) struct Reserve {
    /// The drivers' folder. Programs that skip a store's files already know of that one.
    folder: PathBuf,
    /// The size that was last asked of the file.
    wanted: u64,
}

impl Reserve {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, wanted: 0 }
    }

    /// A log can be emptied only once its new pages fit in the database, so the reserve is as
    /// large as the log, and a margin. If there is no room for that, it takes what there is.
    pub(super) fn cover(&mut self, log_bytes: u64) {
        let wanted = (log_bytes.next_multiple_of(MARGIN) + MARGIN).min(MAX_BYTES);
        if wanted != self.wanted && self.grow_to(wanted).is_ok() {
            self.wanted = wanted;
        }
    }

    fn grow_to(&self, bytes: u64) -> io::Result<()> {
        create_if_missing(&self.folder)?;
        let mut file = OpenOptions::new()
            .append(true)
            .create(true)
            .open(self.folder.join(NAME))?;
        let missing = bytes.saturating_sub(file.metadata()?.len());
        file.write_all(&vec![0; missing as usize])
    }

    pub(super) fn free(&mut self) {
        self.wanted = 0;
        let _ = fs::remove_file(self.folder.join(NAME));
        let _ = fs::remove_dir(&self.folder);
    }
}
