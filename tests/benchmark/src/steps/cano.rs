//! The loop in `cano`, with no retries. The tasks hold the count, which saves a resource lookup.

use cano::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Step {
    Add,
    Check,
    Done,
}

struct Add(Arc<AtomicU64>);

#[task]
impl Task<Step> for Add {
    fn config(&self) -> TaskConfig {
        TaskConfig::minimal()
    }

    async fn run(&self, _: &Resources) -> Result<TaskResult<Step>, CanoError> {
        self.0.store(self.0.load(Relaxed) + 1, Relaxed);
        Ok(TaskResult::Single(Step::Check))
    }
}

struct Check(Arc<AtomicU64>, u64);

#[task]
impl Task<Step> for Check {
    fn config(&self) -> TaskConfig {
        TaskConfig::minimal()
    }

    async fn run(&self, _: &Resources) -> Result<TaskResult<Step>, CanoError> {
        Ok(TaskResult::Single(if self.0.load(Relaxed) < self.1 {
            Step::Add
        } else {
            Step::Done
        }))
    }
}

pub async fn run(rounds: u64) -> anyhow::Result<u64> {
    let count = Arc::new(AtomicU64::new(0));
    Workflow::bare()
        .register(Step::Add, Add(count.clone()))
        .register(Step::Check, Check(count.clone(), rounds))
        .add_exit_state(Step::Done)
        .orchestrate(Step::Add, CancellationToken::disabled())
        .await?;
    Ok(count.load(Relaxed))
}
