//! The heap that a spawned run holds while it waits in the second of its three nodes.

use crate::{heap, report::Row, sample};
use anyhow::{Result, ensure};
use pocketflow::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::sync::Notify;

const RUNS: usize = 10_000;

static WAITING: AtomicUsize = AtomicUsize::new(0);
static RELEASE: Notify = Notify::const_new();

fn first(steps: &mut u64) {
    *steps += 1;
}

async fn wait(steps: &mut u64) {
    WAITING.fetch_add(1, Relaxed);
    RELEASE.notified().await;
    *steps += 1;
}

fn last(steps: &mut u64) {
    *steps += 1;
}

pub fn measure() -> Result<Vec<Row>> {
    let flow = Arc::new(flow! { first >> wait >> last });
    let future = size_of_val(&*flow.run(&mut 0).into_future());
    let ours = bytes_per_run(|| {
        let flow = flow.clone();
        async move {
            let mut steps = 0;
            flow.run(&mut steps).await?;
            Ok(steps)
        }
    })?;
    let by_hand = bytes_per_run(|| async {
        let mut steps = 0;
        first(&mut steps);
        wait(&mut steps).await;
        last(&mut steps);
        Ok(steps)
    })?;
    Ok(vec![Row {
        work: "10,000 spawned three-node runs, all waiting".into(),
        measured: format!(
            "{ours:.0} heap bytes each with tokio's task, {future} of them the run's future; {by_hand:.0} by hand"
        ),
        target: "At most 640".into(),
        met: ours <= 640.0,
    }])
}

fn bytes_per_run<F>(run: impl Fn() -> F) -> Result<f64>
where
    F: Future<Output = Result<u64>> + Send + 'static,
{
    let runtime = sample::runtime()?;
    let mut tasks = Vec::with_capacity(RUNS);
    WAITING.store(0, Relaxed);
    let ((), usage) = heap::count(|| {
        runtime.block_on(async {
            // One at a time, so that the scheduler's queue does not grow and get counted.
            for started in 1..=RUNS {
                let task = tokio::spawn(run());
                while WAITING.load(Relaxed) < started && !task.is_finished() {
                    tokio::task::yield_now().await;
                }
                tasks.push(task);
            }
        })
    });
    ensure!(
        tasks.iter().all(|task| !task.is_finished()),
        "a run did not wait"
    );
    RELEASE.notify_waiters();
    for task in tasks {
        ensure!(runtime.block_on(task)?? == 3, "a run skipped a step");
    }
    Ok(usage.bytes as f64 / RUNS as f64)
}
