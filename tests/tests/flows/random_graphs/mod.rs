//! Random graphs, compiled by `flow!`, take the same path and carry the same data as in a simple interpreter.
//! To try other graphs: `GRAPH_SEED=7 cargo test --test flows random_graphs`.

mod generate;
mod graph;
mod interpret;
mod source;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use pocketflow_tests::Random;

use graph::{ActionType, MAX_ACTIONS};
use interpret::{CASES, Case, FAILS_BELOW, Stop, Walk};

const GRAPHS: usize = 40;
const RUNS: usize = 12;
const MAX_STEPS: usize = 25;

const PRELUDE: &str = r#"
use pocketflow::{Error, ErrorKind, prelude::*};

struct Walk { rolls: &'static [usize], path: Vec<&'static str>, taken: Vec<String> }

#[derive(Debug)] struct Ticket(usize);
#[derive(Debug)] struct Note(usize);

trait Text { fn text(&self) -> String; }
impl Text for Ticket { fn text(&self) -> String { format!("Ticket({})", self.0) } }
impl Text for Note { fn text(&self) -> String { format!("Note({})", self.0) } }
impl Text for Error {
    fn text(&self) -> String {
        match self.kind() {
            ErrorKind::Failed => format!("Failed at {}", self.path()),
            kind => format!("{kind:?}"),
        }
    }
}

trait Pick: Action + std::fmt::Debug { fn of(roll: usize, step: usize) -> Self; }
impl Pick for () { fn of(_: usize, _: usize) {} }

fn pick<A: Pick>(walk: &mut Walk, path: &'static str) -> A {
    let step = walk.path.len();
    walk.path.push(path);
    A::of(walk.rolls[step], step)
}

fn pick_or_fail<A: Pick>(walk: &mut Walk, path: &'static str) -> Result<A, &'static str> {
    let fails = walk.rolls[walk.path.len()] < FAILS_BELOW;
    let action = pick(walk, path);
    if fails { Err("bad roll") } else { Ok(action) }
}

#[track_caller]
fn check<A: Pick>(flow: &pocketflow::BoxNode<Walk, A>, rolls: &'static [usize], path: &[&str], taken: &[&str], end: &str) {
    let text = |result: Result<A, Error>| result.map_or_else(|error| error.text(), |action| format!("{action:?}"));
    let events = pocketflow_tests::Recorder::default();
    let mut walk = Walk { rolls, path: Vec::new(), taken: Vec::new() };
    let result = flow.run(&mut walk).max_steps(rolls.len()).observe(events.observer()).blocking();
    assert_eq!(walk.path, path);
    assert_eq!(walk.taken, taken);
    assert_eq!(events.started(), path);
    assert_eq!(text(result), end);

    // A run with no options takes a shorter way through the library.
    if end != "OutOfSteps" {
        let mut walk = Walk { rolls, path: Vec::new(), taken: Vec::new() };
        assert_eq!(text(flow.run(&mut walk).blocking()), end);
        assert_eq!(walk.path, path);
        assert_eq!(walk.taken, taken);
    }
}
"#;

/// A program that asserts what the interpreter predicts.
fn program(random: &mut Random, met: &mut BTreeSet<Case>) -> String {
    let mut program = format!("{PRELUDE}const FAILS_BELOW: usize = {FAILS_BELOW};\n");
    for count in 2..=MAX_ACTIONS {
        for holds_data in [false, true] {
            program += &source::action_type(ActionType { count, holds_data });
        }
    }
    let mut calls = String::new();
    for number in 0..GRAPHS {
        let action = generate::action_type(random);
        let graph = generate::graph(random, action, 0);
        let source = source::flow(&graph, "", random);
        writeln!(
            program,
            "fn graph{number}() {{\nlet flow = {source}.boxed();"
        )
        .unwrap();
        for _ in 0..RUNS {
            let rolls: Vec<usize> = (0..MAX_STEPS)
                .map(|_| random.below(4 * FAILS_BELOW))
                .collect();
            let mut walk = Walk {
                rolls: &rolls,
                path: Vec::new(),
                taken: Vec::new(),
                met,
            };
            let end = match walk.run(&graph, "") {
                Ok((index, number)) => action.value(index, number),
                Err(Stop::Failed(path)) => format!("Failed at {path}"),
                Err(Stop::OutOfSteps) => "OutOfSteps".into(),
            };
            let Walk { path, taken, .. } = walk;
            writeln!(
                program,
                "check(&flow, &{rolls:?}, &{path:?}, &{taken:?}, {end:?});"
            )
            .unwrap();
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
    let mut met = BTreeSet::new();
    let program = program(&mut Random::new(seed), &mut met);
    // Another seed may miss a rare case, and is still worth running.
    let wanted = if seed == 1 { CASES } else { CASES - 2 };
    assert!(met.len() >= wanted, "the runs meet only {met:?}");
    for feature in [
        "\" | \"",
        "- _ >>",
        ">> return Plain",
        ">> return Holding",
        "fn prep",
        "= {\nlet",
        "async fn f",
        "async fn exec",
        "\"OutOfSteps\");",
    ] {
        assert!(program.contains(feature), "no graph has {feature:?}");
    }
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random_graphs_{seed}.rs"));
    std::fs::write(&file, program).unwrap();
    trybuild::TestCases::new().pass(file);
}
