//! What a graph does, worked out without the library.

use std::collections::BTreeSet;

use crate::random_graphs::graph::{Graph, RETURNED, Target};

/// A roll below this fails a node that can fail. It is a multiple of every number of actions.
pub const FAILS_BELOW: usize = 12;

/// The cases that the runs must meet, for the comparison to mean something.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    DataIsTaken,
    DataIsDropped,
    DataLeavesANestedFlow,
    ErrorIsTaken,
    ErrorLeavesANestedFlow,
    ErrEdgeReturns,
    SimpleLoopEndsDespiteErrEdges,
    NodeWithOnlyAnErrEdgeEndsTheFlow,
}

pub const CASES: usize = 8;

pub enum Stop {
    /// With the path of the node that failed.
    Failed(String),
    OutOfSteps,
}

/// One run. Each step takes a roll, which picks its action.
pub struct Walk<'a> {
    pub rolls: &'a [usize],
    pub path: Vec<String>,
    /// What each node that takes data was given.
    pub taken: Vec<String>,
    pub met: &'a mut BTreeSet<Case>,
}

impl Walk<'_> {
    /// Gives the flow's action, and the number in any data that it holds.
    pub fn run(&mut self, graph: &Graph, prefix: &str) -> Result<(usize, usize), Stop> {
        let (mut at, mut carried) = (0, None);
        loop {
            let (node, name) = (&graph.nodes[at], format!("{prefix}n{at}"));
            let ended = match &node.nested {
                Some(graph) => self.run(graph, &format!("{name}/")),
                None => {
                    let step = self.path.len();
                    let roll = *self.rolls.get(step).ok_or(Stop::OutOfSteps)?;
                    self.path.push(name.clone());
                    self.taken
                        .extend(node.takes.map(|_| carried.take().unwrap()));
                    match node.can_fail && roll < FAILS_BELOW {
                        true => Err(Stop::Failed(name)),
                        false => Ok((roll % node.action.count, step)),
                    }
                }
            };
            let takes =
                |target| matches!(target, Target::Node(next) if graph.nodes[next].takes.is_some());
            let is_nested = node.nested.is_some();
            let target = match (ended, node.err_edge) {
                (Err(Stop::Failed(path)), Some(target)) => {
                    self.meet(Case::ErrorIsTaken, takes(target));
                    self.meet(Case::ErrorLeavesANestedFlow, is_nested && takes(target));
                    self.meet(Case::ErrEdgeReturns, matches!(target, Target::Return(_)));
                    carried = Some(format!("Failed at {path}"));
                    target
                }
                (Err(stop), _) => return Err(stop),
                (Ok((action, number)), err_edge) => {
                    let Some(&target) = node.edges.get(action) else {
                        self.meet(Case::NodeWithOnlyAnErrEdgeEndsTheFlow, err_edge.is_some());
                        return Ok((action, number));
                    };
                    carried = (node.action.data(action)).map(|data| format!("{data:?}({number})"));
                    self.meet(Case::DataIsTaken, takes(target));
                    self.meet(Case::DataLeavesANestedFlow, is_nested && takes(target));
                    self.meet(Case::DataIsDropped, carried.is_some() && !takes(target));
                    target
                }
            };
            match target {
                Target::Node(next) => at = next,
                Target::Return(action) => return Ok((action, RETURNED)),
                Target::LoopExit => {
                    let has_err_edge = graph.nodes.iter().any(|node| node.err_edge.is_some());
                    self.meet(Case::SimpleLoopEndsDespiteErrEdges, has_err_edge);
                    return Ok((0, RETURNED));
                }
            }
        }
    }

    fn meet(&mut self, case: Case, is_met: bool) {
        self.met.extend(is_met.then_some(case));
    }
}
