//! An orchestration whose activities each add to a count.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duroxide::providers::Provider;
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

/// The input is the number of steps, then a space and any text.
async fn count_to(context: OrchestrationContext, input: String) -> Result<String, String> {
    let (steps, _text) = input.split_once(' ').ok_or("the input has no space")?;
    let mut count = "0".to_owned();
    while count != steps {
        count = context.schedule_activity("add", count).await?;
    }
    Ok(count)
}

pub async fn start_runtime(store: Arc<dyn Provider>, concurrency: usize) -> Arc<Runtime> {
    let activities = ActivityRegistry::builder().register("add", add).build();
    let orchestrations = OrchestrationRegistry::builder()
        .register("count_to", count_to)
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
    Runtime::start_with_options(store, activities, orchestrations, options).await
}

pub async fn start_run(client: &Client, run: u64, steps: u64, text: &str) -> Result<()> {
    let (id, input) = (run.to_string(), format!("{steps} {text}"));
    Ok(client.start_orchestration(id, "count_to", input).await?)
}

pub async fn wait_for_all(client: &Client, runs: u64, steps: u64) -> Result<()> {
    // The last run ends about last, so waiting for it first leaves the store to the dispatchers.
    for run in (0..runs).rev() {
        let status = client
            .wait_for_orchestration(&run.to_string(), PATIENCE)
            .await;
        ensure!(
            matches!(status.context("a run did not end")?, OrchestrationStatus::Completed { output, .. } if output == steps.to_string()),
            "duroxide miscounted"
        );
    }
    Ok(())
}
