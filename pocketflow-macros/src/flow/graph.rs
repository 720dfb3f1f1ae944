//! The graph that a flow's chains describe.

use std::collections::BTreeMap;

use super::parse::{Chain, Labels, Operand, Target, Value};
use crate::errors::Errors;
use crate::label;

/// The nodes in the order of their first mention, so the start is number 0.
pub struct Graph {
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub operand: Operand,
    /// The edges of its actions.
    pub edges: Vec<Edge>,
    /// More than one is a mistake.
    pub err_edges: Vec<Edge>,
    pub signal_edges: Vec<Edge>,
}

pub struct Edge {
    /// The node that this edge leaves, as it is written just before the edge.
    pub from: Operand,
    pub labels: Labels,
    pub to: Target<usize>,
}

impl Graph {
    pub fn new(chains: Vec<Chain>, errors: &mut Errors) -> Self {
        let mut graph = Self { nodes: Vec::new() };
        let mut numbers = BTreeMap::new();
        for Chain { first, links } in chains {
            let mut from = (graph.number(&first, &mut numbers, errors), first);
            for (labels, target) in links {
                let (source, mention) = from.clone();
                let to = match target {
                    Target::Return(keyword, value) => Target::Return(keyword, value),
                    Target::Node(operand) => {
                        from = (graph.number(&operand, &mut numbers, errors), operand);
                        Target::Node(from.0)
                    }
                };
                let edges = match labels {
                    Labels::Err(_) => &mut graph.nodes[source].err_edges,
                    Labels::Signal(_) => &mut graph.nodes[source].signal_edges,
                    _ => &mut graph.nodes[source].edges,
                };
                edges.push(Edge {
                    from: mention,
                    labels,
                    to,
                });
            }
        }
        graph
    }

    /// The number of the node that `operand` names, which is added if it is new.
    fn number(
        &mut self,
        operand: &Operand,
        known: &mut BTreeMap<String, Vec<(usize, Value)>>,
        errors: &mut Errors,
    ) -> usize {
        let number = self.nodes.len();
        for value in &operand.values {
            let name = &value.name;
            let namesakes = known.entry(name.clone()).or_default();
            match namesakes.iter().find(|(_, other)| other.is_same(value)) {
                Some(&(earlier, _)) if earlier == number => {
                    errors.add(&value.path, format!("`{name}` is in this fan-out twice"));
                }
                Some(&(earlier, _)) => {
                    let first = &self.nodes[earlier].operand;
                    if first.name != operand.name {
                        errors.add(&value.path, used_elsewhere(name, first));
                        known
                            .values_mut()
                            .for_each(|namesakes| namesakes.retain(|entry| entry.0 != number));
                    }

                    return earlier;
                }
                None if !namesakes.is_empty() => {
                    errors.add(
                        &value.path,
                        format!(
                            "two nodes are named `{name}`; bind one to another name with `let`"
                        ),
                    );
                }
                None => {}
            }
            namesakes.push((number, value.clone()));
        }
        self.nodes.push(Node {
            operand: operand.clone(),
            edges: Vec::new(),
            err_edges: Vec::new(),
            signal_edges: Vec::new(),
        });
        number
    }

    /// Whether the flow has a `return`, or a node without edges.
    pub fn has_way_out(&self) -> bool {
        let returns = |node: &Node| node.all_edges().any(|edge| edge.target().is_none());
        self.nodes
            .iter()
            .any(|node| node.may_end() || returns(node))
    }

    /// For each node, whether the start leads to it with no failure or signal on the way.
    fn reached_by_actions(&self) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.nodes.len()], vec![0]);
        while let Some(number) = pending.pop() {
            if !std::mem::replace(&mut reached[number], true) {
                pending.extend(self.nodes[number].edges.iter().filter_map(Edge::target));
            }
        }
        reached
    }

    /// In a flow that has no way out and just one label, the node whose edge has that label. The
    /// flow ends when that node takes its other action. Nodes that no action reaches do not count.
    pub fn simple_loop(&self) -> Option<usize> {
        let (mut written, reached) = (Vec::new(), self.reached_by_actions());
        for (number, node) in self.nodes.iter().enumerate().filter(|node| reached[node.0]) {
            if node.may_end() {
                return None;
            }
            for edge in node
                .edges
                .iter()
                .filter(|edge| matches!(edge.labels, Labels::Named(_)))
            {
                written.extend(edge.label_texts().into_iter().map(|text| (number, text)));
            }
        }
        // `- "default" >>` is `>>` spelled out, so it counts only where there is no other label.
        if written.iter().any(|(_, text)| text != label::DEFAULT) {
            written.retain(|(_, text)| text != label::DEFAULT);
        }
        match written[..] {
            [(number, _)] if !self.nodes[number].has_rest() => Some(number),
            _ => None,
        }
    }
}

fn used_elsewhere(name: &str, first: &Operand) -> String {
    if first.is_fan_out {
        let group = &first.name;
        format!(
            "`{name}` is a branch of `{group}`, which is one node: write `{group}` wherever you wire it"
        )
    } else {
        format!(
            "`{name}` is already a node of this flow; to make it a branch too, bind it to a second name"
        )
    }
}

impl Node {
    /// Whether one of its actions ends the flow.
    fn may_end(&self) -> bool {
        self.edges.is_empty() || self.edges.iter().any(|edge| edge.target().is_none())
    }

    pub fn all_edges(&self) -> impl Iterator<Item = &Edge> {
        (self.edges.iter().chain(&self.err_edges)).chain(&self.signal_edges)
    }

    pub fn has_rest(&self) -> bool {
        self.edges.iter().any(Edge::is_rest)
    }
}

impl Edge {
    pub fn is_rest(&self) -> bool {
        matches!(self.labels, Labels::Rest(_))
    }

    pub fn signal(&self) -> Option<&syn::LitStr> {
        match &self.labels {
            Labels::Signal(name) => Some(name),
            _ => None,
        }
    }

    pub fn label_texts(&self) -> Vec<String> {
        match &self.labels {
            Labels::Bare(_) => vec![label::DEFAULT.to_owned()],
            Labels::Named(labels) => labels.iter().map(syn::LitStr::value).collect(),
            Labels::Rest(_) | Labels::Err(_) | Labels::Signal(_) => Vec::new(),
        }
    }

    pub fn target(&self) -> Option<usize> {
        match self.to {
            Target::Node(number) => Some(number),
            Target::Return(..) => None,
        }
    }
}
