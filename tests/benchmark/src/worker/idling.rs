//! What a worker uses while all its runs sleep.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pocketflow::{Outcome, Store};
use tokio::time::{sleep, timeout};

use super::process::WorkerProcess;
use super::sleepers::Sleepers;
use super::{TOLERANCE, waits};
use crate::report::Row;

const SETTLING: Duration = Duration::from_secs(1);
const IDLING: Duration = Duration::from_secs(10);

struct Cost {
    percent_of_core: f64,
    mebibytes: f64,
}

pub async fn measure([few, many]: [&Sleepers; 2]) -> Result<Row> {
    let (few, many) = tokio::try_join!(cost(few), cost(many))?;
    Ok(Row {
        work: "An idle worker over 1,000 and 1,000,000 sleeping runs".into(),
        measured: format!(
            "{:.3}% and {:.3}% of a core; {:.1} MiB and {:.1} MiB",
            few.percent_of_core, many.percent_of_core, few.mebibytes, many.mebibytes
        ),
        target: "The same CPU and memory, and under 1% of a core".into(),
        met: many.percent_of_core <= TOLERANCE * few.percent_of_core
            && many.mebibytes <= TOLERANCE * few.mebibytes
            && many.percent_of_core.max(few.percent_of_core) < 1.0,
    })
}

async fn cost(sleepers: &Sleepers) -> Result<Cost> {
    let mut worker = WorkerProcess::start(&sleepers.path())?;
    sleep(SETTLING).await;
    let (before, started) = (worker.usage()?, Instant::now());
    sleep(IDLING).await;
    let (after, seconds) = (worker.usage()?, started.elapsed().as_secs_f64());

    // A worker that had stopped looking would be cheap too.
    let runs = waits::on(Store::open(sleepers.path())?);
    runs.wake("0").await?;
    let outcome = timeout(IDLING, runs.wait("0")).await??;
    ensure!(
        matches!(outcome, Outcome::Finished { .. }),
        "the idle worker did not finish a run that was woken"
    );
    Ok(Cost {
        percent_of_core: 100.0 * (after.cpu_seconds - before.cpu_seconds) / seconds,
        mebibytes: after.kibibytes / 1024.0,
    })
}
