//! What can be asked of the tasks. All that is known of them is in the store, and a worker drives them.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures_util::future::try_join_all;
use pocketflow::{Durable, ErrorKind, RunInfo, Status};
use serde_json::{Value, json};

use crate::failure::{Failure, NOT_WAITING};
use crate::flow::Verdict;
use crate::task::{Report, Task, Update, Version};

const PREVIEW_CHARACTERS: usize = 200;

#[derive(Clone)]
pub struct Desk {
    pub runs: Durable<Task>,
}

/// A task as it stands after some of its steps.
pub struct Present {
    pub steps: u64,
    pub data: String,
    pub report: Report,
}

impl Desk {
    /// Gives the task's id once it is saved. With the same `id` and text again, it is the same task.
    pub async fn submit(&self, id: Option<String>, data: String) -> Result<String, Failure> {
        let id = id.unwrap_or_else(new_id);
        let task = Task {
            data: data.clone(),
            ..Task::default()
        };
        match self.runs.start(&id, task).enqueue().await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let is_same = self.runs.state(&id).await?.data == data;
                let taken = Failure::conflict("another text has that task_id");
                is_same.then_some(id).ok_or(taken)
            }
            started => Ok(started.map(|()| id)?),
        }
    }

    /// Returns once the verdict is saved. Without a `question`, it is for the draft that waits now.
    pub async fn answer(
        &self,
        id: &str,
        question: Option<String>,
        verdict: Verdict,
    ) -> Result<(), Failure> {
        let Status::Paused { questions, .. } = self.runs.status(id).await? else {
            return Err(Failure::conflict(NOT_WAITING));
        };
        let open = &questions[0].id;
        if question.is_some_and(|question| question != *open) {
            let reason = "that draft has been answered already, and another is waiting";
            return Err(Failure::conflict(reason));
        }
        let answer = self.runs.answer(id, open, verdict);
        match verdict {
            // It needs no model, so it does not wait for the worker's slots.
            Verdict::Approved => drop(answer.await?),
            Verdict::Rejected => answer.enqueue().await?,
        }
        Ok(())
    }

    /// Has the model try again at a task that failed or was cancelled.
    pub async fn retry(&self, id: &str, seen: Option<Version>) -> Result<(), Failure> {
        match self.as_seen(id, seen.as_ref()).await?.status {
            Status::Failed { .. } | Status::Cancelled => Ok(self.runs.resume(id).enqueue().await?),
            _ => Err(Failure::conflict(
                "the task has neither failed nor been cancelled",
            )),
        }
    }

    pub async fn cancel(&self, id: &str, seen: Option<Version>) -> Result<(), Failure> {
        loop {
            let run = self.as_seen(id, seen.as_ref()).await?;
            match run.status {
                Status::Finished => return Err(Failure::conflict("the task has been approved")),
                // It may be saving an approval, which must stand. That takes a moment.
                Status::Running if run.node == "Review" => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                _ => match self.runs.cancel(id).if_unchanged(&run).await {
                    // It changed after it was read, so it is judged again.
                    Err(error) if error.kind() == ErrorKind::NotAsked => {}
                    cancelled => return Ok(cancelled?),
                },
            }
        }
    }

    /// Refuses a task that is no longer as it was `seen`. Without a version, any state will do.
    async fn as_seen(&self, id: &str, seen: Option<&Version>) -> Result<RunInfo, Failure> {
        let run = self.runs.info(id).await?;
        let is_same = seen.is_none_or(|seen| *seen == Version::of(&run));
        let stale = || Failure::conflict("the task has changed since you saw it");
        is_same.then_some(run).ok_or_else(stale)
    }

    /// Oldest first.
    pub async fn unfinished(&self) -> Result<Vec<Value>, Failure> {
        let row = async |run: RunInfo| {
            let task = self.runs.state(&run.id).await?;
            let data: String = task.data.chars().take(PREVIEW_CHARACTERS).collect();
            let update = json!(Update::of(run.status, &task));
            Ok(json!({ "task_id": run.id, "status": update["status"], "data": data }))
        };
        let runs = self.runs.find().running().ready().paused().failed().await?;
        try_join_all(runs.into_iter().map(row)).await
    }

    pub async fn present(&self, id: &str) -> Result<Present, Failure> {
        let run = self.runs.info(id).await?;
        // The newest state may already have another draft than the question is about.
        let task = self.runs.state_at(id, run.steps).await?;
        Ok(Present {
            steps: run.steps,
            report: Report {
                version: Version::of(&run),
                update: Update::of(run.status, &task),
            },
            data: task.data,
        })
    }
}

fn new_id() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}
