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
    pub edges: Vec<Edge>,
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
                graph.nodes[source].edges.push(Edge {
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
        });
        number
    }

    /// Whether the flow has a `return`, or a node without edges.
    pub fn has_way_out(&self) -> bool {
        let ends = |node: &Node| {
            node.edges.is_empty() || node.edges.iter().any(|edge| edge.target().is_none())
        };
        self.nodes.iter().any(ends)
    }

    /// In a flow that has no way out and just one label, the node whose edge has that label. The
    /// flow ends when that node takes its other action.
    pub fn simple_loop(&self) -> Option<usize> {
        if self.has_way_out() {
            return None;
        }
        let mut written = Vec::new();
        for (number, node) in self.nodes.iter().enumerate() {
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
    pub fn has_rest(&self) -> bool {
        self.edges.iter().any(Edge::is_rest)
    }
}

impl Edge {
    pub fn is_rest(&self) -> bool {
        matches!(self.labels, Labels::Rest(_))
    }

    pub fn label_texts(&self) -> Vec<String> {
        match &self.labels {
            Labels::Bare(_) => vec![label::DEFAULT.to_owned()],
            Labels::Named(labels) => labels.iter().map(syn::LitStr::value).collect(),
            Labels::Rest(_) => Vec::new(),
        }
    }

    pub fn target(&self) -> Option<usize> {
        match self.to {
            Target::Node(number) => Some(number),
            Target::Return(..) => None,
        }
    }
}
