//! The work that a run saves: steps, pieces of a step's work, and failed tries.

use std::time::Duration;

use pocketflow_core::base::{Key, NodePath, SavedError};

use super::stage::Stage;

/// A finished step of the run's own flow.
pub(crate) struct Step {
    pub(crate) path: String,
    pub(crate) action: String,
    pub(crate) stage: Stage,
    pub(crate) state: Vec<u8>,
    /// If there is one, the write that saves this step removes all those before that number.
    pub(crate) first_kept: Option<u64>,
    /// It is only written, for followers to read.
    pub(crate) took: Option<Duration>,
}

impl Step {
    /// The path of a step that only changes the state.
    pub(crate) const EDIT: &str = "(update)";

    /// Step 0, which holds the state that a run starts with.
    pub(crate) fn start(stage: Stage, state: Vec<u8>) -> Self {
        Self {
            path: String::new(),
            action: String::new(),
            stage,
            state,
            first_kept: None,
            took: None,
        }
    }

    /// A step that changes the state and nothing else.
    pub(crate) fn edit(stage: Stage, state: Vec<u8>) -> Self {
        Self {
            path: Self::EDIT.to_owned(),
            ..Self::start(stage, state)
        }
    }
}

/// The work on one input: an item, a branch, a sub-flow, or the `exec` of a `checkpoint` node.
#[derive(Clone)]
pub struct Piece {
    pub id: PieceId,
    pub stage: Stage,
    /// The output of `exec`, or the state of a sub-flow.
    pub data: Vec<u8>,
    /// The state that a sub-flow began with. It is saved once, before the first step.
    pub input: Vec<u8>,
}

/// Which piece is meant, and where it belongs.
#[derive(Clone)]
pub struct PieceId {
    pub key: Key,
    /// The key of the run, or of the sub-flow's piece, whose step this is part of.
    pub owner: Key,
    pub path: NodePath,
}

impl Piece {
    /// Whether this is a sub-flow that has begun, but has finished no step.
    pub(crate) fn has_only_input(&self) -> bool {
        matches!(self.stage, Stage::Before(..)) && self.data.is_empty()
    }

    /// Whether it holds work that is done, and not only what some work begins with.
    pub(crate) fn is_progress(&self) -> bool {
        !self.has_only_input() && !matches!(self.stage, Stage::Items)
    }
}

/// The failed tries of one `exec`, which are saved so that a restart grants no more of them.
#[derive(Clone)]
pub(crate) struct Tries {
    pub(crate) key: Key,
    /// The key of the run, or of the sub-flow's piece, whose step this is part of.
    pub(crate) owner: Key,
    pub(crate) failed: u32,
    /// The time until the next try, or the node's failure if no try is left.
    pub(crate) next: Result<Duration, SavedError>,
}
