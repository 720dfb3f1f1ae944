//! Writes a graph as Rust, in one of the many ways to write it.

use pocketflow_tests::Random;

use crate::random_graphs::graph::{ActionType, Graph, Node, RETURNED, Target};

/// The enum, and how a step makes each of its variants.
pub fn action_type(action: ActionType) -> String {
    let (name, count) = (action.name(), action.count);
    let (mut variants, mut arms) = (String::new(), String::new());
    for index in 0..count {
        let field = action.data(index).map(|data| format!("({data:?})"));
        variants += &format!("{}{}, ", action.variant(index), field.unwrap_or_default());
        arms += &format!("{index} => Self::{}, ", action.value(index, "_step"));
    }
    format!(
        "#[derive(Action, Debug)] enum {name} {{ {variants}}}\n\
         impl Pick for {name} {{ fn of(roll: usize, _step: usize) -> Self {{ match roll % {count} {{ {arms}_ => unreachable!() }} }} }}\n"
    )
}

/// A block that builds the graph.
pub fn flow(graph: &Graph, prefix: &str, random: &mut Random) -> String {
    let mut source = String::from("{\n");
    let mut lines = Vec::new();
    for (at, node) in graph.nodes.iter().enumerate() {
        let path = format!("{prefix}n{at}");
        let value = match &node.nested {
            Some(graph) => {
                let boxed = if random.one_in(4) { ".boxed()" } else { "" };
                flow(graph, &format!("{path}/"), random) + boxed
            }
            None => step(node, &path, random),
        };
        source += &format!("let n{at} = {value};\n");
        lines.extend(edge_lines(graph, at, random));
        let err_target = node.err_edge.and_then(|to| target(graph, to));
        lines.extend(err_target.map(|target| format!("n{at} - Err >> {target}")));
    }
    random.shuffle(&mut lines);
    match lines.iter().position(|line| line.starts_with("n0 ")) {
        Some(start) => lines.swap(0, start),
        None => lines.push("n0".into()),
    }
    source + &format!("flow! {{ {} }}\n}}", chain(lines).join("; "))
}

fn step(node: &Node, path: &str, random: &mut Random) -> String {
    let action = node.action.name();
    let (pick, result) = match node.can_fail {
        true => ("pick_or_fail", format!("Result<{action}, &'static str>")),
        false => ("pick", action.clone()),
    };
    let (data, note) = match node.takes {
        Some(data) => (format!(", data: {data:?}"), "walk.taken.push(data.text());"),
        None => (String::new(), ""),
    };
    let body = format!("-> {result} {{ {note} {pick}::<{action}>(walk, {path:?}) }}");
    let cx = *random.pick(&["", "", ", _: &NodeContext"]);
    let parameters = format!("walk: &mut Walk{data}{cx}");
    let (prep, exec) = match node.takes {
        Some(ty) => (
            format!("fn prep(_: &Walk{data}) -> {ty:?} {{ data }}"),
            format!("async fn exec(_: &{ty:?}) {{ tokio::task::yield_now().await }}"),
        ),
        None => (
            String::new(),
            "async fn exec() { tokio::task::yield_now().await }".into(),
        ),
    };
    let phases = match random.below(4) {
        0 => return format!("|{parameters}| {body}"),
        1 => return format!("{{ async fn f({parameters}) {body} f }}"),
        2 => format!("{prep} fn post({parameters}) {body}"),
        _ if node.takes.is_some() => {
            format!("{prep} {exec} fn post(walk: &mut Walk{data}, _: (){cx}) {body}")
        }
        _ => format!("{exec} fn post({parameters}) {body}"),
    };
    format!("{{ struct N; #[node] impl N {{ {phases} }} N }}")
}

fn target(graph: &Graph, to: Target) -> Option<String> {
    let exit = graph.action;
    Some(match to {
        Target::Node(next) => format!("n{next}"),
        Target::Return(_) if exit == ActionType::UNIT => "return".into(),
        Target::Return(action) => {
            format!("return {}::{}", exit.name(), exit.value(action, RETURNED))
        }
        Target::LoopExit => return None,
    })
}

fn edge_lines(graph: &Graph, at: usize, random: &mut Random) -> Vec<String> {
    let Node { action, edges, .. } = &graph.nodes[at];
    let may_use_rest = !edges.is_empty() && !edges.contains(&Target::LoopExit);
    let rest = (may_use_rest && action.count > 1 && random.one_in(2))
        .then(|| *random.pick(edges))
        // `_` carries nothing.
        .filter(|to| !matches!(to, Target::Node(next) if graph.nodes[*next].takes.is_some()));
    let mut groups: Vec<(Target, Vec<String>)> =
        Vec::from_iter(rest.map(|to| (to, vec!["_".into()])));
    for (index, &to) in edges
        .iter()
        .enumerate()
        .filter(|&(_, &to)| Some(to) != rest)
    {
        let label = format!("{:?}", action.label(index));
        match groups.iter_mut().find(|group| group.0 == to) {
            Some(group) if !random.one_in(4) => group.1.push(label),
            _ => groups.push((to, vec![label])),
        }
    }
    let line = |(to, labels): (Target, Vec<String>)| {
        let target = target(graph, to)?;
        Some(match (*action, to) {
            // Bare edges only go forwards, so that they make no cycle.
            (ActionType::UNIT, Target::Node(next)) if next <= at => {
                format!("n{at} - _ >> {target}")
            }
            (ActionType::UNIT, _) => format!("n{at} >> {target}"),
            _ => format!("n{at} - {} >> {target}", labels.join(" | ")),
        })
    };
    groups.into_iter().filter_map(line).collect()
}

/// Joins `a >> b` and a following `b >> c` into `a >> b >> c`.
fn chain(lines: Vec<String>) -> Vec<String> {
    let mut chains: Vec<String> = Vec::new();
    for line in lines {
        match (chains.last_mut(), line.split_once(' ')) {
            (Some(chain), Some((from, edge))) if chain.ends_with(&format!(">> {from}")) => {
                *chain += &format!(" {edge}");
            }
            _ => chains.push(line),
        }
    }
    chains
}
