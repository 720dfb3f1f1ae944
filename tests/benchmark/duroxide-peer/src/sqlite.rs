//! Drains queued three-step runs from SQLite.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use duroxide::Client;
use duroxide::providers::sqlite::SqliteProvider;

use crate::counting;

pub async fn measure(folder: &str, runs: u64, concurrency: usize) -> Result<()> {
    let path = Path::new(folder).join("duroxide.db");
    std::fs::File::create_new(&path)?;
    let store = Arc::new(SqliteProvider::new(&format!("sqlite:{}", path.display()), None).await?);
    let client = Client::new(store.clone());
    for run in 0..runs {
        counting::start_run(&client, run, 3, "").await?;
    }

    let started = Instant::now();
    let runtime = counting::start_runtime(store, concurrency).await;
    counting::wait_for_all(&client, runs, 3).await?;
    println!("{}", started.elapsed().as_secs_f64());
    runtime.shutdown(None).await;
    Ok(())
}
