//! Workers that drain runs whose steps each wait, as for a model, and so hold a slot but no core.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::{Durable, Store, prelude::*};

const RUNS: u64 = 1_800;
const STEPS: u64 = 3;
const PATIENCE: Duration = Duration::from_secs(120);

static CALLS: AtomicU64 = AtomicU64::new(0);

async fn call(count: &mut u64) {
    CALLS.fetch_add(1, Relaxed);
    tokio::time::sleep(Duration::from_millis(100)).await;
    *count += 1;
}

fn on(store: Store) -> Durable<u64> {
    let (first, second, third) = (call, call, call);
    flow! { first >> second >> third }.durable(store, "slow_calls")
}

/// The runs that so many workers finish in a second. Each has a `Store` of its own, and so learns
/// of the others only through the database.
pub async fn rate(store: Store, url: &str, workers: usize) -> Result<f64> {
    let runs = on(store);
    let starts = stream::iter(0..RUNS).map(|run| runs.start(run.to_string(), 0).enqueue());
    starts.buffered(256).try_collect::<()>().await?;
    let stores = stream::iter(0..workers).then(|_| Store::connect(url));
    let stores: Vec<_> = stores.try_collect().await?;

    let started = SystemTime::now();
    for store in stores {
        tokio::spawn(on(store).worker().run());
    }
    while !runs.find().ready().running().limit(1).await?.is_empty() {
        ensure!(started.elapsed()? < PATIENCE, "the runs did not end");
        tokio::time::sleep(Duration::from_millis(250)).await;
    }

    let calls = CALLS.load(Relaxed);
    ensure!(calls == RUNS * STEPS, "the workers began {calls} steps");
    let finished = runs.find().finished().await?;
    let whole = finished.iter().filter(|run| run.steps == STEPS).count();
    ensure!(whole as u64 == RUNS, "{whole} runs saved every step");
    // The server's clock is this machine's, so the time need not include the last wait above.
    let ended = finished.iter().map(|run| run.updated).max();
    let time = ended.context("no run finished")?.duration_since(started)?;
    Ok(RUNS as f64 / time.as_secs_f64())
}
