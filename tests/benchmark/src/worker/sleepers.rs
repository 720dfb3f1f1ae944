//! Stores that are full of sleeping runs.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::Store;
use tempfile::TempDir;

use super::waits::{self, Wait};
use crate::folders;

/// How many finished runs are spread evenly among the sleeping ones.
pub const FINISHED: usize = 100;
/// The tag of the sleeping runs.
pub const COMMON: (&str, &str) = ("tenant", "large");
/// The tag of the finished runs.
pub const RARE: (&str, &str) = ("tenant", "small");
pub const SLEEP: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Sleepers(TempDir);

impl Sleepers {
    /// The ids of the sleeping runs are their numbers. The store is closed afterwards.
    pub async fn fill(count: usize) -> Result<Self> {
        let sleepers = Self(folders::in_memory()?);
        let runs = waits::on(Store::open(sleepers.path())?);
        let starts = (0..count).flat_map(|run| {
            let now = SystemTime::now();
            let finished = run.is_multiple_of(count / FINISHED);
            let finished = finished.then(|| (format!("finished-{run}"), Wait::Over(now), RARE));
            let sleeping = (run.to_string(), Wait::Until(now + SLEEP), COMMON);
            finished.into_iter().chain([sleeping])
        });
        stream::iter(starts)
            .map(|(id, wait, (key, value))| runs.start(id, wait).tag(key, value))
            .buffer_unordered(1024)
            .try_for_each(|_| async { Ok(()) })
            .await?;
        let paused = runs.find().paused().count().await?;
        ensure!(paused == count, "{paused} of {count} runs sleep");
        Ok(sleepers)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("runs.db")
    }
}
