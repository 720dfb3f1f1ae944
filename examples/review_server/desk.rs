//! Starts, answers and recovers the runs, and keeps the board in step with them.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::Arc;

use pocketflow::{Durable, Event, EventKind, Outcome, Question, Status};
use pocketflow_examples::terminal;
use serde::Deserialize;
use tokio::sync::broadcast::Receiver;

use crate::board::{Board, Row};
use crate::failure::Failure;
use crate::review::Verdict;
use crate::task::{Task, Update};

#[derive(Clone)]
pub struct Desk {
    runs: Durable<Task>,
    board: Arc<Board>,
    trace: bool,
}

impl Desk {
    /// Takes up the stored tasks. Those that were cut short go on in the background.
    pub async fn recover(runs: Durable<Task>, trace: bool) -> Result<Self, pocketflow::Error> {
        let board = Arc::default();
        let desk = Self { runs, board, trace };
        let mut interrupted = Vec::new();
        for (id, status) in desk.runs.list().await? {
            let current = match status {
                Status::Paused { questions, .. } => waiting(&questions),
                Status::Ready => {
                    interrupted.push(id.clone());
                    Update::Pending
                }
                _ => continue,
            };
            let task = desk.runs.state(&id).await?;
            desk.board.add(&id, &task.data, current);
        }
        for id in interrupted {
            tokio::spawn(desk.clone().drive(id));
        }
        Ok(desk)
    }

    /// Gives the new task's id once it is saved.
    pub async fn submit(self, data: String) -> Result<String, Failure> {
        to_the_end(async move {
            let id = new_id();
            let task = Task {
                data: data.clone(),
                ..Task::default()
            };
            self.runs.start(&id, task).enqueue().await?;
            self.board.add(&id, &data, Update::Pending);
            tokio::spawn(self.drive(id.clone()));
            Ok(id)
        })
        .await
    }

    /// Returns once the verdict is saved. Without a `question`, it is for the draft that waits now.
    pub async fn answer(
        self,
        id: String,
        question: Option<String>,
        verdict: Verdict,
    ) -> Result<(), Failure> {
        let Some(open) = self.board.question(&id) else {
            self.runs.status(&id).await?;
            return Err(Failure::NotWaiting);
        };
        if question.is_some_and(|question| question != open) {
            return Err(Failure::StaleQuestion);
        }
        to_the_end(async move {
            // Of several answers that get this far, the store takes one.
            self.runs.answer(&id, open, verdict).enqueue().await?;
            self.board.publish(&id, Update::ProcessingFeedback);
            tokio::spawn(self.drive(id));
            Ok(())
        })
        .await
    }

    pub fn unfinished(&self) -> Vec<Row> {
        self.board.rows()
    }

    /// The text that was submitted.
    pub async fn data(&self, id: &str) -> Result<String, Failure> {
        Ok(self.runs.state(id).await?.data)
    }

    /// Where a task stands, and its later updates unless it is over.
    pub async fn watch(&self, id: &str) -> Result<(Update, Option<Receiver<Update>>), Failure> {
        if let Some((current, later)) = self.board.subscribe(id) {
            return Ok((current, Some(later)));
        }
        let last = match self.runs.status(id).await? {
            Status::Finished => Update::Completed {
                final_result: self.runs.state(id).await?.draft,
            },
            Status::Failed { message, .. } => Update::Failed { error: message },
            // It stopped, and the store could not record why.
            _ => Update::Failed {
                error: "the task was interrupted; it goes on when the server restarts".into(),
            },
        };
        Ok((last, None))
    }

    /// Runs a task until it waits or ends.
    async fn drive(self, id: String) {
        let (desk, task_id) = (self.clone(), id.clone());
        let run = self.runs.resume(&id);
        let run = run.observe(move |event| desk.relay(&task_id, event));
        let failed = |error: String| {
            terminal::note(&format!("task {id} failed: {error}"));
            Update::Failed { error }
        };
        // Spawned, so that readers hear of a panic too.
        let update = match tokio::spawn(run).await {
            Ok(Ok(Outcome::Paused { questions, .. })) => waiting(&questions),
            Ok(Ok(Outcome::Finished { state, .. })) => Update::Completed {
                final_result: state.draft,
            },
            Ok(Err(error)) => failed(error.to_string()),
            Err(panic) => failed(panic.to_string()),
        };
        self.board.publish(&id, update);
    }

    fn relay(&self, id: &str, event: &Event) {
        if self.trace {
            let line = terminal::plain(&event.to_string());
            let _ = writeln!(io::stderr(), "{id} {line}");
        }
        let update = match event.kind() {
            EventKind::Output { value, .. } => Update::deserialize(value).ok(),
            EventKind::Retrying { .. } => Some(Update::blank_draft()),
            _ => None,
        };
        if let Some(update) = update {
            self.board.publish(id, update);
        }
    }
}

/// A handler is dropped when its client hangs up. Between a save and the start of its run, that
/// would strand the task until the next restart.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let result = tokio::spawn(work).await;
    result.map_err(|panic| Failure::Internal(panic.to_string()))?
}

/// The flow has one gate, so a paused run has one question.
fn waiting(questions: &[Question]) -> Update {
    let question = &questions[0];
    Update::WaitingForReview {
        output_to_review: question.value.as_str().unwrap_or_default().to_owned(),
        question_id: question.id.clone(),
    }
}

fn new_id() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}
