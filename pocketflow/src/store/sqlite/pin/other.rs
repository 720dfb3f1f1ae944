//! Systems on which the store takes no such locks. Windows needs none. On the others, the store
//! notices before its next commit that the log has gone.

use std::path::Path;

use super::file_id::FileId;
use crate::store::fault::Fault;

pub(in crate::store::sqlite) struct Pin;

impl Pin {
    pub(in crate::store::sqlite) fn new(_: &Path, _: &Path, _: [FileId; 2]) -> Result<Self, Fault> {
        Ok(Self)
    }

    pub(in crate::store::sqlite) fn release(&self) {}
}
