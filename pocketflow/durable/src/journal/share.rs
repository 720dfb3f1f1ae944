//! The seam for a driver that is one of many, and does only its share of a run.
//!
//! Work can branch at three points: a fan-out, a batch and a piece of saved work. At each, the
//! library asks the share what to run. Whatever is left to others waits, as at a gate.

use pocketflow_core::base::{Key, NodePath};

use crate::saved::{FixedInputs, Stage};

/// In each method, `owner` is the key of the run, or of the piece, whose step is asking.
pub(crate) trait Share: Send + Sync {
    /// Whether to run the branch called `name`. `is_saved` tells whether its work outlives a wait.
    fn runs_branch(&self, owner: Key, name: &str, is_saved: &dyn Fn() -> bool) -> bool;

    /// The one piece of this step that the driver is to go on with, unless the whole step is its own.
    fn sought_piece(&self, owner: Key) -> Option<Sought<'_>>;

    /// `None` if all the items of the batch called `name` are to be looked at. Otherwise one item is
    /// sought, and this is the index at which to begin.
    fn sought_item(&self, owner: Key, name: &'static str, concurrency: usize) -> Option<usize>;

    /// Whether the sought item has come up, so that the rest of its batch can be left.
    fn has_found_item(&self, owner: Key) -> bool;

    /// Whether to go on with the piece at `path`, and not leave it to others.
    fn runs_piece(&self, owner: Key, path: &NodePath, piece: Candidate) -> bool;

    /// Notes that some work is left undone until what the step has saved so far is stored.
    fn hold_back_until_stored(&self);
}

pub(crate) struct Sought<'a> {
    pub(crate) key: Key,
    /// Where its input was last seen.
    pub(crate) index: usize,
    /// How many equal inputs came before it.
    pub(crate) repeat: u64,
    /// Those that its step began with, unless an earlier release began it, or it is a branch.
    pub(crate) inputs: Option<&'a FixedInputs>,
}

/// A piece that a step has come to.
pub(crate) struct Candidate {
    pub(crate) key: Key,
    /// How many equal inputs came before it.
    pub(crate) repeat: u64,
    /// How far its saved work has come, if it has any that counts.
    pub(crate) saved: Option<Stage>,
}
