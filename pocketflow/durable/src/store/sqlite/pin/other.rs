//! Systems on which the store takes no such locks. Windows needs none. On the others, the store
//! notices before its next commit that the log has gone.

use std::io;
use std::path::Path;

use super::file_id::FileId;

pub(crate) struct Pin;

impl Pin {
    pub(crate) fn new(_: &Path, _: &Path, _: [FileId; 2]) -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn release(&self) {}
}
