//! Runs durable loops on the peers that have a local store, and prints each one's name and seconds.
//!
//! Its arguments are a folder, the number of concurrent runs, the steps of each, and the state's text.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use adk_graph::{END, ExecutionConfig, NodeOutput, START, SqliteCheckpointer, State, StateGraph};
use anyhow::{Result, bail, ensure};
use cano::RedbCheckpointStore;
use cano::prelude::*;
use serde_json::json;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use tokio::task::JoinSet;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, runs, steps, text] = &arguments[..] else {
        bail!("usage: durable-peers FOLDER RUNS STEPS TEXT");
    };
    let (folder, runs, steps) = (Path::new(folder), runs.parse()?, steps.parse()?);
    let time = on_adk_graph(folder, runs, steps, text).await?;
    println!("adk-graph {}", time.as_secs_f64());
    let time = on_cano(folder, runs, steps).await?;
    println!("cano {}", time.as_secs_f64());
    Ok(())
}

async fn on_adk_graph(folder: &Path, runs: u64, steps: u64, text: &str) -> Result<Duration> {
    let options = SqliteConnectOptions::new()
        .filename(folder.join("adk.db"))
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    // SQLite has one writer, and further connections would sleep while they wait for its lock.
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false)
        .connect_with(options)
        .await?;
    let count = |state: &State| state["count"].as_u64().unwrap_or_default();
    let route = move |state: &State| if count(state) < steps { "again" } else { END }.to_owned();
    let graph = StateGraph::with_channels(&["count", "text"])
        .add_node_fn("tick", move |context| async move {
            Ok(NodeOutput::new().with_update("count", json!(count(&context.state) + 1)))
        })
        .add_edge(START, "tick")
        .add_conditional_edges("tick", route, [("again", "tick"), (END, END)])
        .compile()?
        .with_checkpointer(SqliteCheckpointer::from_pool(pool.clone()).await?);
    let graph = Arc::new(graph);

    let started = Instant::now();
    let mut tasks = JoinSet::new();
    for run in 0..runs {
        let graph = Arc::clone(&graph);
        let state = State::from([("count".into(), json!(0)), ("text".into(), json!(text))]);
        let config = ExecutionConfig::new(&run.to_string()).with_recursion_limit(usize::MAX);
        tasks.spawn(async move { graph.invoke(state, config).await });
    }
    for state in tasks.join_all().await {
        ensure!(count(&state?) == steps, "adk-graph miscounted");
    }
    let time = started.elapsed();

    let saved: u64 = sqlx::query_scalar("SELECT count(*) FROM graph_checkpoints")
        .fetch_one(&pool)
        .await?;
    ensure!(saved >= runs * steps, "adk-graph saved only {saved} steps");
    Ok(time)
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Stage {
    Tick,
    Done,
}

struct Tick {
    count: Arc<AtomicU64>,
    steps: u64,
}

#[task(state = Stage)]
impl Tick {
    fn config(&self) -> TaskConfig {
        TaskConfig::minimal()
    }

    async fn run_bare(&self) -> Result<TaskResult<Stage>, CanoError> {
        let is_done = self.count.fetch_add(1, Ordering::Relaxed) + 1 == self.steps;
        Ok(TaskResult::Single(if is_done {
            Stage::Done
        } else {
            Stage::Tick
        }))
    }
}

/// `cano` saves a run's position but not its state, so it has less to write.
async fn on_cano(folder: &Path, runs: u64, steps: u64) -> Result<Duration> {
    let store = Arc::new(RedbCheckpointStore::new(folder.join("cano.redb"))?);
    let started = Instant::now();
    let mut tasks = JoinSet::new();
    for run in 0..runs {
        let count = Arc::new(AtomicU64::new(0));
        let tick = Tick {
            count: Arc::clone(&count),
            steps,
        };
        let workflow = Workflow::bare()
            .register(Stage::Tick, tick)
            .add_exit_state(Stage::Done)
            .with_checkpoint_store(store.clone())
            .with_workflow_id(run.to_string());
        tasks.spawn(async move {
            let end = workflow
                .orchestrate(Stage::Tick, CancellationToken::disabled())
                .await;
            end.map(|_| count.load(Ordering::Relaxed))
        });
    }
    for count in tasks.join_all().await {
        ensure!(count? == steps, "cano miscounted");
    }
    Ok(started.elapsed())
}
