//! A worker of a trial. Each opens the store for itself, as a process would.

use pocketflow::{Durable, Error};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::flows::Diary;
use crate::audit::{Breach, Rule};
use crate::drive::PATIENCE;

pub struct Worker {
    pub runs: Durable<Diary>,
    task: JoinHandle<Result<(), Error>>,
    shutdown: Option<oneshot::Sender<()>>,
}

impl Worker {
    pub fn start(runs: Durable<Diary>) -> Self {
        let (shutdown, asked) = oneshot::channel();
        Self {
            task: tokio::spawn(runs.worker().run_until(asked)),
            runs,
            shutdown: Some(shutdown),
        }
    }

    /// Drops it wherever it is.
    pub fn kill(self) -> impl Future<Output = Result<(), Breach>> {
        self.task.abort();
        async move {
            let end = self.task.await;
            let was_working = end.as_ref().is_err_and(|end| end.is_cancelled());
            Rule::NothingPanics.require(was_working, || format!("a worker had ended: {end:?}"))
        }
    }

    pub async fn begin_shutdown(&mut self) {
        self.shutdown = None;
        tokio::task::yield_now().await;
    }

    pub async fn end_shutdown(self) -> Result<(), Breach> {
        let end = tokio::time::timeout(PATIENCE, self.task).await;
        let is_clean = matches!(end, Ok(Ok(Ok(()))));
        Rule::RunMakesProgress.require(is_clean, || format!("a shutdown gave {end:?}"))
    }
}
