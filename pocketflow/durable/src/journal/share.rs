//! The seam for a driver that is one of many, and does only its share of a run.
//!
//! Work can branch at three points: a fan-out, a batch and a piece of `checkpoint` work. At each,
//! the library asks the share what to run. Whatever is left to others waits, as at a gate.

use pocketflow_core::base::{Key, NodePath};

use crate::saved::Stage;

/// In each method, `owner` is the key of the run, or of the piece, whose step is asking.
pub(crate) trait Share: Send + Sync {
    /// Whether to run the branch called `name`. `is_saved` tells whether its work outlives a wait.
    fn runs_branch(&self, owner: Key, name: &str, is_saved: &dyn Fn() -> bool) -> bool;

    /// `None` if all the items of the batch called `name` are to be looked at. Otherwise one item is
    /// sought, and this is the index at which to begin.
    fn sought_item(&self, owner: Key, name: &'static str, concurrency: usize) -> Option<usize>;

    /// Whether the sought item has come up, so that the rest of its batch can be left.
    fn has_found_item(&self, owner: Key) -> bool;

    /// The key under which to go on with the piece at `path`, or `None` to leave it to others.
    fn runs_piece(&self, owner: Key, path: &NodePath, piece: Candidate) -> Option<Key>;
}

/// A piece that a step has come to.
pub(crate) struct Candidate {
    pub(crate) key: Key,
    /// What the keys of all the pieces with this input are derived from.
    pub(crate) input: Key,
    /// How many equal inputs came before it.
    pub(crate) repeat: u64,
    /// How far its saved work has come, if it has any that counts.
    pub(crate) saved: Option<Stage>,
}
