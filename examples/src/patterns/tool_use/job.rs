//! The state of the flow.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::tools::{Call, Repeats};

/// One task, and the tries at it.
#[derive(Default)]
pub struct Job {
    /// What is to be done.
    pub task: String,
    /// The result. If the run was stopped, this may be output that is not yet verified.
    pub result: Option<String>,
    /// The calls that came to nothing, each with the reason.
    pub failures: Vec<String>,
    pub(super) corrections: u32,
    pub(super) repeats: Repeats,
}

/// A call that is of no use, and why.
#[derive(Serialize)]
pub struct Setback {
    pub call: Call,
    pub problem: String,
}

impl Job {
    /// A job that has not begun.
    pub fn new(task: impl Into<String>) -> Self {
        Self {
            task: task.into(),
            ..Self::default()
        }
    }
}

/// The task and its failures, as the model sees them.
impl Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Task: {}", self.task)?;
        self.failures
            .iter()
            .try_for_each(|failure| write!(formatter, "\nThis failed: {failure}"))
    }
}
