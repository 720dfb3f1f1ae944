//! A flow's shape as JSON, which recordings and stores keep for those who lack its code.

use pocketflow_core::base::label::ON_ERROR;
use pocketflow_core::base::{Awaits, Json};
use pocketflow_core::node::outline::{Edge, MemberOutline, Outline, Work};
use pocketflow_core::runtime::hooks::SavingOption;
use pocketflow_json::decode_plainly;
use serde_json::{Value, json};

pub fn graph(name: &str, outline: &Outline) -> Json {
    let mut graph = node(name, outline);
    graph.sort_all_objects();
    graph.to_string().into()
}

fn node(name: &str, outline: &Outline) -> Value {
    let mut node = match outline {
        Outline::Flow(members) => {
            let nodes = members
                .iter()
                .map(|member| node(member.site.name, &member.outline));
            let edges = members
                .iter()
                .enumerate()
                .flat_map(|(from, member)| edges(from, member));
            json!({ "kind": "flow", "nodes": Value::from_iter(nodes), "edges": Value::from_iter(edges) })
        }
        Outline::FanOut(branches) => {
            let nodes = branches.iter().map(|(name, outline)| node(name, outline));
            json!({ "kind": "fan_out", "nodes": Value::from_iter(nodes) })
        }
        Outline::Step { batch, saves, work } => {
            let mut step = step(work);
            for (option, is_on) in [
                ("batch", *batch),
                ("checkpoint", saves.option == SavingOption::Checkpoint),
            ] {
                if is_on {
                    step[option] = true.into();
                }
            }
            step
        }
    };
    node["name"] = name.into();
    node
}

fn step(work: &Work) -> Value {
    match work {
        Work::None => json!({ "kind": "plain" }),
        Work::Exec => json!({ "kind": "exec" }),
        Work::Recursion(_) => json!({ "kind": "recursion" }),
        Work::SubFlow { name, outline, .. } => {
            json!({ "kind": "sub_flow", "nodes": [node(name, outline)] })
        }
        Work::Gate(wait) => {
            let gate = match &wait.awaits {
                Awaits::Answer => json!({ "kind": "ask", "time": wait.time }),
                Awaits::Signal(name) => {
                    json!({ "kind": "signal", "signal": name, "time": wait.time })
                }
                Awaits::Time => json!({ "kind": "sleep", "time": wait.time }),
            };
            taking(gate, (wait.shape)())
        }
    }
}

fn taking(mut part: Value, shape: Value) -> Value {
    if !shape.is_null() {
        part["takes"] = shape;
    }
    part
}

/// One edge for each of the member's labels that has one.
fn edges(from: usize, member: &MemberOutline) -> impl Iterator<Item = Value> {
    let edge = move |edge: &Edge, label: &str, data: Option<&str>| {
        let to = edge.to.map_or(json!(edge.end), Value::from);
        let mut edge = json!({ "from": from, "to": to, "label": label });
        data.into_iter().for_each(|data| edge["data"] = data.into());
        edge
    };
    let labelled = member.actions.labels.iter().filter_map(move |&label| {
        let with = |label| member.site.edges.iter().find(|edge| edge.label == label);
        let own = with(Some(label)).map(|own| (own, (member.actions.data_type)(label)));
        let (taken, data) = own.or_else(|| Some((with(None)?, None)))?;
        Some(edge(taken, label, data.map(|data| data.name)))
    });
    let on_error = (member.site.on_error).map(|taken| edge(taken, ON_ERROR, Some("Error")));
    let on_signal = member.signal_edges.iter().map(move |it| {
        let mut edge = edge(&it.site.edge, it.label(), None);
        edge["signal"] = it.site.name.into();
        taking(edge, it.data.map(|data| data.shape()).unwrap_or_default())
    });
    labelled.chain(on_error).chain(on_signal)
}

/// The names that lead to each node of a `graph`, outermost first.
pub(crate) fn node_paths(graph: &Json) -> Vec<Vec<String>> {
    let graph: Value = decode_plainly(graph.as_bytes()).unwrap_or_default();
    let (mut paths, mut left) = (Vec::new(), vec![(&graph, Vec::new())]);
    while let Some((node, mut path)) = left.pop() {
        // A flow that is run as a whole has no name, and a fan-out is in no path.
        let name = node["name"].as_str().unwrap_or_default();
        if !name.is_empty() && node["kind"] != "fan_out" {
            path.push(name.to_owned());
        }
        let inner = node["nodes"].as_array().into_iter().flatten();
        left.extend(inner.map(|inner| (inner, path.clone())));
        paths.push(path);
    }
    paths
}
