//! The bytes by which an input is recognised, and from which the key of its work is derived.

use serde::Serialize;

use super::json::{to_bytes, to_value};

/// How a stored run turns inputs into bytes. A run keeps its scheme for life, and so its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyScheme {
    /// Of the runs that were begun in format version 1.
    V1,
    /// Of all newer runs.
    V2,
}

/// Bytes that are the same for two values exactly when they serialise the same. Keys are sorted,
/// because a `HashMap` has another order in every process.
pub(crate) fn identity(value: &impl Serialize, _: KeyScheme) -> Result<Vec<u8>, String> {
    // A `Value` cannot hold the largest 128-bit integers.
    let Ok(mut sorted) = to_value(value) else {
        return to_bytes(value);
    };
    sorted.sort_all_objects();
    to_bytes(&sorted)
}
