//! How fast a worker drains a queue, against a loop over `resume` and against `duroxide`.

use std::time::Instant;

use anyhow::Result;
use pocketflow::{Durable, Store};
use tokio::task::JoinSet;

use super::three_steps::{self, RUNS};
use crate::report::Row;
use crate::sample::column_medians;
use crate::{folders, peer};

const ROUNDS: usize = 5;
/// The worker's default.
const SLOTS: usize = 100;
const PEER_RUNS: usize = 300;
const PEER_CONCURRENCIES: [usize; 3] = [1, 2, 8];

pub async fn measure() -> Result<Vec<Row>> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([rate(by_worker).await?, rate(by_hand).await?]);
    }
    let [worker, by_hand] = column_medians(&rounds);
    let peer = best_peer_rate()?;
    let against = |name: &str, base: f64, target: f64| Row {
        work: format!("A worker draining 10,000 three-step runs, against {name}"),
        measured: format!(
            "{:.2}×: {worker:.0} runs/s against {base:.0}",
            worker / base
        ),
        target: format!("At least {target}×"),
        met: worker >= target * base,
    };
    Ok(vec![
        against("a loop over `resume`", by_hand, 0.8),
        against(&format!("`duroxide` draining {PEER_RUNS}"), peer, 50.0),
    ])
}

async fn rate<F>(drain: fn(Durable<u64>) -> F) -> Result<f64>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let folder = folders::on_disk()?;
    let runs = three_steps::on(Store::open(folder.path().join("runs.db"))?, "queued");
    three_steps::enqueue(&runs).await?;
    let started = Instant::now();
    tokio::spawn(drain(runs.clone())).await??;
    let seconds = started.elapsed().as_secs_f64();
    three_steps::check_saved(&runs).await?;
    Ok(RUNS as f64 / seconds)
}

async fn by_worker(runs: Durable<u64>) -> Result<()> {
    // The queue is taken in order, so only runs among the last few can outlast the last one.
    let drained = async {
        for run in (RUNS - SLOTS..RUNS).rev() {
            let _ = runs.wait(run.to_string()).await;
        }
    };
    Ok(runs.worker().slots(SLOTS).run_until(drained).await?)
}

/// It knows the ids, so it need not even look for its work.
async fn by_hand(runs: Durable<u64>) -> Result<()> {
    let mut tasks = JoinSet::new();
    for run in 0..RUNS {
        if tasks.len() == SLOTS
            && let Some(outcome) = tasks.join_next().await
        {
            three_steps::check(outcome??)?;
        }
        tasks.spawn(runs.resume(run.to_string()));
    }
    for outcome in tasks.join_all().await {
        three_steps::check(outcome?)?;
    }
    Ok(())
}

fn best_peer_rate() -> Result<f64> {
    let mut best = 0.0_f64;
    for concurrency in PEER_CONCURRENCIES {
        let folder = folders::on_disk()?;
        let arguments = [PEER_RUNS.to_string(), concurrency.to_string()];
        let seconds = peer::run("duroxide-peer", folder.path(), &arguments)?;
        best = best.max(PEER_RUNS as f64 / seconds.trim().parse::<f64>()?);
    }
    Ok(best)
}
