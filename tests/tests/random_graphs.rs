//! Random graphs, compiled by `flow!`, take the same path as in a simple interpreter.
//! To try other graphs: `GRAPH_SEED=7 cargo test --test random_graphs`.

use std::fmt::Write;
use std::path::Path;

use pocketflow_tests::Random;

const GRAPHS: usize = 30;
const RUNS: usize = 12;
const MAX_STEPS: usize = 25;

/// Action type `n` has the first `n + 1` of these, except that type 0 is `()`.
const VARIANTS: [(&str, &str); 4] = [
    ("Retry", "retry"),
    ("Accept", "accept"),
    ("NeedsWork", "needs_work"),
    ("GiveUp", "give_up"),
];

#[derive(Clone, Copy, PartialEq)]
struct ActionType(usize);

impl ActionType {
    const UNIT: Self = Self(0);

    fn random(random: &mut Random) -> Self {
        Self(random.below(VARIANTS.len()))
    }

    fn count(self) -> usize {
        self.0 + 1
    }

    fn name(self) -> String {
        if self == Self::UNIT {
            "()".into()
        } else {
            format!("A{}", self.0)
        }
    }

    fn label(self, action: usize) -> &'static str {
        if self == Self::UNIT {
            "default"
        } else {
            VARIANTS[action].1
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Node(usize),
    Return(usize),
    /// The action that a simple loop leaves unwired.
    LoopExit,
}

struct Node {
    action: ActionType,
    /// One target per action, or none at all.
    edges: Vec<Target>,
    nested: Option<Graph>,
}

/// Node 0 is the start.
struct Graph {
    action: ActionType,
    nodes: Vec<Node>,
}

impl Node {
    fn random(random: &mut Random, action: ActionType, edges: Vec<Target>, depth: usize) -> Self {
        let nested =
            (depth < 2 && random.one_in(5)).then(|| Graph::random(random, action, depth + 1));
        Self {
            action,
            edges,
            nested,
        }
    }
}

impl Graph {
    fn random(random: &mut Random, action: ActionType, depth: usize) -> Self {
        if action == ActionType::UNIT && random.one_in(3) {
            return Self::simple_loop(random, depth);
        }
        let size = 1 + random.below(7 - 2 * depth);
        loop {
            let mut shapes = Vec::new();
            for _ in 0..size {
                if random.one_in(5) {
                    shapes.push((action, Vec::new()));
                    continue;
                }
                let own = ActionType::random(random);
                let target = |_| match random.below(6) {
                    0 => Target::Return(random.below(action.count())),
                    _ => Target::Node(random.below(size)),
                };
                shapes.push((own, (0..own.count()).map(target).collect()));
            }
            if is_valid(&shapes) {
                let node = |(action, edges)| Node::random(random, action, edges, depth);
                return Self {
                    action,
                    nodes: shapes.into_iter().map(node).collect(),
                };
            }
        }
    }

    fn simple_loop(random: &mut Random, depth: usize) -> Self {
        let size = 1 + random.below(3);
        let mut nodes: Vec<Node> = (1..size)
            .map(|next| Node::random(random, ActionType::UNIT, vec![Target::Node(next)], depth))
            .collect();
        let mut edges = vec![Target::Node(random.below(size)), Target::LoopExit];
        random.shuffle(&mut edges);
        nodes.push(Node::random(random, ActionType(1), edges, depth));
        Self {
            action: ActionType::UNIT,
            nodes,
        }
    }

    /// The interpreter. Each step takes a roll, which picks its action; `None` is the step limit.
    fn interpret(&self, prefix: &str, rolls: &[usize], path: &mut Vec<String>) -> Option<usize> {
        let mut at = 0;
        loop {
            let node = &self.nodes[at];
            let action = match &node.nested {
                Some(graph) => graph.interpret(&format!("{prefix}n{at}/"), rolls, path)?,
                None => {
                    let roll = rolls.get(path.len())?;
                    path.push(format!("{prefix}n{at}"));
                    roll % node.action.count()
                }
            };
            match node.edges.get(action) {
                None => return Some(action),
                Some(Target::Node(next)) => at = *next,
                Some(Target::Return(value)) => return Some(*value),
                Some(Target::LoopExit) => return Some(0),
            }
        }
    }

    /// A block that builds this graph, in one of the many ways to write it.
    fn source(&self, prefix: &str, random: &mut Random) -> String {
        let mut source = String::from("{\n");
        let mut lines = Vec::new();
        for (at, node) in self.nodes.iter().enumerate() {
            let (path, action) = (format!("{prefix}n{at}"), node.action.name());
            let picks = format!("pick::<{action}>(walk, {path:?})");
            let tail = format!("(walk: &mut Walk) -> {action} {{ {picks} }}");
            source += &match (&node.nested, random.below(4)) {
                (Some(graph), style) => {
                    let boxed = if style == 0 { ".boxed()" } else { "" };
                    format!(
                        "let n{at} = {}{boxed};\n",
                        graph.source(&format!("{path}/"), random)
                    )
                }
                (None, 0) => format!("let n{at} = |walk: &mut Walk| {picks};\n"),
                (None, 1) => format!("let n{at} = {{ async fn f{tail} f }};\n"),
                (None, style) => {
                    let exec = if style == 2 {
                        ""
                    } else {
                        "async fn exec() { tokio::task::yield_now().await }"
                    };
                    format!(
                        "let n{at} = {{ struct N; #[node] impl N {{ {exec} fn post{tail} }} N }};\n"
                    )
                }
            };
            lines.extend(self.edge_lines(at, random));
        }
        random.shuffle(&mut lines);
        match lines.iter().position(|line| line.starts_with("n0 ")) {
            Some(start) => lines.swap(0, start),
            None => lines.push("n0".into()),
        }
        source + &format!("flow! {{ {} }}\n}}", chain(lines).join("; "))
    }

    fn edge_lines(&self, at: usize, random: &mut Random) -> Vec<String> {
        let Node { action, edges, .. } = &self.nodes[at];
        let may_use_rest = !edges.is_empty() && !edges.contains(&Target::LoopExit);
        let rest =
            (may_use_rest && action.count() > 1 && random.one_in(2)).then(|| *random.pick(edges));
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
            let target = match to {
                Target::Node(next) => format!("n{next}"),
                Target::Return(_) if self.action == ActionType::UNIT => "return".into(),
                Target::Return(value) => {
                    format!("return {}::{}", self.action.name(), VARIANTS[value].0)
                }
                Target::LoopExit => return None,
            };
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
}

/// Whether every node can be reached, and the flow has a way out.
fn is_valid(shapes: &[(ActionType, Vec<Target>)]) -> bool {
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

const PRELUDE: &str = r#"
use pocketflow::prelude::*;

struct Walk { rolls: &'static [usize], path: Vec<&'static str> }

fn pick<A: Action>(walk: &mut Walk, path: &'static str) -> A {
    let roll = walk.rolls[walk.path.len()];
    walk.path.push(path);
    A::from_label(A::LABELS[roll % A::LABELS.len()]).unwrap()
}

#[track_caller]
fn check<A: Action>(flow: &pocketflow::BoxNode<Walk, A>, rolls: &'static [usize], path: &[&str], end: Option<&str>) {
    let events = pocketflow_tests::Recorder::default();
    let mut walk = Walk { rolls, path: Vec::new() };
    let result = flow.run(&mut walk).max_steps(rolls.len()).observe(events.observer()).blocking();
    assert_eq!(walk.path, path);
    assert_eq!(events.started(), path);
    let result = result.map(|action| action.label()).map_err(|error| error.kind());
    assert_eq!(result, end.ok_or(pocketflow::ErrorKind::OutOfSteps));

    // A run with no options takes a shorter way through the library.
    if let Some(end) = end {
        walk.path.clear();
        assert_eq!(flow.run(&mut walk).blocking().unwrap().label(), end);
        assert_eq!(walk.path, path);
    }
}
"#;

/// A program that asserts what the interpreter predicts.
fn program(random: &mut Random) -> String {
    let mut program = PRELUDE.to_owned();
    for last in 1..VARIANTS.len() {
        let variants: Vec<&str> = VARIANTS[..=last].iter().map(|variant| variant.0).collect();
        writeln!(
            program,
            "#[derive(Action)] enum A{last} {{ {} }}",
            variants.join(", ")
        )
        .unwrap();
    }
    let mut calls = String::new();
    for number in 0..GRAPHS {
        let action = ActionType::random(random);
        let graph = Graph::random(random, action, 0);
        let source = graph.source("", random);
        writeln!(
            program,
            "fn graph{number}() {{\nlet flow = {source}.boxed();"
        )
        .unwrap();
        for _ in 0..RUNS {
            // 12 is a multiple of every number of actions.
            let rolls: Vec<usize> = (0..MAX_STEPS).map(|_| random.below(12)).collect();
            let mut path = Vec::new();
            let end = graph
                .interpret("", &rolls, &mut path)
                .map(|end| action.label(end));
            writeln!(program, "check(&flow, &{rolls:?}, &{path:?}, {end:?});").unwrap();
        }
        program += "}\n";
        write!(calls, "graph{number}(); ").unwrap();
    }
    program + &format!("fn main() {{ {calls}}}\n")
}

#[test]
fn compiled_graphs_take_the_interpreters_path() {
    let seed =
        std::env::var("GRAPH_SEED").map_or(1, |seed| seed.parse().expect("GRAPH_SEED is a number"));
    let program = program(&mut Random::new(seed));
    for feature in [
        "\" | \"",
        "- _ >>",
        ">> return A",
        "= {\nlet",
        "async fn f",
        "async fn exec",
        ", Some(\"",
    ] {
        assert!(program.contains(feature), "no graph has {feature:?}");
    }
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random_graphs_{seed}.rs"));
    std::fs::write(&file, program).unwrap();
    trybuild::TestCases::new().pass(file);
}
