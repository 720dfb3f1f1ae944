//! How far a flow has come.

use pocketflow_core::base::{Action, ErrorKind, NodePath, encode_action_data};

/// The node to run next in each nested flow, outermost first, with the number of its visit.
pub type Position = Vec<(String, u64)>;

/// A name in a saved position, with the former name that the step's keys follow. The step then keeps
/// its keys in a build that has other renames.
pub(crate) fn pin(name: &str, key_name: &str) -> String {
    match name == key_name {
        true => name.to_owned(),
        false => format!("{name}={key_name}"),
    }
}

/// The name, and any other that [`pin`] has given it.
pub(crate) fn unpin(pinned: &str) -> (&str, Option<&str>) {
    (pinned.split_once('=')).map_or((pinned, None), |(name, key_name)| (name, Some(key_name)))
}

/// The JSON of the data that the next node takes, or that the last action holds.
pub type SavedData = Option<String>;

/// How far a run, or a piece of its work, has come.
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
    /// It is no work, but the inputs of a step, or the base of a piece's changes.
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
        let names = position.iter().map(|(name, _)| unpin(name).0);
        names
            .fold(NodePath::default(), |path, name| path.with_name(name))
            .to_string()
    }
}
