//! The worker, and finding and deleting stored runs. `docs/performance.md` gives the method.

mod deleting;
mod draining;
mod finding;
mod idling;
mod process;
mod sleepers;
mod three_steps;
mod waits;
mod waking;

use anyhow::Result;

pub use self::process::{PROCESS_FLAG, serve};
use self::sleepers::Sleepers;
use crate::report::Row;

/// How many times the smaller cost still counts as the same.
const TOLERANCE: f64 = 1.5;

pub fn measure() -> Result<Vec<Row>> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut rows = draining::measure().await?;
        let million = Sleepers::fill(1_000_000).await?;
        rows.push(idling::measure([&Sleepers::fill(1_000).await?, &million]).await?);
        rows.extend(waking::measure().await?);
        rows.extend(finding::measure([&Sleepers::fill(10_000).await?, &million]).await?);
        rows.push(deleting::measure().await?);
        Ok(rows)
    })
}
