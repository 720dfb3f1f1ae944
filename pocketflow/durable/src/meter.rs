//! Counting and timing stored runs through the `metrics` crate. `docs/production.md` lists the names.
//!
//! Labels hold no id, group or index, so the number of series is bounded by the flows' graphs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use metrics::{Label, counter, histogram};
use pocketflow_core::base::{Ending, Error, ErrorKind, NodePath, lock};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Hooks, Note, Spending};
use tokio::time::Instant;

use crate::saved::Outcome;

pub(crate) fn note_time_in_queue(flow: &Arc<str>, time: Duration) {
    histogram!("pocketflow_queue_seconds", "flow" => Arc::clone(flow)).record(time);
}

/// Notes that a driver has let go of a run, which it took at the time `began`.
pub(crate) fn note_run<S, A>(
    flow: &Arc<str>,
    began: Instant,
    result: Result<&Outcome<S, A>, &Error>,
) {
    let ending = match result.map_err(Error::kind) {
        Ok(Outcome::Finished { .. }) => Ending::Finished,
        Ok(Outcome::Paused { .. }) | Err(ErrorKind::BadAnswer) => Ending::Paused,
        Err(ErrorKind::Cancelled) => Ending::Cancelled,
        Err(_) => Ending::Failed,
    };
    let flow = Label::new("flow", Arc::clone(flow));
    counter!(
        "pocketflow_runs_total",
        vec![flow.clone(), Label::new("ending", ending.name())]
    )
    .increment(1);
    histogram!("pocketflow_run_seconds", vec![flow]).record(began.elapsed());
}

/// Meters the steps, tries and spending of one run.
pub(crate) struct Meter {
    flow: Arc<str>,
    /// When each step began, and each try, by path.
    steps: Mutex<HashMap<String, Instant>>,
    tries: Mutex<HashMap<String, Instant>>,
}

impl Meter {
    pub(crate) fn new(flow: &Arc<str>) -> Self {
        Self {
            flow: Arc::clone(flow),
            steps: Mutex::default(),
            tries: Mutex::default(),
        }
    }

    fn labels(&self, path: &str) -> Vec<Label> {
        let flow = Label::new("flow", Arc::clone(&self.flow));
        let node = NodePath::from_stored(path).without_items();
        vec![flow, Label::new("path", node.to_string())]
    }

    fn labels_with(&self, path: &str, name: &'static str, value: &str) -> Vec<Label> {
        let mut labels = self.labels(path);
        labels.push(Label::new(name, value.to_owned()));
        labels
    }

    /// A node whose work is items or a sub-flow makes no try of its own.
    fn begin_try(&self, path: &str) {
        let mut tries = lock(&self.tries);
        for (end, _) in path.match_indices(['/', '[']) {
            tries.remove(&path[..end]);
        }
        tries.insert(path.to_owned(), Instant::now());
    }

    fn end_try(&self, path: &str, result: &str) {
        if let Some(began) = lock(&self.tries).remove(path) {
            counter!(
                "pocketflow_tries_total",
                self.labels_with(path, "result", result)
            )
            .increment(1);
            histogram!("pocketflow_try_seconds", self.labels(path)).record(began.elapsed());
        }
    }

    fn end_step(&self, path: &str, action: &str) {
        counter!(
            "pocketflow_steps_total",
            self.labels_with(path, "action", action)
        )
        .increment(1);
        if let Some(began) = lock(&self.steps).remove(path) {
            histogram!("pocketflow_step_seconds", self.labels(path)).record(began.elapsed());
        }
    }
}

impl Hooks for Meter {
    fn note(&self, note: &Note<'_>, at: &Scope<'_>) {
        let path = at.place.path();
        let path = path.as_str();
        match note {
            Note::StepBegan => {
                lock(&self.steps).insert(path.to_owned(), Instant::now());
                self.begin_try(path);
            }
            Note::ItemBegan | Note::TryBegan(_) => self.begin_try(path),
            Note::Skipped | Note::Recalled | Note::WaitBegan(_) => {
                _ = lock(&self.tries).remove(path)
            }
            Note::Failed(_) => self.end_try(path, "failed"),
            Note::Interrupted => self.end_try(path, "interrupted"),
            Note::LeavesBySignal { label, .. } => {
                self.end_try(path, "interrupted");
                self.end_step(path, label);
            }
            Note::WorkDone | Note::Ended(None) => self.end_try(path, "ok"),
            Note::Ended(Some(action)) => {
                self.end_try(path, "ok");
                self.end_step(path, action);
            }
            _ => {}
        }
    }

    fn note_spending(&self, spending: &Spending<'_>) {
        let labels = self.labels_with(spending.path, "name", spending.name);
        counter!("pocketflow_spent_total", labels).increment(spending.amount);
    }
}
