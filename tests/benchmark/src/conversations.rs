//! How soon output and signals arrive, and what output costs. `docs/performance.md` has the method.

use std::future::pending;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::future::try_join_all;
use pocketflow::prelude::*;
use pocketflow::{EventKind, Store};
use tokio::sync::mpsc;

use crate::folders;
use crate::report::Row;

const SAMPLES: usize = 100;
const STREAMING_RUNS: usize = 200;
const TOKENS_A_SECOND: u32 = 50;
const STREAMED_SECONDS: u32 = 4;

/// Tells when it is dropped.
struct Alarm(mpsc::UnboundedSender<Instant>);

impl Drop for Alarm {
    fn drop(&mut self) {
        let _ = self.0.send(Instant::now());
    }
}

/// Tells when it emits, and then when its try is dropped.
struct Think(mpsc::UnboundedSender<Instant>);

#[node]
impl Think {
    async fn exec(&self, cx: &NodeContext) {
        let _alarm = Alarm(self.0.clone());
        let _ = self.0.send(Instant::now());
        cx.emit("word");
        pending().await
    }
}

async fn delays(kind: &str, [home, away]: [Store; 2]) -> Result<[Row; 2]> {
    let (teller, mut times) = mpsc::unbounded_channel();
    let [home, away] = [home, away].map(|store| {
        let think = Think(teller.clone());
        flow! { think - Signal("stop") >> think }.durable(store, "delays")
    });
    home.start("chat", ()).enqueue().await?;
    let (worker, mut events) = (tokio::spawn(home.worker().run()), away.follow("chat"));
    let (mut to_follower, mut to_drop) = (Vec::new(), Vec::new());
    for sample in 0..SAMPLES as u64 {
        while !matches!(
            events.next().await.context("the chat ended")??.kind(),
            EventKind::Output { .. }
        ) {}
        to_follower.push(times.recv().await.context("nothing was emitted")?.elapsed());
        // The stores look for news on a tick, which the signals must not keep step with.
        tokio::time::sleep(Duration::from_millis(sample * 37 % 100)).await;
        let sent = Instant::now();
        away.send("chat", "stop", ()).await?;
        to_drop.push(times.recv().await.context("no try was dropped")? - sent);
    }
    worker.abort();
    let row = |work: &str, mut delays: Vec<Duration>| {
        delays.sort_unstable();
        let (median, slow) = (delays[SAMPLES / 2], delays[SAMPLES * 99 / 100 - 1]);
        Row {
            work: format!("{work}, through another store, on {kind}"),
            measured: format!("99 in 100 within {slow:.0?}; half within {median:.0?}"),
            target: "99 in 100 within 250 ms".into(),
            met: slow <= Duration::from_millis(250),
        }
    };
    Ok([
        row("From `emit` to a follower", to_follower),
        row("From `send` to the try being dropped", to_drop),
    ])
}

async fn stream(emits: &mut bool, cx: &NodeContext) {
    let mut ticks = tokio::time::interval(Duration::from_secs(1) / TOKENS_A_SECOND);
    for _ in 0..TOKENS_A_SECOND * STREAMED_SECONDS {
        ticks.tick().await;
        if *emits {
            cx.emit("token");
        }
    }
}

/// `commits` gives a count that each commit adds one to.
async fn output_cost(
    kind: &str,
    store: Store,
    commits: impl AsyncFn() -> Result<i64>,
) -> Result<Row> {
    let runs = flow! { stream }.durable(store, "streams");
    let rate = async |emits: bool| {
        let (before, began) = (commits().await?, Instant::now());
        let each = (0..STREAMING_RUNS)
            .map(|run| tokio::spawn(runs.start(format!("{emits} {run}"), emits)));
        for outcome in try_join_all(each).await? {
            outcome?;
        }
        anyhow::Ok((commits().await? - before) as f64 / began.elapsed().as_secs_f64())
    };
    let (silent, emitting) = (rate(false).await?, rate(true).await?);
    Ok(Row {
        work: format!(
            "{STREAMING_RUNS} runs that each emit {TOKENS_A_SECOND} tokens a second, on {kind}"
        ),
        measured: format!("{emitting:.0} commits a second, and {silent:.0} without output"),
        target: "At most 40 more".into(),
        met: emitting - silent <= 40.0,
    })
}

pub fn measure() -> Result<Vec<Row>> {
    let folder = folders::on_disk()?;
    let path = folder.path().join("runs.db");
    let (home, away) = (Store::open(&path)?, Store::open(&path)?);
    // The header of SQLite's index counts commits. Closing this file would drop the stores' locks.
    let index = std::fs::File::open(folder.path().join("runs.db-shm"))?;
    let commits = async || {
        let mut count = [0; 4];
        index.read_exact_at(&mut count, 8)?;
        Ok(u32::from_ne_bytes(count).into())
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        let cost = output_cost("SQLite", home.clone(), commits).await?;
        Ok(Vec::from_iter(
            delays("SQLite", [home, away])
                .await?
                .into_iter()
                .chain([cost]),
        ))
    })
}

pub async fn on_postgres(url: &str) -> Result<Vec<Row>> {
    let (home, away) = (Store::connect(url).await?, Store::connect(url).await?);
    let (db, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    // Only a transaction that writes is given a number.
    let commits = async || Ok(db.query_one("SELECT txid_current()", &[]).await?.get(0));
    let cost = output_cost("Postgres", home.clone(), commits).await?;
    Ok(Vec::from_iter(
        delays("Postgres", [home, away])
            .await?
            .into_iter()
            .chain([cost]),
    ))
}
