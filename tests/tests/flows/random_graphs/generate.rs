//! Random graphs that `flow!` must accept.

use pocketflow_tests::Random;

use crate::random_graphs::graph::{ActionType, Data, Graph, MAX_ACTIONS, Node, Target};

pub fn action_type(random: &mut Random) -> ActionType {
    let count = 1 + random.below(MAX_ACTIONS);
    ActionType {
        count,
        holds_data: count > 1 && !random.one_in(3),
    }
}

/// The `Err` edges come last and change no other edge, so the flow must route its actions as before.
pub fn graph(random: &mut Random, action: ActionType, depth: usize) -> Graph {
    let nodes = if action == ActionType::UNIT && random.one_in(2) {
        simple_loop(random, depth)
    } else {
        fully_wired(random, action, depth)
    };
    let mut graph = Graph { action, nodes };
    if !random.one_in(4) {
        add_err_edges(&mut graph, random, depth);
    }
    for at in 1..graph.nodes.len() {
        let can_take = graph.nodes[at].nested.is_none() && !random.one_in(4);
        graph.nodes[at].takes = always_brought(&graph, at).filter(|_| can_take);
    }
    graph
}

type Wiring = (ActionType, Vec<Target>);

fn node(random: &mut Random, (action, edges): Wiring, depth: usize) -> Node {
    Node {
        action,
        edges,
        err_edge: None,
        takes: None,
        can_fail: random.one_in(if depth == 0 { 8 } else { 2 }),
        nested: (depth < 2 && random.one_in(5)).then(|| graph(random, action, depth + 1)),
    }
}

fn target(random: &mut Random, exit: ActionType, size: usize) -> Target {
    match random.below(6) {
        0 => Target::Return(random.below(exit.count)),
        _ => Target::Node(random.below(size)),
    }
}

fn wiring(random: &mut Random, exit: ActionType, size: usize) -> Wiring {
    if random.one_in(5) {
        return (exit, Vec::new());
    }
    let own = action_type(random);
    (
        own,
        (0..own.count).map(|_| target(random, exit, size)).collect(),
    )
}

fn fully_wired(random: &mut Random, exit: ActionType, depth: usize) -> Vec<Node> {
    let size = 1 + random.below(7 - 2 * depth);
    loop {
        let shapes: Vec<_> = (0..size).map(|_| wiring(random, exit, size)).collect();
        if is_valid(&shapes) {
            return shapes
                .into_iter()
                .map(|shape| node(random, shape, depth))
                .collect();
        }
    }
}

fn simple_loop(random: &mut Random, depth: usize) -> Vec<Node> {
    let size = 1 + random.below(3);
    let mut nodes: Vec<Node> = (1..size)
        .map(|next| node(random, (ActionType::UNIT, vec![Target::Node(next)]), depth))
        .collect();
    let mut edges = vec![Target::Node(random.below(size)), Target::LoopExit];
    random.shuffle(&mut edges);
    let action = ActionType {
        count: 2,
        holds_data: random.one_in(2),
    };
    nodes.push(node(random, (action, edges), depth));
    nodes
}

/// Some lead to new nodes, which only failures reach, and which may get `Err` edges in turn.
fn add_err_edges(graph: &mut Graph, random: &mut Random, depth: usize) {
    let (mut at, limit) = (0, graph.nodes.len() + 2);
    while at < graph.nodes.len() {
        let size = graph.nodes.len();
        if random.one_in(2) {
            graph.nodes[at].can_fail = true;
            graph.nodes[at].err_edge = Some(match random.below(4) {
                0 | 1 if size < limit => {
                    let wiring = wiring(random, graph.action, size + 1);
                    graph.nodes.push(node(random, wiring, depth + 1));
                    Target::Node(size)
                }
                2 => Target::Return(random.below(graph.action.count)),
                _ => target(random, graph.action, size),
            });
        }
        at += 1;
    }
}

/// The type that every edge into the node carries, if there is one.
fn always_brought(graph: &Graph, at: usize) -> Option<Data> {
    let mut brought = Vec::new();
    for node in &graph.nodes {
        let actions =
            (0..node.edges.len()).filter(|&action| node.edges[action] == Target::Node(at));
        brought.extend(actions.map(|action| node.action.data(action)));
        if node.err_edge == Some(Target::Node(at)) {
            brought.push(Some(Data::Error));
        }
    }
    brought[0].filter(|_| brought.iter().all(|data| *data == brought[0]))
}

/// Whether every node can be reached, and the flow has a way out.
fn is_valid(shapes: &[Wiring]) -> bool {
    let (mut reached, mut pending, mut ends) = (vec![false; shapes.len()], vec![0], false);
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut reached[at], true) {
            ends |= shapes[at].1.is_empty();
            for target in &shapes[at].1 {
                match target {
                    Target::Node(next) => pending.push(*next),
                    _ => ends = true,
                }
            }
        }
    }
    ends && !reached.contains(&false)
}
