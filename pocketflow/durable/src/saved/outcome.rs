//! What a durable run reports.

use std::time::SystemTime;

use pocketflow_core::base::Question;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::gate::Waits;
use super::seconds::unix_seconds;

/// Where a durable run came to rest.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome<S, A = ()> {
    /// The flow ended.
    #[non_exhaustive]
    Finished {
        /// The final state.
        state: S,
        /// The action that the flow ended with.
        action: A,
    },
    /// Nothing more can run until a question is answered, a signal is sent or a time is due.
    #[non_exhaustive]
    Paused {
        /// The state after the last finished step.
        state: S,
        /// The open questions, which may be answered in any order.
        questions: Vec<Question>,
        /// The earliest end of a sleep or of a deadline.
        wake_at: Option<SystemTime>,
        /// The names of the signals that it waits for.
        signals: Vec<String>,
    },
}

/// The condition of a stored run. It serialises as an object with `kind` and the fields of that
/// kind, in which a time is the seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A task, in this process or another, is driving it.
    Running,
    /// It is unfinished and has no driver: it was enqueued or forked, its driver died, or what it
    /// waited for has come.
    Ready,
    /// It waits for answers, signals or a time.
    #[non_exhaustive]
    Paused {
        /// The open questions.
        questions: Vec<Question>,
        /// The earliest end of a sleep or of a deadline.
        wake_at: Option<SystemTime>,
        /// The names of the signals that it waits for.
        signals: Vec<String>,
    },
    /// The flow ended.
    Finished,
    /// An error or a limit stopped it. It can be resumed.
    #[non_exhaustive]
    Failed {
        /// The error's message.
        message: String,
    },
    /// It was cancelled. It can be resumed.
    Cancelled,
}

impl Waits {
    pub fn into_outcome<S, A>(self, state: S) -> Outcome<S, A> {
        Outcome::Paused {
            state,
            questions: self.questions,
            wake_at: self.wake_at,
            signals: self.signals,
        }
    }

    pub fn into_status(self) -> Status {
        Status::Paused {
            questions: self.questions,
            wake_at: self.wake_at,
            signals: self.signals,
        }
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match self {
            Self::Running => map.serialize_entry("kind", "running")?,
            Self::Ready => map.serialize_entry("kind", "ready")?,
            Self::Paused {
                questions,
                wake_at,
                signals,
            } => {
                map.serialize_entry("kind", "paused")?;
                map.serialize_entry("questions", questions)?;
                map.serialize_entry("wake_at", &wake_at.map(unix_seconds))?;
                map.serialize_entry("signals", signals)?;
            }
            Self::Finished => map.serialize_entry("kind", "finished")?,
            Self::Failed { message } => {
                map.serialize_entry("kind", "failed")?;
                map.serialize_entry("message", message)?;
            }
            Self::Cancelled => map.serialize_entry("kind", "cancelled")?,
        }
        map.end()
    }
}
