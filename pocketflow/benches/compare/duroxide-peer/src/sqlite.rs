//! Drains queued three-step runs on `duroxide`, and prints the seconds that it took.
//!
//! Its arguments are a folder, the number of runs, and how many of each dispatcher to start.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use duroxide::providers::sqlite::SqliteProvider;
use duroxide::runtime::registry::ActivityRegistry;
use duroxide::runtime::{ObservabilityConfig, Runtime, RuntimeOptions};
use duroxide::{
    ActivityContext, Client, OrchestrationContext, OrchestrationRegistry, OrchestrationStatus,
};

/// Its default of 100 ms would leave the dispatchers asleep while there is work.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(120);

async fn add(_: ActivityContext, count: String) -> Result<String, String> {
    let count = count.parse::<u64>().map_err(|error| error.to_string())?;
    Ok((count + 1).to_string())
}

async fn three_steps(context: OrchestrationContext, mut count: String) -> Result<String, String> {
    for _ in 0..3 {
        count = context.schedule_activity("add", count).await?;
    }
    Ok(count)
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, runs, concurrency] = &arguments[..] else {
        bail!("usage: duroxide-peer FOLDER RUNS CONCURRENCY");
    };
    let (runs, concurrency): (u64, usize) = (runs.parse()?, concurrency.parse()?);
    let path = Path::new(folder).join("duroxide.db");
    std::fs::File::create_new(&path)?;
    let store = Arc::new(SqliteProvider::new(&format!("sqlite:{}", path.display()), None).await?);
    let client = Client::new(store.clone());
    for run in 0..runs {
        let id = run.to_string();
        client.start_orchestration(id, "three_steps", "0").await?;
    }

    let activities = ActivityRegistry::builder().register("add", add).build();
    let orchestrations = OrchestrationRegistry::builder()
        .register("three_steps", three_steps)
        .build();
    let options = RuntimeOptions {
        dispatcher_min_poll_interval: POLL_INTERVAL,
        orchestration_concurrency: concurrency,
        worker_concurrency: concurrency,
        observability: ObservabilityConfig {
            log_level: "off".into(),
            ..Default::default()
        },
        ..Default::default()
    };
    let started = Instant::now();
    let runtime = Runtime::start_with_options(store, activities, orchestrations, options).await;
    // The last run ends about last, so waiting for it first leaves the store to the dispatchers.
    for run in (0..runs).rev() {
        let status = client
            .wait_for_orchestration(&run.to_string(), PATIENCE)
            .await;
        ensure!(
            matches!(status.context("a run did not end")?, OrchestrationStatus::Completed { output, .. } if output == "3"),
            "duroxide miscounted"
        );
    }
    println!("{}", started.elapsed().as_secs_f64());
    runtime.shutdown(None).await;
    Ok(())
}
