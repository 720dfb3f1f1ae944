//! Saved steps: one run against bare commits, and many runs against the peers.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pocketflow::Store;
use tokio_postgres::{Client, NoTls};

use super::peers;
use super::server::Server;
use crate::counter::{self, Counter, step_rate};
use crate::report::Row;
use crate::sample::column_medians;

const ROUNDS: usize = 5;
const STEPS_ALONE: u64 = 1_000;
const RUNS: u64 = 256;
const STEPS_EACH: u64 = 20;

pub async fn measure(server: &Server) -> Result<Vec<Row>> {
    let [bare, alone, alone_rewriting, together, together_rewriting] = our_rates(server).await?;
    let peers = peers::best_rates(server, RUNS, STEPS_EACH)?;
    let best_peer = peers.iter().map(|(_, rate)| *rate).reduce(f64::max);
    let peers: Vec<_> = peers
        .iter()
        .map(|(name, rate)| format!("{name} {rate:.0}"))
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
    Ok(vec![
        against(
            "Steps of 256 runs on Postgres, against the best peer",
            [together, together_rewriting],
            best_peer.context("no peer ran")?,
            &peers.join(", "),
            5.0,
        ),
        against(
            "Steps of 256 runs on Postgres, against bare commits",
            [together, together_rewriting],
            bare,
            &format!("Postgres {bare:.0} commits/s"),
            8.0,
        ),
        against(
            "Steps of one run on Postgres, against bare commits",
            [alone, alone_rewriting],
            bare,
            &format!("Postgres {bare:.0} commits/s"),
            0.6,
        ),
    ])
}

async fn our_rates(server: &Server) -> Result<[f64; 5]> {
    let url = server.fresh_database()?;
    let (db, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    db.batch_execute("CREATE TABLE bare (step bigserial PRIMARY KEY, state bytea NOT NULL)")
        .await?;
    let (db, store) = (Arc::new(db), counter::on(Store::connect(&url).await?));
    let mut rounds = Vec::new();
    // The first round opens the connections, and is not counted.
    for round in 0..=ROUNDS {
        let rate =
            |runs, steps, rewrites| step_rate(&store, round, runs, Counter::new(steps, rewrites));
        rounds.push([
            // As a task, it can share a thread with its connection.
            tokio::spawn(commit_rate(Arc::clone(&db))).await??,
            rate(1, STEPS_ALONE, false).await?,
            rate(1, STEPS_ALONE, true).await?,
            rate(RUNS, STEPS_EACH, false).await?,
            rate(RUNS, STEPS_EACH, true).await?,
        ]);
    }
    Ok(column_medians(&rounds[1..]))
}

async fn commit_rate(db: Arc<Client>) -> Result<f64> {
    let state = serde_json::to_vec(&Counter::new(STEPS_ALONE, false))?;
    let insert = db.prepare("INSERT INTO bare (state) VALUES ($1)").await?;
    let started = Instant::now();
    for _ in 0..STEPS_ALONE {
        let inserted = db.execute(&insert, &[&state]).await?;
        ensure!(inserted == 1, "Postgres inserted nothing");
    }
    Ok(STEPS_ALONE as f64 / started.elapsed().as_secs_f64())
}
