//! The macros of `pocketflow`. Use them through that crate.
