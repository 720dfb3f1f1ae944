//! What observers are told.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::error::Error;
use super::path_text::PathText;
use super::wait::Question;

/// Something that happened in a run. It displays as one line, and serialises as a flat object
/// with `kind`, `path`, `run_id` and the fields of its kind.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) run_id: Option<Arc<str>>,
    pub(crate) path: PathText,
    pub(crate) kind: EventKind,
}

/// What happened.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum EventKind {
    /// A step began.
    Started,
    /// A step ended well, or a failure took an `Err` edge. In a durable run, it has been saved.
    #[non_exhaustive]
    Finished {
        /// The label of the action that it picked, or `Err`.
        action: &'static str,
    },
    /// A try failed, and another follows.
    #[non_exhaustive]
    Retrying {
        /// The try that failed, from 1.
        attempt: u32,
        /// The pause before the next one.
        wait: Duration,
        /// Why it failed.
        message: String,
    },
    /// A batch began, or finished an item. The path is the batch's.
    #[non_exhaustive]
    Progress {
        /// How many items are done, counting failures that are kept.
        done: usize,
        /// How many items there are.
        total: usize,
    },
    /// A node called [`emit`](crate::NodeContext::emit).
    #[non_exhaustive]
    Output {
        /// The try that it came from, so that a reader can drop the text of a failed one.
        attempt: u32,
        /// What was emitted.
        value: Value,
    },
    /// A node called [`spend`](crate::NodeContext::spend).
    #[non_exhaustive]
    Spent {
        /// What was spent, such as `tokens`.
        name: String,
        /// How much this call added.
        amount: u64,
        /// The run's total with it.
        total: u64,
    },
    /// A gate asked a question, which can now be answered.
    #[non_exhaustive]
    Asked {
        /// What it asked.
        question: Question,
    },
    /// Work failed for good, or the run was stopped. Each error is told once.
    #[non_exhaustive]
    Failed {
        /// The error's message.
        message: String,
    },
    /// The run is over, well or not. No event follows.
    Ended,
}

impl Event {
    /// The event that tells of `error`.
    #[doc(hidden)]
    pub fn of_failure(run_id: Option<Arc<str>>, error: &Error) -> Self {
        let message = error.to_string();
        Self {
            run_id,
            path: PathText::of(error.path()),
            kind: EventKind::Failed { message },
        }
    }

    /// The node that it happened in, such as `research/Fetch`.
    pub fn path(&self) -> &str {
        self.path.as_str()
    }

    /// What happened.
    pub fn kind(&self) -> &EventKind {
        &self.kind
    }

    /// The id of a durable run. A plain run has none.
    pub fn run_id(&self) -> Option<&str> {
        self.run_id.as_deref()
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path().is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        match &self.kind {
            EventKind::Started => f.write_str("started"),
            EventKind::Finished { action } => write!(f, "finished with {action:?}"),
            EventKind::Retrying {
                attempt,
                wait,
                message,
            } => {
                write!(f, "try {attempt} failed, retrying in {wait:.1?}: {message}")
            }
            EventKind::Progress { done, total } => write!(f, "{done} of {total} done"),
            EventKind::Output { value, .. } => write!(f, "output {value}"),
            EventKind::Spent {
                name,
                amount,
                total,
            } => write!(f, "spent {amount} {name}, {total} in all"),
            EventKind::Asked { question } => write!(f, "asked {}", question.value),
            EventKind::Failed { message } => f.write_str(message),
            EventKind::Ended => f.write_str("ended"),
        }
    }
}

// Written out, because serde's derive would add much to a cold build.
impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("run_id", &self.run_id())?;
        map.serialize_entry("path", self.path())?;
        match &self.kind {
            EventKind::Started => map.serialize_entry("kind", "started")?,
            EventKind::Finished { action } => {
                map.serialize_entry("kind", "finished")?;
                map.serialize_entry("action", action)?;
            }
            EventKind::Retrying {
                attempt,
                wait,
                message,
            } => {
                map.serialize_entry("kind", "retrying")?;
                map.serialize_entry("attempt", attempt)?;
                map.serialize_entry("wait_seconds", &wait.as_secs_f64())?;
                map.serialize_entry("message", message)?;
            }
            EventKind::Progress { done, total } => {
                map.serialize_entry("kind", "progress")?;
                map.serialize_entry("done", done)?;
                map.serialize_entry("total", total)?;
            }
            EventKind::Output { attempt, value } => {
                map.serialize_entry("kind", "output")?;
                map.serialize_entry("attempt", attempt)?;
                map.serialize_entry("value", value)?;
            }
            EventKind::Spent {
                name,
                amount,
                total,
            } => {
                map.serialize_entry("kind", "spent")?;
                map.serialize_entry("name", name)?;
                map.serialize_entry("amount", amount)?;
                map.serialize_entry("total", total)?;
            }
            EventKind::Asked { question } => {
                map.serialize_entry("kind", "asked")?;
                map.serialize_entry("question", question)?;
            }
            EventKind::Failed { message } => {
                map.serialize_entry("kind", "failed")?;
                map.serialize_entry("message", message)?;
            }
            EventKind::Ended => map.serialize_entry("kind", "ended")?,
        }
        map.end()
    }
}
