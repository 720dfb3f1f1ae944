//! What observers are told.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::error::Error;
use super::path_text::PathText;
use super::wait::Question;

/// Something that happened in a run. It displays as one line, and serialises as a flat object
/// with `kind`, `path`, `run_id`, `time`, the fields of its kind, and whichever of `flow`,
/// `took_seconds`, `ending` and `cursor` it has.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) run_id: Option<Arc<str>>,
    pub(crate) path: PathText,
    pub(crate) kind: EventKind,
    pub(crate) flow: Option<Arc<str>>,
    pub(crate) time: SystemTime,
    pub(crate) took: Option<Duration>,
    pub(crate) ending: Option<Ending>,
    pub(crate) cursor: Option<Box<str>>,
}

/// How a run stands once it has [`Ended`](EventKind::Ended).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The flow ended well.
    Finished,
    /// A durable run waits, or is left for a later driver.
    Paused,
    /// An error or a limit stopped it.
    Failed,
    /// It was cancelled.
    Cancelled,
}

impl Ending {
    /// What it is called in an event's JSON.
    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Paused => "paused",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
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
        /// The try that it came from.
        attempt: u32,
        /// What was emitted.
        value: Value,
    },
    /// What this path has emitted since its last `Finished` no longer counts, because that work
    /// has failed, was dropped, or died with its process. A node's `Finished` covers its items too.
    Discarded,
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
    /// The run is over, well or not, or has paused. [`Event::ending`] says which.
    Ended,
}

impl Event {
    #[inline]
    pub(crate) fn new(flow: Option<Arc<str>>, run_id: Option<Arc<str>>, kind: EventKind) -> Self {
        Self {
            run_id,
            path: PathText::default(),
            kind,
            flow,
            time: SystemTime::now(),
            took: None,
            ending: None,
            cursor: None,
        }
    }

    /// The event that tells of `error`.
    #[doc(hidden)]
    pub fn of_failure(flow: Option<Arc<str>>, run_id: Option<Arc<str>>, error: &Error) -> Self {
        let message = error.to_string();
        let mut event = Self::new(flow, run_id, EventKind::Failed { message });
        event.path = PathText::of(error.path());
        event
    }

    /// An event that a store has kept as `fields`, which are named as in its JSON. `label` makes
    /// the text of an action last.
    #[doc(hidden)]
    pub fn from_stored(
        (flow, run_id): (Arc<str>, Arc<str>),
        mut fields: Value,
        time: SystemTime,
        cursor: String,
        label: fn(&str) -> &'static str,
    ) -> Option<Self> {
        let value = fields.get_mut("value").map(Value::take);
        let text = |name: &str| fields[name].as_str();
        let seconds = |name: &str| Duration::try_from_secs_f64(fields[name].as_f64()?).ok();
        let attempt = || u32::try_from(fields["attempt"].as_u64()?).ok();
        let path = text("path")?;
        let kind = match text("kind")? {
            "finished" => EventKind::Finished {
                action: label(text("action")?),
            },
            "retrying" => EventKind::Retrying {
                attempt: attempt()?,
                wait: seconds("wait_seconds").unwrap_or(Duration::MAX),
                message: text("message")?.to_owned(),
            },
            "output" => EventKind::Output {
                attempt: attempt()?,
                value: value?,
            },
            "discarded" => EventKind::Discarded,
            "asked" => EventKind::Asked {
                question: Question::new(text("id")?.to_owned(), path.to_owned(), value?),
            },
            "failed" => EventKind::Failed {
                message: text("message")?.to_owned(),
            },
            "ended" => EventKind::Ended,
            _ => return None,
        };
        let endings = [
            Ending::Finished,
            Ending::Paused,
            Ending::Failed,
            Ending::Cancelled,
        ];
        Some(Self {
            run_id: Some(run_id),
            path: PathText::of(path),
            kind,
            flow: Some(flow),
            time,
            took: seconds("took_seconds"),
            ending: (endings.into_iter()).find(|ending| text("ending") == Some(ending.name())),
            cursor: Some(cursor.into()),
        })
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

    /// The name under which a durable run's flow is stored. A plain run has none.
    pub fn flow(&self) -> Option<&str> {
        self.flow.as_deref()
    }

    /// When it happened.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// How long the step took, if this event ends one. Only its last start counts.
    pub fn took(&self) -> Option<Duration> {
        self.took
    }

    /// How the run stands, if this is `Ended`.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// Where a follower goes on after this event. It is short ASCII text that fits the id of a
    /// server-sent event. Only the events of `follow` have one.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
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
            EventKind::Discarded => f.write_str("output discarded"),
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
            EventKind::Discarded => map.serialize_entry("kind", "discarded")?,
            EventKind::Ended => map.serialize_entry("kind", "ended")?,
        }
        let time = self.time.duration_since(SystemTime::UNIX_EPOCH);
        map.serialize_entry("time", &time.unwrap_or_default().as_secs_f64())?;
        if let Some(took) = self.took {
            map.serialize_entry("took_seconds", &took.as_secs_f64())?;
        }
        let texts = [
            ("flow", self.flow()),
            ("ending", self.ending.map(Ending::name)),
            ("cursor", self.cursor()),
        ];
        for (name, text) in texts {
            text.map_or(Ok(()), |text| map.serialize_entry(name, text))?;
        }
        map.end()
    }
}
