//! Checksums of what is saved, which find damage that a database does not notice.

use pocketflow_core::base::Key;
use twox_hash::XxHash3_64;

use super::fault::Fault;

pub(super) fn checksum(parts: &[&[u8]]) -> i64 {
    (parts.iter())
        .fold(0, |sum, part| XxHash3_64::oneshot_with_seed(sum, part))
        .cast_signed()
}

/// That of the rows from before SQLite's format 3 and Postgres's format 2.
fn older_checksum(parts: &[&[u8]]) -> i64 {
    parts
        .iter()
        .fold(Key::default(), |sum, part| sum.derive(part, 0))
        .short()
}

/// `what` names the thing that `parts` make up, for the error.
pub(super) fn verify(stored: i64, parts: &[&[u8]], what: &str) -> Result<(), Fault> {
    if stored == checksum(parts) || stored == older_checksum(parts) {
        Ok(())
    } else {
        Err(Fault::damaged(&format!("{what} fails its checksum")))
    }
}
