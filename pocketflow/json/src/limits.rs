//! How large a saved value may be.

pub const MAX_BYTES: usize = 256 << 20;

/// Below the 128 levels at which `serde_json` stops reading, to leave room for what wraps a value.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

pub(crate) fn too_large() -> String {
    format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)
}
