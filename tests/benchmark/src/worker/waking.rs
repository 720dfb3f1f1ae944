//! The time from when a run could go on until its next node runs.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use futures::future::try_join_all;
use pocketflow::{Durable, Outcome, Store};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::process::WorkerProcess;
use super::waits::{self, SIGNAL, Wait};
use crate::folders;
use crate::report::Row;

const SAMPLES: usize = 200;

#[derive(Clone, Copy)]
enum Cause {
    Due,
    Answered,
    Signalled,
}

#[derive(Clone, Copy)]
enum Worker {
    InThisProcess,
    InAnother,
}

pub async fn measure() -> Result<Vec<Row>> {
    let (near, far) = tokio::try_join!(
        row(Worker::InThisProcess, "in one process", 50.0),
        row(Worker::InAnother, "across two", 300.0),
    )?;
    Ok(vec![near, far])
}

async fn row(worker: Worker, place: &str, target: f64) -> Result<Row> {
    let causes = [Cause::Due, Cause::Answered, Cause::Signalled];
    let millis = try_join_all(causes.map(|cause| percentile_99(worker, cause))).await?;
    Ok(Row {
        work: format!("From due, answered and signalled to running, {place}"),
        measured: format!(
            "99 in 100 within {:.1} ms, {:.1} ms and {:.1} ms",
            millis[0], millis[1], millis[2]
        ),
        target: format!("Within {target} ms"),
        met: millis.iter().all(|millis| *millis <= target),
    })
}

/// The runs go one at a time on a store of their own, so that no other can wake the worker for them.
async fn percentile_99(worker: Worker, cause: Cause) -> Result<f64> {
    let folder = folders::on_disk()?;
    let path = folder.path().join("runs.db");
    let runs = waits::on(Store::open(&path)?);
    let _worker = start(worker, &runs, &path)?;
    let mut samples = Vec::new();
    for run in 0..SAMPLES {
        // The pauses vary, so that the samples fall all over the worker's polling interval.
        let pause = Duration::from_millis(20 + (run as u64 * 37) % 100);
        samples.push(lateness(&runs, &run.to_string(), cause, pause).await?);
    }
    samples.sort();
    Ok(samples[SAMPLES * 99 / 100 - 1].as_secs_f64() * 1e3)
}

/// The worker stops when the result is dropped.
fn start(worker: Worker, runs: &Durable<Wait>, store: &Path) -> Result<Box<dyn Send>> {
    Ok(match worker {
        Worker::InThisProcess => Box::new(JoinSet::from_iter([runs.worker().run()])),
        Worker::InAnother => Box::new(WorkerProcess::start(store)?),
    })
}

async fn lateness(
    runs: &Durable<Wait>,
    id: &str,
    cause: Cause,
    pause: Duration,
) -> Result<Duration> {
    let wait = match cause {
        Cause::Due => Wait::Until(SystemTime::now() + pause),
        Cause::Answered => Wait::ForAnswer,
        Cause::Signalled => Wait::ForSignal,
    };
    let questions = match runs.start(id, wait).await? {
        Outcome::Paused { questions, .. } => questions,
        // A stall has outlasted the sleep. It counts, though no worker was needed.
        Outcome::Finished { .. } if matches!(cause, Cause::Due) => Vec::new(),
        outcome => bail!("run {id} did not wait, but ended as {outcome:?}"),
    };
    match cause {
        Cause::Due => {}
        Cause::Answered => {
            sleep(pause).await;
            let answer = runs.answer(id, &questions[0].id, SystemTime::now());
            answer.enqueue().await?;
        }
        Cause::Signalled => {
            sleep(pause).await;
            runs.send(id, SIGNAL, SystemTime::now()).await?;
        }
    }
    waits::lateness(runs, id).await
}
