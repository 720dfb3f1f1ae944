//! A flow of three steps that each add to a count.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::{Durable, Outcome, Store, prelude::*};

pub const RUNS: usize = 10_000;

fn first(count: &mut u64) {
    *count += 1;
}

fn second(count: &mut u64) {
    *count += 1;
}

fn third(count: &mut u64) {
    *count += 1;
}

pub fn on(store: Store, name: &str) -> Durable<u64> {
    flow! { first >> second >> third }.durable(store, name)
}

/// Queues [`RUNS`] runs, whose ids are their numbers.
pub async fn enqueue(runs: &Durable<u64>) -> Result<()> {
    let starts = stream::iter(0..RUNS).map(|run| runs.start(run.to_string(), 0).enqueue());
    Ok(starts.buffered(256).try_collect().await?)
}

pub fn check(outcome: Outcome<u64>) -> Result<()> {
    ensure!(
        matches!(outcome, Outcome::Finished { state: 3, .. }),
        "a run ended as {outcome:?}"
    );
    Ok(())
}

/// Checks that the store has [`RUNS`] runs that have finished, each with three saved steps.
pub async fn check_saved(runs: &Durable<u64>) -> Result<()> {
    let finished = runs.find().finished().await?;
    ensure!(finished.len() == RUNS, "{} runs finished", finished.len());
    for run in finished {
        let saved = (run.steps, runs.state(&run.id).await?);
        ensure!(saved == (3, 3), "run {} lost steps", run.id);
    }
    Ok(())
}
