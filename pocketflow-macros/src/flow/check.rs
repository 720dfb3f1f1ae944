//! The mistakes that show in a graph's shape, without knowing any types.

use std::collections::BTreeSet;

use super::graph::{Edge, Graph, Node};
use super::parse::Labels;
use crate::errors::Errors;
use crate::label;

pub fn graph(graph: &Graph, errors: &mut Errors) {
    let looping = bare_cycles(graph, errors);
    for (number, node) in graph.nodes.iter().enumerate() {
        // `a >> b >> a >> c` is one mistake, which the cycle's message explains.
        if !looping.contains(&number) {
            wired_twice(node, errors);
        }
    }
    unreachable(graph, errors);
}

fn wired_twice(node: &Node, errors: &mut Errors) {
    let name = &node.operand.name;
    let (mut seen, mut signals, mut has_err_edge) = (BTreeSet::new(), BTreeSet::new(), false);
    for edge in node.all_edges() {
        match &edge.labels {
            Labels::Bare(arrow) if !seen.insert(Some(label::DEFAULT.to_owned())) => errors.add(
                arrow,
                format!("`{name}` already has a `>>` edge, and an action leads to one place"),
            ),
            Labels::Rest(rest) if !seen.insert(None) => {
                errors.add(rest, format!("`{name}` already has a `_` edge"));
            }
            Labels::Err(keyword) if std::mem::replace(&mut has_err_edge, true) => errors.add(
                keyword,
                format!("`{name}` already has an `Err` edge; let the node that it leads to look at the error, and pick an action"),
            ),
            Labels::Signal(signal) if !signals.insert(signal.value()) => errors.add(
                signal,
                format!("`{name}` already has an edge for the signal {:?}", signal.value()),
            ),
            Labels::Named(labels) => {
                for label in labels
                    .iter()
                    .filter(|label| !seen.insert(Some(label.value())))
                {
                    errors.add(
                        label,
                        format!("the action {:?} of `{name}` is wired twice", label.value()),
                    );
                }
            }
            _ => {}
        }
    }
}

/// Reports each cycle of bare `>>`, and returns the nodes on them.
fn bare_cycles(graph: &Graph, errors: &mut Errors) -> BTreeSet<usize> {
    let bare = |number: usize| {
        graph.nodes[number]
            .edges
            .iter()
            .find_map(|edge| match &edge.labels {
                Labels::Bare(arrow) => Some((arrow, edge.target()?)),
                _ => None,
            })
    };
    let mut looping = BTreeSet::new();
    let mut walk_of = vec![None; graph.nodes.len()];
    for start in 0..graph.nodes.len() {
        let mut at = start;
        while walk_of[at].is_none() {
            walk_of[at] = Some(start);
            let Some((arrow, next)) = bare(at) else { break };
            if walk_of[next] == Some(start) {
                let name = &graph.nodes[next].operand.name;
                errors.add(arrow, format!(
                    "this `>>` goes back to `{name}`, so the flow would loop\n\
                     to run it again as a new step, bind it to a second name; to loop on purpose, write `- _ >>`"
                ));
                looping.insert(next);
            }
            at = next;
        }
    }
    looping
}

/// Reports the first node of each part of the graph that the start cannot reach.
fn unreachable(graph: &Graph, errors: &mut Errors) {
    let mut reached = vec![false; graph.nodes.len()];
    let targets: BTreeSet<usize> = graph
        .nodes
        .iter()
        .flat_map(|node| node.all_edges().filter_map(Edge::target))
        .collect();
    let heads = (0..graph.nodes.len()).filter(|number| !targets.contains(number));
    for head in [0].into_iter().chain(heads).chain(0..graph.nodes.len()) {
        if head != 0 && !reached[head] {
            let (operand, start) = (&graph.nodes[head].operand, &graph.nodes[0].operand.name);
            let name = &operand.name;
            errors.add(
                &operand.values[0].path,
                format!("`{name}` can never run: nothing leads to it from the start, `{start}`"),
            );
        }
        let mut pending = vec![head];
        while let Some(number) = pending.pop() {
            if !std::mem::replace(&mut reached[number], true) {
                pending.extend(graph.nodes[number].all_edges().filter_map(Edge::target));
            }
        }
    }
}
