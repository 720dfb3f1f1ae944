//! Saves what is asked of the runs, and keeps the board in step with them. A worker drives them.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::Arc;

use pocketflow::{Durable, ErrorKind, Event, EventKind, Status};
use pocketflow_examples::terminal;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::sync::broadcast::Receiver;

use crate::board::{Board, Row};
use crate::failure::Failure;
use crate::review::Verdict;
use crate::task::{Task, Update};

/// A task that waits for its turn at the model holds a slot, and must not keep an approval out.
const SLOTS: usize = 100_000;

#[derive(Clone)]
pub struct Desk {
    runs: Durable<Task>,
    board: Arc<Board>,
    /// Held from reading or changing a task in the store until the board shows that, so that no
    /// older news can overtake it.
    posting: Arc<Mutex<()>>,
}

impl Desk {
    /// Puts the unfinished tasks on the board.
    pub async fn open(runs: Durable<Task>) -> Result<Self, pocketflow::Error> {
        let desk = Self {
            runs,
            board: Arc::default(),
            posting: Arc::default(),
        };
        for run in desk.runs.find().running().ready().paused().failed().await? {
            let task = desk.runs.state(&run.id).await?;
            let current = Update::of(run.status, &task);
            if matches!(current, Update::Pending) {
                tokio::spawn(desk.clone().follow(run.id.clone()));
            }
            desk.board.add(&run.id, &task.data, current);
        }
        Ok(desk)
    }

    /// Drives every task that can go on, those that a crash cut short too. It does not end.
    pub async fn work(self, trace: bool) -> Result<(), pocketflow::Error> {
        let relay = move |event: &Event| relay(&self.board, event, trace);
        self.runs.worker().slots(SLOTS).observe(relay).run().await
    }

    /// Gives the task's id once it is saved. With the same `id` and text again, it is the same task.
    pub async fn submit(self, id: Option<String>, data: String) -> Result<String, Failure> {
        to_the_end(async move {
            let id = id.unwrap_or_else(new_id);
            let task = Task {
                data: data.clone(),
                ..Task::default()
            };
            let _posting = self.posting.lock().await;
            match self.runs.state(&id).await {
                Ok(known) if known.data == data => return Ok(id),
                Ok(_) => return Err(Failure::IdTaken),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error.into()),
            }
            self.hand_over(
                &id,
                &data,
                Update::Pending,
                self.runs.start(&id, task).enqueue(),
            )
            .await?;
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
        to_the_end(async move {
            let _posting = self.posting.lock().await;
            let Some(open) = self.board.question(&id) else {
                self.runs.status(&id).await?;
                return Err(Failure::NotWaiting);
            };
            if question.is_some_and(|question| question != open) {
                return Err(Failure::StaleQuestion);
            }
            let save = self.runs.answer(&id, open, verdict).enqueue();
            self.hand_over(&id, "", Update::ProcessingFeedback, save)
                .await
        })
        .await
    }

    /// Has the model try again at a task that failed or was cancelled.
    pub async fn retry(self, id: String) -> Result<(), Failure> {
        to_the_end(async move {
            let _posting = self.posting.lock().await;
            if !matches!(
                self.runs.status(&id).await?,
                Status::Failed { .. } | Status::Cancelled
            ) {
                return Err(Failure::NotStopped);
            }
            let data = self.data(&id).await?;
            self.hand_over(&id, &data, Update::Pending, self.runs.resume(&id).enqueue())
                .await
        })
        .await
    }

    pub async fn cancel(self, id: String) -> Result<(), Failure> {
        to_the_end(async move {
            let _posting = self.posting.lock().await;
            self.runs
                .cancel(&id)
                .await
                .map_err(|error| match error.kind() {
                    ErrorKind::NotAsked => Failure::Approved,
                    _ => error.into(),
                })?;
            self.board.publish(&id, Update::Cancelled);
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

    /// Where a task stands, and its later updates unless it has stopped.
    pub async fn watch(&self, id: &str) -> Result<(Update, Option<Receiver<Update>>), Failure> {
        match self.board.subscribe(id) {
            Some((current, _)) if current.is_last() => Ok((current, None)),
            Some((current, later)) => Ok((current, Some(later))),
            None => Ok((self.stored(id).await?, None)),
        }
    }

    /// Gives a task to the worker with `save`. The board is told first, since the worker may be quicker than the reply.
    async fn hand_over(
        &self,
        id: &str,
        data: &str,
        update: Update,
        save: impl Future<Output = Result<(), pocketflow::Error>>,
    ) -> Result<(), Failure> {
        self.board.publish(id, update.clone());
        self.board.add(id, data, update);
        if let Err(error) = save.await {
            let before = self.stored(id).await;
            self.board.publish(id, before.unwrap_or(Update::Cancelled));
            return Err(error.into());
        }
        tokio::spawn(self.clone().follow(id.to_owned()));
        Ok(())
    }

    /// Tells the board when a task next waits or ends.
    async fn follow(self, id: String) {
        if let Err(error) = self.runs.wait(&id).await
            && error.kind() != ErrorKind::Cancelled
        {
            terminal::note(&format!("task {id} failed: {error}"));
        }
        let _posting = self.posting.lock().await;
        match self.stored(&id).await {
            // It has been handed over again, and has another follower.
            Ok(Update::Pending) => {}
            Ok(update) => self.board.publish(&id, update),
            Err(error) => terminal::note(&format!("task {id} cannot be read: {error}")),
        }
    }

    async fn stored(&self, id: &str) -> Result<Update, pocketflow::Error> {
        let status = self.runs.status(id).await?;
        Ok(Update::of(status, &self.runs.state(id).await?))
    }
}

fn relay(board: &Board, event: &Event, trace: bool) {
    let id = event.run_id().unwrap_or_default();
    if trace {
        let line = terminal::plain(&event.to_string());
        let _ = writeln!(io::stderr(), "{id} {line}");
    }
    let update = match event.kind() {
        EventKind::Output { value, .. } => Update::deserialize(value).ok(),
        EventKind::Retrying { .. } => Some(Update::blank_draft()),
        _ => None,
    };
    if let Some(update) = update {
        board.publish(id, update);
    }
}

/// A handler is dropped when its client hangs up, which would leave the board behind the store.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let result = tokio::spawn(work).await;
    result.map_err(|panic| Failure::Internal(panic.to_string()))?
}

fn new_id() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}
