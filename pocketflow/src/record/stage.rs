//! How far a flow has come.

use crate::base::{Action, Error, ErrorKind, NodePath, encode_action_data};

/// The node to run next in each nested flow, outermost first, with the number of its visit.
pub type Position = Vec<(String, u64)>;

/// The JSON of the data that the next node takes, or that the last action holds.
pub type SavedData = Option<String>;

/// How far a run, or a piece of `checkpoint` work, has come.
#[derive(Clone, Debug)]
pub enum Stage {
    Before(Position, SavedData),
    /// It has ended, with the action that has this label.
    Done(String, SavedData),
    /// It has ended with a failure that `keep_going` has kept.
    Failed {
        kind: ErrorKind,
        path: String,
        message: String,
        attempts: u32,
    },
    /// It is no work, but the keys that a batch has given to its items, or the base of a piece's changes.
    Items,
}

impl Stage {
    /// The stage of a flow that has ended with `action`.
    pub(crate) fn done(action: &impl Action) -> Result<Self, String> {
        encode_action_data(action).map(|data| Self::Done(action.label().to_owned(), data))
    }

    /// The path of the node that comes next. It is empty once the flow has ended.
    pub(crate) fn next_node(&self) -> String {
        let Self::Before(position, _) = self else {
            return String::new();
        };
        let names = position.iter().map(|(name, _)| name);
        names
            .fold(NodePath::default(), |path, name| path.with_name(name))
            .to_string()
    }
}

/// The nodes that a name in a stored position stands for. A fan-out is stored as `[b, c]`.
pub(crate) fn saved_names(saved: &str) -> impl Iterator<Item = &str> {
    saved.trim_matches(['[', ']']).split(", ")
}

/// The error for a stored run whose saved data does not fit the node that it stands at.
pub(crate) fn unreadable_data(path: &NodePath, cause: String) -> Error {
    let summary =
        format!("the stored run stands at `{path}`, which cannot read the data of its edge");
    Error::of(ErrorKind::Incompatible, summary)
        .at(path)
        .because(cause)
}

/// The error for a stored run that stands at a node which its flow no longer has.
pub(crate) fn missing_node(path: &NodePath) -> Error {
    let summary = format!("the stored run stands at `{path}`, but this flow has no such node");
    Error::of(ErrorKind::Incompatible, summary).at(path)
}
