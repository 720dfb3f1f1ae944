//! The shape of a node as plain data, for what looks at a flow without running it.

use crate::node::Node;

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
    Step { batch: bool, work: Work },
    Flow(Vec<Member>),
    FanOut(Vec<(&'static str, Outline)>),
}

/// What a step does between `prep` and `post`.
pub enum Work {
    None,
    Exec,
    SubFlow {
        name: &'static str,
        outline: Box<Outline>,
    },
    /// A sub-flow of a node that is already being outlined further out.
    Recursion,
}

pub struct Member {
    pub(crate) site: &'static Site,
    pub(crate) labels: &'static [&'static str],
    pub(crate) outline: Outline,
}

/// Keeps an outline finite when a node's sub-flow holds that node again.
#[derive(Default)]
pub struct Outliner {
    /// The name of the node that is being asked for its outline.
    name: &'static str,
    /// The type and name of each node whose sub-flow is being outlined.
    open: Vec<(&'static str, &'static str)>,
}

impl Outliner {
    pub(crate) fn of<S, A>(
        &mut self,
        name: &'static str,
        node: &(impl Node<S, A> + ?Sized),
    ) -> Outline {
        self.name = name;
        node.__outline(self)
    }

    /// Outlines the sub-flow of a node of type `N`, unless that would be a recursion.
    pub fn sub_flow<N>(&mut self, outline: impl FnOnce(&mut Self) -> Work) -> Work {
        let node = (std::any::type_name::<N>(), self.name);
        if self.open.contains(&node) {
            return Work::Recursion;
        }
        self.open.push(node);
        let work = outline(self);
        self.open.pop();
        work
    }
}
