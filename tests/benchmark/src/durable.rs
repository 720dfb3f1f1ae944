//! Durable steps, resuming and listing.
//!
//! **Steps.** A one-node loop raises a counter in a state that also holds 1 KB of text. Bare SQLite
//! inserts that state's JSON, one prepared statement a commit. Both use WAL and `synchronous = FULL`,
//! on the disk that holds the build. A rate is the median of five alternating rounds, after one that
//! grows the logs to full size: 1,000 steps of one run, or 20 steps of each of 256 runs, their starts
//! included. The store writes only what changed, so the rate is also given for a loop that rewrites
//! all of its text at each step.
//!
//! **Peers.** Two have a local store, and both sync each step: `adk-graph` (SQLite, with the same
//! settings and one connection) and `cano` (redb; it saves the position but not the state). Each takes
//! 20 steps of 256 runs, in the package `durable-peers`, and the best of three rounds counts.
//!
//! **Resuming and listing.** These stores are filled and read in `/dev/shm` where it exists, so that
//! they fill quickly and no wait for the disk hides the work. Resuming is timed on a newly opened store,
//! until one more step is saved. The listed runs are enqueued 256 at a time. A time is the median of 21
//! alternating tries. "The same" and "linear" allow 1.5 times the cost, or the cost per run.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::{Durable, ErrorKind, Store};
use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::counter::{self, Counter, step_rate, text};
use crate::report::Row;
use crate::sample::column_medians;
use crate::{folders, peer};

const ROUNDS: usize = 5;
const STEPS_ALONE: u64 = 1_000;
const RUNS: u64 = 256;
const STEPS_EACH: u64 = 20;
const TRIES: u64 = 21;
const TOLERANCE: f64 = 1.5;
const INSERT: &str = "INSERT INTO steps (state) VALUES (?)";

pub fn measure() -> Result<Vec<Row>> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut rows = steps().await?;
        rows.push(resuming().await?);
        rows.push(listing().await?);
        Ok(rows)
    })
}

fn open(path: &Path) -> Result<Durable<Counter>> {
    Ok(counter::on(Store::open(path)?))
}

async fn steps() -> Result<Vec<Row>> {
    let folder = folders::on_disk()?;
    let peers = peer_rates(folder.path())?;
    let mut db = Connection::open(folder.path().join("bare.db"))?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         CREATE TABLE steps (step INTEGER PRIMARY KEY, state BLOB NOT NULL);",
    )?;
    let store = open(&folder.path().join("runs.db"))?;

    let mut rounds = Vec::new();
    for round in 0..=ROUNDS {
        let rate =
            |runs, steps, rewrites| step_rate(&store, round, runs, Counter::new(steps, rewrites));
        let relayed;
        (db, relayed) = relayed_commit_rate(db).await?;
        rounds.push([
            commit_rate(&db)?,
            relayed,
            rate(1, STEPS_ALONE, false).await?,
            rate(1, STEPS_ALONE, true).await?,
            rate(RUNS, STEPS_EACH, false).await?,
            rate(RUNS, STEPS_EACH, true).await?,
        ]);
    }
    let [
        bare,
        relayed,
        alone,
        alone_rewriting,
        together,
        together_rewriting,
    ] = column_medians(&rounds[1..]);
    let best_peer = peers
        .values()
        .copied()
        .reduce(f64::max)
        .context("no peer ran")?;
    let peers: Vec<_> = peers
        .iter()
        .map(|(name, rate)| format!("`{name}` {rate:.0}"))
        .collect();

    let against =
        |work: &str, [rate, rewriting]: [f64; 2], base: f64, bases: &str, target: f64| Row {
            work: work.into(),
            measured: format!(
                "{:.2}×: {rate:.0} steps/s; {bases}. {:.2}× if each step rewrites the state",
                rate / base,
                rewriting / base,
            ),
            target: format!("At least {target}×"),
            met: rate >= target * base,
        };
    let (alone, together) = ([alone, alone_rewriting], [together, together_rewriting]);
    let commits = format!("SQLite {bare:.0} commits/s");
    Ok(vec![
        against(
            "Durable steps of one run, against bare SQLite",
            alone,
            bare,
            &format!("{commits}, or {relayed:.0} through a thread"),
            0.6,
        ),
        against(
            "Durable steps of 256 runs, against bare SQLite",
            together,
            bare,
            &commits,
            10.0,
        ),
        against(
            "Durable steps of 256 runs, against the best peer",
            together,
            best_peer,
            &peers.join(", "),
            10.0,
        ),
    ])
}

fn commit_rate(db: &Connection) -> Result<f64> {
    let state = serde_json::to_vec(&Counter::new(STEPS_ALONE, false))?;
    let mut insert = db.prepare(INSERT)?;
    let started = Instant::now();
    for _ in 0..STEPS_ALONE {
        ensure!(insert.execute([&state])? == 1, "SQLite inserted nothing");
    }
    Ok(STEPS_ALONE as f64 / started.elapsed().as_secs_f64())
}

/// The same commits, each sent to a thread and awaited, as any store must that blocks no runtime.
async fn relayed_commit_rate(db: Connection) -> Result<(Connection, f64)> {
    let state = serde_json::to_vec(&Counter::new(STEPS_ALONE, false))?;
    let (queue, jobs) = std::sync::mpsc::channel::<oneshot::Sender<()>>();
    let thread = std::thread::spawn(move || {
        for reply in jobs {
            db.prepare_cached(INSERT)?.execute([&state])?;
            let _ = reply.send(());
        }
        anyhow::Ok(db)
    });
    let started = Instant::now();
    let task = tokio::spawn(async move {
        for _ in 0..STEPS_ALONE {
            let (reply, replied) = oneshot::channel();
            queue.send(reply)?;
            replied.await?;
        }
        anyhow::Ok(())
    });
    task.await??;
    let rate = STEPS_ALONE as f64 / started.elapsed().as_secs_f64();
    Ok((thread.join().expect("it does not panic")?, rate))
}

fn peer_rates(folder: &Path) -> Result<BTreeMap<String, f64>> {
    let mut rates = BTreeMap::new();
    for _ in 0..3 {
        let folder = tempfile::tempdir_in(folder)?;
        let arguments = [RUNS.to_string(), STEPS_EACH.to_string(), text(0)];
        for line in peer::run("durable-peers", folder.path(), &arguments)?.lines() {
            let (name, seconds) = line.split_once(' ').context("a peer gave no time")?;
            let rate = (RUNS * STEPS_EACH) as f64 / seconds.parse::<f64>()?;
            let best = rates.entry(name.to_owned()).or_insert(rate);
            *best = rate.max(*best);
        }
    }
    Ok(rates)
}

async fn resuming() -> Result<Row> {
    let folder = folders::in_memory()?;
    let path = |steps: u64| folder.path().join(format!("{steps}.db"));
    let lengths = [100, 100_000];
    for steps in lengths {
        let store = open(&path(steps))?;
        let outcome = store
            .start("run", Counter::new(u64::MAX, false))
            .max_steps(steps.try_into()?)
            .await;
        ensure!(
            outcome.is_err_and(|error| error.kind() == ErrorKind::OutOfSteps),
            "the run did not reach its limit"
        );
    }
    let mut tries = Vec::new();
    for done in 1..=TRIES {
        let mut times = [0.0; 2];
        for (time, steps) in times.iter_mut().zip(lengths) {
            let store = open(&path(steps))?;
            let started = Instant::now();
            let outcome = store.resume("run").max_steps(1).await;
            *time = started.elapsed().as_secs_f64() * 1e6;
            ensure!(
                outcome.is_err() && store.state("run").await?.count == steps + done,
                "resuming did not save one step"
            );
        }
        tries.push(times);
    }
    let [short, long] = column_medians(&tries);
    Ok(Row {
        work: "Resuming after 100 and 100,000 steps".into(),
        measured: format!("{short:.0} µs and {long:.0} µs"),
        target: "The same cost".into(),
        met: long <= TOLERANCE * short,
    })
}

async fn listing() -> Result<Row> {
    let folder = folders::in_memory()?;
    let state = Counter::new(1, false);
    let mut stores = Vec::new();
    for runs in [10_000, 100_000] {
        let store = open(&folder.path().join(format!("{runs}.db")))?;
        stream::iter(0..runs)
            .map(|run| store.start(run.to_string(), state.clone()).enqueue())
            .buffer_unordered(256)
            .try_collect::<Vec<_>>()
            .await?;
        stores.push((store, runs));
    }
    let mut tries = Vec::new();
    for _ in 0..TRIES {
        let mut times = [0.0; 2];
        for (time, (store, runs)) in times.iter_mut().zip(&stores) {
            let started = Instant::now();
            let list = store.list().await?;
            *time = started.elapsed().as_secs_f64() * 1e3;
            ensure!(list.len() == *runs, "listed {} of {runs} runs", list.len());
        }
        tries.push(times);
    }
    let [few, many] = column_medians(&tries);
    Ok(Row {
        work: "Listing 10,000 and 100,000 runs".into(),
        measured: format!(
            "{few:.1} ms and {many:.1} ms: {:.1}× for 10× the runs",
            many / few
        ),
        target: "Linear".into(),
        met: many <= TOLERANCE * 10.0 * few,
    })
}
