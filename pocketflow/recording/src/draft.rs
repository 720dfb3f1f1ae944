//! An entry as it is being written, and as the library keeps it.

use std::time::Duration;

use pocketflow_core::base::{Amounts, Json, Key, NodePath, SavedError};
use pocketflow_core::runtime::hooks::Overrun;
use pocketflow_json::sorted_text;
use serde_json::Value;

/// Some of the fields of one entry. A later draft of the same entry adds to them.
#[derive(Clone, Default)]
pub struct Draft {
    pub path: Option<String>,
    pub attempt: Option<u32>,
    /// Tells the rounds of the loops around it apart. See `Place::visits`.
    pub visit: Option<u32>,
    /// Since 1970.
    pub began: Option<Duration>,
    pub took: Option<Duration>,
    pub action: Option<String>,
    pub error: Option<String>,
    pub spent: Option<Amounts>,
    /// Its keys are sorted, so that equal inputs have equal text.
    pub input: Option<Json>,
    pub output: Option<Json>,
    /// Only the last try of a call has this.
    pub call: Option<Call>,
    pub status: Option<Status>,
    /// The budgets that were reached when its step ended, and had not stopped it.
    pub overruns: Option<Vec<Overrun>>,
    /// In a stored run, the key of the work, by which it is known again after a pause.
    pub key: Option<Key>,
    /// In a stored run, the key of the saved step or piece that it is part of. A resume does all
    /// of that again, or none.
    pub unit: Option<Key>,
}

/// How a call ended: all tries of a `record` node on one input and any `fallback`, or a wait.
#[derive(Clone)]
pub struct Call {
    pub ended: Ended,
    /// With that of its earlier tries, and of the runs `within` them.
    pub spent: Amounts,
}

#[derive(Clone)]
pub enum Ended {
    Returned,
    FellBack,
    Failed(SavedError),
    /// It has an output unless its time came first.
    Waited,
}

/// What sets an entry apart from one that is under way or has simply ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    /// Its run paused, and the next driver goes on with it.
    Paused,
    /// It was dropped, because its run stopped or work beside it failed.
    CutShort,
    /// A later driver did its step again.
    Superseded,
    /// It turned out to be no work, and is not shown.
    Void,
}

impl Draft {
    pub fn add(&mut self, later: Self) {
        macro_rules! take_given {
            ($($field:ident),*) => {$(
                if later.$field.is_some() {
                    self.$field = later.$field;
                }
            )*};
        }
        take_given!(
            path, attempt, began, took, action, error, spent, input, output, call
        );
        take_given!(visit, status, overruns, key, unit);
    }

    /// Whether it is a whole entry, which is to be shown.
    pub fn is_shown(&self) -> bool {
        self.began.is_some() && self.status != Some(Status::Void)
    }

    pub fn path(&self) -> &str {
        self.path.as_deref().unwrap_or_default()
    }

    /// Its node's path without indices, and its visit.
    pub(crate) fn step(&self) -> (NodePath, u32) {
        (node_at(self.path()), self.visit.unwrap_or_default())
    }

    pub fn input_text(input: Value) -> Json {
        sorted_text(input).into()
    }
}

pub(crate) fn node_at(path: &str) -> NodePath {
    NodePath::from_stored(path).without_items()
}

/// The paths of the steps and items around `path`, innermost first.
pub(crate) fn paths_around(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices(['/', '[']).map(|(at, _)| &path[..at])
}
