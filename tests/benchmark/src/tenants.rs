//! A worker that many groups or flows share. `docs/performance.md` has the method.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::{Durable, Store, prelude::*};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::folders;
use crate::report::Row;
use crate::sample::column_medians;

const RUN_TIME: Duration = Duration::from_millis(200);
const IDLING: Duration = Duration::from_secs(10);

/// Tells the group of each run that begins, and takes `RUN_TIME` once it is made slow.
#[derive(Clone)]
struct Work(mpsc::UnboundedSender<String>, Arc<AtomicBool>);

#[node]
impl Work {
    async fn exec(&self, cx: &NodeContext) {
        let _ = self.0.send(cx.group().unwrap_or_default().to_owned());
        if self.1.load(Relaxed) {
            sleep(RUN_TIME).await;
        }
    }

    fn post(_: &mut u64) {}
}

async fn enqueue(runs: &Durable<u64>, count: usize, groups: usize) -> Result<()> {
    // Each group's runs come together, as an import's do.
    let start = |run: usize| {
        runs.start(run.to_string(), 0)
            .group((run * groups / count).to_string())
    };
    let starts = stream::iter(0..count).map(|run| start(run).enqueue());
    Ok(starts.buffered(256).try_collect().await?)
}

/// The seconds of each claim in a queue of `count` runs, and those until another group's run begins.
async fn behind(store: Store, count: usize) -> Result<[f64; 2]> {
    let ((teller, mut begun), is_slow) = (mpsc::unbounded_channel(), Arc::default());
    let runs = Work(teller, Arc::clone(&is_slow)).durable(store, "behind");
    enqueue(&runs, count, 1).await?;
    let (mut worker, started) = (JoinSet::new(), Instant::now());
    worker.spawn(runs.worker().slots(10).run());
    for _ in 0..700 {
        begun.recv().await;
    }
    let claim = started.elapsed().as_secs_f64() / 700.0;
    is_slow.store(true, Relaxed);
    let mut waits = Vec::new();
    for run in 0..9 {
        sleep(Duration::from_millis(50 + run * 23)).await;
        let enqueued = Instant::now();
        runs.start(format!("late {run}"), 0)
            .group("late")
            .enqueue()
            .await?;
        while begun.recv().await.context("the worker has stopped")? != "late" {}
        waits.push(enqueued.elapsed().as_secs_f64());
    }
    Ok([claim, waits.into_iter().fold(0.0, f64::max)])
}

fn add(count: &mut u64) {
    *count += 1;
}

/// The runs a second at which a worker finishes `count` runs of three steps, in so many `groups`.
pub async fn drain_rate(store: Store, count: usize, groups: usize) -> Result<f64> {
    let (first, second, third) = (add, add, add);
    let runs = flow! { first >> second >> third }.durable(store, "drain");
    enqueue(&runs, count, groups).await?;
    let (teller, mut ended) = mpsc::unbounded_channel();
    let worker = runs.worker().observe(move |event| {
        event.ending().inspect(|_| _ = teller.send(()));
    });
    let started = Instant::now();
    let all_ended = async {
        for _ in 0..count {
            ended.recv().await;
        }
    };
    worker.run_until(all_ended).await?;
    let rate = count as f64 / started.elapsed().as_secs_f64();
    ensure!(
        runs.find().finished().count().await? == count,
        "a run did not finish"
    );
    Ok(rate)
}

/// The share of a core that the workers of so many `flows` take, and their queries a second.
async fn idle(
    store: Store,
    flows: usize,
    queries: &impl AsyncFn() -> Result<i64>,
) -> Result<[f64; 2]> {
    let of = |flow: usize| flow! { add }.durable(store.clone(), flow.to_string());
    let mut workers = JoinSet::new();
    for flow in 0..flows {
        workers.spawn(of(flow).worker().run());
    }
    // Postgres counts a connection's queries up to ten seconds late.
    sleep(IDLING + Duration::from_secs(2)).await;
    let (before, cpu) = (queries().await?, ProcessTime::now());
    sleep(IDLING).await;
    let used = [
        cpu.elapsed().as_secs_f64(),
        (queries().await? - before) as f64,
    ];
    // A worker that had stopped looking would be cheap too.
    of(flows - 1).start("r", 0).enqueue().await?;
    timeout(IDLING, of(flows - 1).wait("r")).await??;
    Ok(used.map(|used| used / IDLING.as_secs_f64()))
}

/// `open` gives an empty store. `queries` counts those that its server has had, or gives 0.
pub async fn on(
    kind: &str,
    open: impl AsyncFn() -> Result<Store>,
    queries: impl AsyncFn() -> Result<i64>,
) -> Result<Vec<Row>> {
    let [few, _] = behind(open().await?, 1000).await?;
    let [many, wait] = behind(open().await?, 100_000).await?;
    let mut rounds = Vec::new();
    for _ in 0..3 {
        let together = drain_rate(open().await?, 10_000, 1).await?;
        rounds.push([together, drain_rate(open().await?, 10_000, 10_000).await?]);
    }
    let [together, apart] = column_medians(&rounds);
    let one = idle(open().await?, 1, &queries).await?;
    let all = idle(open().await?, 300, &queries).await?;
    let mut idling = format!(
        "{:.2}% and {:.2}% of a core",
        one[0] * 100.0,
        all[0] * 100.0
    );
    if one[1] > 0.0 {
        idling += &format!("; {:.0} and {:.0} queries a second", one[1], all[1]);
    }
    Ok(vec![
        Row {
            work: format!("A run behind 100,000 of another group, on {kind}"),
            measured: format!(
                "Starts within {:.2} of a run's time; a claim costs {:.2}× that in a queue of 1,000",
                wait / RUN_TIME.as_secs_f64(),
                many / few
            ),
            target: "About 1; at most 2×".into(),
            met: wait <= 1.25 * RUN_TIME.as_secs_f64() && many <= 2.0 * few,
        },
        Row {
            work: format!("10,000 runs in as many groups, and in one, on {kind}"),
            measured: format!("{apart:.0} and {together:.0} runs a second"),
            target: "At least half".into(),
            met: apart >= together / 2.0,
        },
        Row {
            work: format!("Idle workers of 1 and 300 flows, on {kind}"),
            measured: idling,
            target: "At most 2×".into(),
            met: all[0] <= 2.0 * one[0] && all[1] <= 2.0 * one[1],
        },
    ])
}

pub fn measure() -> Result<Vec<Row>> {
    let folder = folders::on_disk()?;
    let open = async || {
        Ok(Store::open(
            folder.path().join(uuid::Uuid::new_v4().to_string()),
        )?)
    };
    tokio::runtime::Runtime::new()?.block_on(on("SQLite", open, async || Ok(0)))
}
