//! The shape of a node as plain data, for what looks at a flow without running it.

/// A node's place in a `flow!`, as it was written.
pub struct Site {
    pub name: &'static str,
    pub edges: &'static [Edge],
}

pub struct Edge {
    /// `None` stands for every action that has no edge of its own.
    pub label: Option<&'static str>,
    /// The number of a node, or `None` for the end of the flow.
    pub to: Option<usize>,
}

pub enum Outline {
    Step(Work),
    Flow(Vec<Member>),
}

/// What a step does between `prep` and `post`.
pub enum Work {
    None,
    Exec,
}

pub struct Member {
    pub(crate) site: &'static Site,
    pub(crate) labels: &'static [&'static str],
    pub(crate) outline: Outline,
}

#[derive(Default)]
pub struct Outliner {}
