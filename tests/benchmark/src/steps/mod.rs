//! The cost of a step. Every contender runs the same loop: `add` counts, and `check` goes back to
//! `add` until the count reaches the number of rounds. A round is therefore two steps.

mod adk_graph;
mod cano;
mod floxide;
mod graph_flow;
mod ours;
mod pocketflow_rs;
mod python;

use crate::{callgrind, chart, heap, report::Row, sample};
use anyhow::{Context, Result, ensure};
use futures::{FutureExt, future::LocalBoxFuture};
use std::time::Instant;
use tokio::runtime::Runtime;

/// Makes the command run one loop and nothing else, for callgrind.
pub const LOOP_FLAG: &str = "--loop";

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/steps.svg");

#[derive(PartialEq)]
enum Kind {
    ByHand,
    Ours,
    Peer,
}

struct Contender {
    name: &'static str,
    kind: Kind,
    /// Enough for building the graph to vanish in the time of a sample.
    rounds: u64,
    run: fn(u64) -> LocalBoxFuture<'static, Result<u64>>,
}

macro_rules! contenders {
    ($($name:literal, $kind:ident, $rounds:literal, $run:path;)*) => {
        [$(Contender { name: $name, kind: Kind::$kind, rounds: $rounds, run: |rounds| $run(rounds).boxed_local() }),*]
    };
}

const CONTENDERS: [Contender; 12] = contenders! {
    "By hand, sync", ByHand, 10_000_000, ours::sync_by_hand;
    "By hand, async", ByHand, 10_000_000, ours::async_by_hand;
    "This library, sync", Ours, 10_000_000, ours::sync_nodes;
    "This library, async", Ours, 5_000_000, ours::async_nodes;
    "This library, async, three phases", Ours, 5_000_000, ours::three_phases;
    "This library, sync, observed", Ours, 500_000, ours::sync_observed;
    "This library, async, observed", Ours, 500_000, ours::async_observed;
    "pocketflow_rs", Peer, 200_000, pocketflow_rs::run;
    "graph-flow", Peer, 200_000, graph_flow::run;
    "cano", Peer, 200_000, cano::run;
    "floxide", Peer, 100_000, floxide::run;
    "adk-graph", Peer, 20_000, adk_graph::run;
};

/// Per step.
struct Cost {
    contender: &'static Contender,
    nanos: f64,
    instructions: f64,
    allocations: f64,
}

impl Contender {
    fn run_checked(&self, runtime: &Runtime, rounds: u64) -> Result<()> {
        let count = runtime.block_on((self.run)(rounds)).context(self.name)?;
        ensure!(
            count == rounds,
            "{} counted {count}, not {rounds}",
            self.name
        );
        Ok(())
    }
}

pub fn run_one(name: &str, rounds: u64) -> Result<()> {
    let contender = CONTENDERS.iter().find(|contender| contender.name == name);
    contender
        .context("no such contender")?
        .run_checked(&sample::runtime()?, rounds)
}

/// Subtracts a run from one twice as long, which leaves out whatever happens only once.
fn per_step(rounds: u64, total: impl Fn(u64) -> Result<u64>) -> Result<f64> {
    let (short, long) = (total(rounds)?, total(2 * rounds)?);
    Ok(long.saturating_sub(short) as f64 / (2 * rounds) as f64)
}

fn costs() -> Result<Vec<Cost>> {
    let runtime = sample::runtime()?;
    let times = sample::medians(CONTENDERS.len(), |index| {
        let (contender, start) = (&CONTENDERS[index], Instant::now());
        contender.run_checked(&runtime, contender.rounds)?;
        Ok(start.elapsed().as_nanos() as f64 / (2 * contender.rounds) as f64)
    })?;
    let cost = |(contender, nanos): (&'static Contender, f64)| {
        let rounds = contender.rounds / 50;
        let instructions = per_step(rounds, |rounds| {
            callgrind::instructions(&[LOOP_FLAG, contender.name, &rounds.to_string()])
        })?;
        let allocations = per_step(rounds, |rounds| {
            let (result, usage) = heap::count(|| contender.run_checked(&runtime, rounds));
            result.map(|()| usage.allocations as u64)
        })?;
        Ok(Cost {
            contender,
            nanos,
            instructions,
            allocations,
        })
    };
    CONTENDERS.iter().zip(times).map(cost).collect()
}

pub fn measure() -> Result<Vec<Row>> {
    let python = python::measure()?;
    let costs = costs()?;

    println!("| Contender | Time per step | Instructions | Allocations |\n|---|--:|--:|--:|");
    let mut points = Vec::new();
    for cost in &costs {
        let (name, nanos) = (cost.contender.name, cost.nanos);
        let time = chart::time(nanos);
        println!(
            "| {name} | {time} | {:.0} | {:.1} |",
            cost.instructions, cost.allocations
        );
        points.push(chart::Point {
            name,
            nanos,
            ours: cost.contender.kind == Kind::Ours,
        });
    }
    for (name, nanos) in python {
        println!("| {name} | {} | | |", chart::time(nanos));
        points.push(chart::Point {
            name,
            nanos,
            ours: false,
        });
    }
    println!();
    points.sort_by(|a, b| a.nanos.total_cmp(&b.nanos));
    std::fs::write(CHART, chart::svg(&points)).context(CHART)?;
    rows(&costs)
}

fn rows(costs: &[Cost]) -> Result<Vec<Row>> {
    let named = |name: String| {
        costs
            .iter()
            .find(|cost| cost.contender.name == name)
            .context(name)
    };
    let peers = costs
        .iter()
        .filter(|cost| cost.contender.kind == Kind::Peer);
    let peer = peers
        .min_by(|a, b| a.nanos.total_cmp(&b.nanos))
        .context("no peers")?;
    let speed = |work: String, cost: &Cost, target: f64| Row {
        work,
        measured: format!(
            "{:.1}× as fast as `{}`",
            peer.nanos / cost.nanos,
            peer.contender.name
        ),
        target: format!("{target}× the fastest peer"),
        met: peer.nanos / cost.nanos >= target,
    };
    let instructions = |work: String, cost: &Cost, by_hand: &Cost, allowance: f64| {
        let extra = (cost.instructions - by_hand.instructions).round();
        Row {
            work,
            measured: format!("{extra} more than by hand"),
            target: format!("At most {allowance} more"),
            met: extra <= allowance,
        }
    };

    let mut rows = Vec::new();
    for (kind, allowance) in [("sync", 10.0), ("async", 25.0)] {
        let plain = named(format!("This library, {kind}"))?;
        let observed = named(format!("This library, {kind}, observed"))?;
        let by_hand = named(format!("By hand, {kind}"))?;
        rows.extend([
            Row {
                work: format!("Step, {kind}: allocations"),
                measured: plain.allocations.to_string(),
                target: "None".into(),
                met: plain.allocations == 0.0,
            },
            instructions(
                format!("Step, {kind}: instructions"),
                plain,
                by_hand,
                allowance,
            ),
            speed(format!("Step, {kind}: time"), plain, 30.0),
            speed(
                format!("Step, {kind}, with an observer and a step limit"),
                observed,
                3.0,
            ),
        ]);
    }
    let phases = named("This library, async, three phases".into())?;
    let by_hand = named("By hand, async".into())?;
    let work = "Step, async, of a `#[node]` with three phases";
    rows.extend([
        instructions(format!("{work}: instructions"), phases, by_hand, 25.0),
        speed(format!("{work}: time"), phases, 30.0),
    ]);
    Ok(rows)
}
