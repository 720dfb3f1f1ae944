//! Reads whose cost should not depend on the size of a run or a store.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::{Find, Store};

use crate::counter::{self, Counter};
use crate::sample::column_medians;

const TRIES: u64 = 201;

/// The seconds that `state_at` takes for the first steps of a run that has so many.
pub async fn early_state(store: Store, steps: u64) -> Result<f64> {
    let runs = counter::on(store);
    runs.start("long", Counter::new(steps, false)).await?;
    let mut tries = Vec::new();
    for step in 0..TRIES {
        let began = Instant::now();
        ensure!(runs.state_at("long", step).await?.count == step);
        tries.push([began.elapsed().as_secs_f64()]);
    }
    Ok(column_medians(&tries)[0])
}

/// The seconds of three pages that match none of so many finished runs, which share a tag.
pub async fn empty_pages(store: Store, count: usize) -> Result<[f64; 3]> {
    let runs = counter::on(store);
    let start = |run: usize| runs.start(run.to_string(), Counter::new(1, false));
    let starts = stream::iter(0..count).map(|run| start(run).tag("plan", "free"));
    starts
        .buffer_unordered(512)
        .try_for_each(async |_| Ok(()))
        .await?;
    let seconds = async |find: Find<Counter>| {
        let began = Instant::now();
        ensure!(find.limit(50).await?.is_empty());
        Ok(began.elapsed().as_secs_f64())
    };
    let yesterday = SystemTime::now() - Duration::from_secs(24 * 60 * 60);
    let mut tries = Vec::new();
    for _ in 0..21 {
        tries.push([
            seconds(runs.find().tag("plan", "free").failed()).await?,
            seconds(runs.find().tag("plan", "free").tag("team", "none")).await?,
            seconds(runs.find().finished().updated_before(yesterday)).await?,
        ]);
    }
    Ok(column_medians(&tries))
}
