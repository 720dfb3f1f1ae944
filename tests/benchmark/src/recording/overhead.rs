//! A durable run of 1 KB calls, recorded and not.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use pocketflow::{Durable, Outcome, Store, prelude::*};
use tokio::runtime::Runtime;

use super::calls::{self, Model, Talk};
use crate::{callgrind, folders, report::Row, sample};

/// Makes the command do one run and nothing else, for callgrind.
pub const CALLS_FLAG: &str = "--calls";

const TIMED_CALLS: usize = 1000;
const COUNTED_CALLS: usize = 250;
const MODES: [&str; 2] = ["plain", "recorded"];

pub fn measure() -> Result<Vec<Row>> {
    let instructions = |mode| {
        let count = |calls: usize| callgrind::instructions(&[CALLS_FLAG, mode, &calls.to_string()]);
        let added = count(2 * COUNTED_CALLS)?.saturating_sub(count(COUNTED_CALLS)?);
        anyhow::Ok(added as f64 / COUNTED_CALLS as f64)
    };
    let (plain, recorded) = (instructions(MODES[0])?, instructions(MODES[1])?);
    let [on_disk, in_memory] = [folders::on_disk, folders::in_memory]
        .map(|folder| sample::medians(2, |mode| micros_per_call(folder()?.path(), MODES[mode])));
    let (on_disk, in_memory) = (on_disk?, in_memory?);
    let compared = |micros: &[f64]| {
        let (plain, recorded) = (micros[0], micros[1]);
        let ratio = recorded / plain;
        format!("{ratio:.2}×: {recorded:.0} µs a call against {plain:.0}")
    };
    let reported = |work: &str, measured| Row {
        work: work.into(),
        measured,
        target: String::new(),
        met: true,
    };
    Ok(vec![
        Row {
            work: "A durable run of 1 KB calls, recorded against not: CPU".into(),
            measured: compared(&on_disk),
            target: "At most 1.25×".into(),
            met: on_disk[1] <= 1.25 * on_disk[0],
        },
        reported("The same, with the store in memory", compared(&in_memory)),
        reported(
            "The same, in instructions outside the kernel",
            format!(
                "{:.2}×: {recorded:.0} a call against {plain:.0}",
                recorded / plain
            ),
        ),
    ])
}

pub fn run_one(mode: &str, calls: usize) -> Result<()> {
    let folder = folders::in_memory()?;
    let talks = open(folder.path(), mode, &model())?;
    run(&sample::runtime()?, &talks, calls)
}

fn micros_per_call(folder: &Path, mode: &str) -> Result<f64> {
    let model = model();
    let (runtime, talks) = (sample::runtime()?, open(folder, mode, &model)?);
    let started = ProcessTime::now();
    run(&runtime, &talks, TIMED_CALLS)?;
    let micros = started.elapsed().as_secs_f64() * 1e6;

    let made = model.calls();
    ensure!(made == TIMED_CALLS, "a {mode} run made {made} calls");
    let entries = runtime.block_on(talks.recording("talk"))?.entries();
    let kept = entries
        .iter()
        .filter(|entry| entry.output.is_some())
        .count();
    let expected = if mode == "recorded" { TIMED_CALLS } else { 0 };
    ensure!(kept == expected, "a {mode} run kept {kept} calls");
    Ok(micros / TIMED_CALLS as f64)
}

/// No reply comes twice in a run, so the store has none to share.
fn model() -> Arc<Model> {
    Model::new(TIMED_CALLS, 1024)
}

fn open(folder: &Path, mode: &str, model: &Arc<Model>) -> Result<Durable<Talk>> {
    ensure!(MODES.contains(&mode), "the mode is not one of {MODES:?}");
    let store = Store::open(folder.join("runs.db"))?;
    let talks = calls::flow(model).durable(store, "talks");
    Ok(match mode {
        "recorded" => talks.recorded(),
        _ => talks,
    })
}

fn run(runtime: &Runtime, talks: &Durable<Talk>, calls: usize) -> Result<()> {
    let outcome = runtime.block_on(async { talks.start("talk", Talk::new(calls)).await })?;
    ensure!(
        matches!(outcome, Outcome::Finished { .. }),
        "the run did not finish"
    );
    Ok(())
}
