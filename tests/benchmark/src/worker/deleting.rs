//! Deleting many runs with one query, against deleting them one after another.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::{Durable, Store};
use tempfile::TempDir;

use super::three_steps::{self, RUNS};
use crate::folders;
use crate::report::Row;
use crate::sample::column_medians;

const ROUNDS: usize = 5;
const TARGET: f64 = 20.0;

pub async fn measure() -> Result<Row> {
    let singly = one_after_another().await?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(with_one_query().await?);
    }
    let [together, others, slowest] = column_medians(&rounds);
    Ok(Row {
        work: "`find().delete()` of 10,000 runs, against one `delete` after another".into(),
        measured: format!(
            "{:.1}×: {:.0} ms against {:.0}. Meanwhile {others} other runs finished in turn, the slowest in {:.0} ms",
            singly / together,
            together * 1e3,
            singly * 1e3,
            slowest * 1e3,
        ),
        target: format!("At least {TARGET}×, while other runs go on"),
        met: singly >= TARGET * together && slowest <= together / 2.0,
    })
}

/// A new store with [`RUNS`] finished runs.
async fn filled(folder: &TempDir) -> Result<(Store, Durable<u64>)> {
    let store = Store::open(folder.path().join("runs.db"))?;
    let runs = three_steps::on(store.clone(), "old");
    stream::iter(0..RUNS)
        .map(|run| runs.start(run.to_string(), 0))
        .buffer_unordered(256)
        .err_into()
        .try_for_each(async |outcome| three_steps::check(outcome))
        .await?;
    Ok((store, runs))
}

/// Gives the seconds that it took. It has the store to itself, which can only favour it.
async fn one_after_another() -> Result<f64> {
    let folder = folders::on_disk()?;
    let (_, runs) = filled(&folder).await?;
    let started = Instant::now();
    for run in 0..RUNS {
        runs.delete(run.to_string()).await?;
    }
    let seconds = started.elapsed().as_secs_f64();
    ensure!(runs.list().await?.is_empty(), "some runs are left");
    Ok(seconds)
}

/// Gives its seconds, how many other runs finished meanwhile, and the seconds of the slowest.
async fn with_one_query() -> Result<[f64; 3]> {
    let folder = folders::on_disk()?;
    let (store, runs) = filled(&folder).await?;
    let others = three_steps::on(store, "new");
    let (query, started) = (runs.find().finished(), Instant::now());
    let deletion = tokio::spawn(async move { (query.delete().await, started.elapsed()) });
    let (mut begun, mut slowest) = (0_usize, Duration::ZERO);
    while !deletion.is_finished() {
        let started = Instant::now();
        three_steps::check(others.start(begun.to_string(), 0).await?)?;
        (begun, slowest) = (begun + 1, slowest.max(started.elapsed()));
    }
    let (deleted, took) = deletion.await?;
    ensure!(
        deleted? == RUNS && runs.list().await?.is_empty(),
        "some runs are left"
    );
    ensure!(others.list().await?.len() == begun, "other runs are gone");
    // The last of them ended after the deletion.
    let finished = begun.saturating_sub(1);
    Ok([took.as_secs_f64(), finished as f64, slowest.as_secs_f64()])
}
