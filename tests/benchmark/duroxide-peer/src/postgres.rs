//! Starts concurrent runs on Postgres, and waits for them.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use duroxide::Client;
use duroxide_pg::PostgresProvider;
use tokio::task::JoinSet;

use crate::counting;

pub async fn measure(
    url: &str,
    runs: u64,
    steps: u64,
    text: &str,
    concurrency: usize,
) -> Result<()> {
    let store = Arc::new(PostgresProvider::new(url).await?);
    let runtime = counting::start_runtime(store.clone(), concurrency).await;
    let started = Instant::now();
    let mut starts = JoinSet::new();
    for run in 0..runs {
        let (client, text) = (Client::new(store.clone()), text.to_owned());
        starts.spawn(async move { counting::start_run(&client, run, steps, &text).await });
    }
    for result in starts.join_all().await {
        result?;
    }
    counting::wait_for_all(&Client::new(store), runs, steps).await?;
    println!("{}", started.elapsed().as_secs_f64());
    runtime.shutdown(None).await;
    Ok(())
}
