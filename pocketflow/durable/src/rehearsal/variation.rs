//! What a trial makes happen, so that the run takes another way than it would.

use std::fmt;

use pocketflow_core::base::NodePath;

/// It happens once, the first time that the run comes to its node.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Variation {
    /// It has no indices.
    pub(super) node: NodePath,
    pub(super) mishap: Mishap,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Mishap {
    ExecFails,
    /// For a node with an `Err` edge and no `exec`.
    NodeFails,
    DeadlinePasses,
    /// The signal with this name and JSON takes the node's edge.
    Signal(&'static str, String),
}

impl fmt::Display for Variation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = &self.node;
        match &self.mishap {
            Mishap::ExecFails | Mishap::NodeFails => write!(f, "`{node}` fails"),
            Mishap::DeadlinePasses => write!(f, "the deadline of `{node}` passes"),
            Mishap::Signal(name, _) => write!(f, "{name:?} interrupts `{node}`"),
        }
    }
}
