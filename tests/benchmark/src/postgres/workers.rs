//! One worker against three, on queued runs whose steps wait.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::Store;

use super::process::{SLOTS, WorkerProcess};
use super::server::Server;
use super::slow_calls::{self, STEPS, WAIT};
use crate::report::Row;
use crate::sample::column_medians;

const ROUNDS: usize = 3;
const RUNS: u64 = 1_800;
const PATIENCE: Duration = Duration::from_secs(120);

pub async fn measure(server: &Server) -> Result<Row> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([rate(server, 1).await?, rate(server, 3).await?]);
    }
    let [one, three] = column_medians(&rounds);
    let most = SLOTS as f64 / (STEPS as f64 * WAIT.as_secs_f64());
    Ok(Row {
        work: "Three workers on Postgres against one, on runs that wait".into(),
        measured: format!(
            "{:.2}×: {three:.0} runs/s against {one:.0}. The slots allow {most:.0} for each worker",
            three / one
        ),
        target: "At least 2.5×".into(),
        met: three >= 2.5 * one,
    })
}

async fn rate(server: &Server, workers: usize) -> Result<f64> {
    let url = server.fresh_database()?;
    let runs = slow_calls::on(Store::connect(&url).await?);
    let starts = stream::iter(0..RUNS).map(|run| runs.start(run.to_string(), 0).enqueue());
    starts.buffered(256).try_collect::<()>().await?;
    let workers = (0..workers).map(|_| WorkerProcess::connect(&url));
    let workers = workers.collect::<Result<Vec<_>>>()?;

    let started = SystemTime::now();
    workers.iter().try_for_each(WorkerProcess::begin)?;
    while !runs.find().ready().running().limit(1).await?.is_empty() {
        ensure!(started.elapsed()? < PATIENCE, "the runs did not end");
        tokio::time::sleep(Duration::from_millis(250)).await;
    }

    let calls = workers.into_iter().map(WorkerProcess::stop);
    let calls = calls.sum::<Result<u64>>()?;
    ensure!(calls == RUNS * STEPS, "the workers began {calls} steps");
    let finished = runs.find().finished().await?;
    let whole = finished.iter().filter(|run| run.steps == STEPS).count();
    ensure!(whole as u64 == RUNS, "{whole} runs saved every step");
    // The server's clock is this machine's, so the time need not include the last wait above.
    let ended = finished.iter().map(|run| run.updated).max();
    let time = ended.context("no run finished")?.duration_since(started)?;
    Ok(RUNS as f64 / time.as_secs_f64())
}
