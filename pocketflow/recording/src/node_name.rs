//! A node as users name it to `without` and `live`.

use pocketflow_core::base::NodePath;
use pocketflow_core::runtime::hooks::Mistake;

/// A name, or a path without indices. It stands for each node that has it, and all inside those.
#[derive(Clone)]
pub(crate) struct NodeName(Vec<String>);

pub(crate) fn names_in(path: &str) -> Vec<String> {
    Vec::from_iter(NodePath::from_stored(path).names().map(String::from))
}

impl NodeName {
    pub(crate) fn new(text: &str) -> Self {
        Self(names_in(text))
    }

    /// Whether it stands for the node that these `names` lead to.
    pub(crate) fn covers(&self, names: &[String]) -> bool {
        names
            .windows(self.0.len().max(1))
            .any(|part| part == self.0)
    }
}

/// `method` was given a `name` that `flow` lacks.
pub(crate) fn unknown_node(method: &str, name: &str, flow: &str) -> Mistake {
    Mistake(format!(
        "`{method}` names `{name}`, but {flow} has no such node"
    ))
}
