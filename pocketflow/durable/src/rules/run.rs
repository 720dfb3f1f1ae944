//! A stored run, as far as the rules look at it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use pocketflow_core::base::{Amounts, Error, ErrorKind, Key, SavedError};

use crate::saved::{Gate, GateId, Receipt, Stamp, Status, Waits};

/// What users know a run by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RunName {
    pub(crate) flow: Arc<str>,
    pub(crate) id: Arc<str>,
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the run {:?} of {:?}", self.id, self.flow)
    }
}

impl RunName {
    /// `what` completes a sentence that starts with the run's name.
    pub(crate) fn error(&self, kind: ErrorKind, what: impl fmt::Display) -> Error {
        Error::of(kind, format!("{self} {what}"))
    }

    pub(crate) fn not_asked(&self, question: &str) -> Error {
        let what = format!("is not waiting for an answer to the question {question:?}");
        self.error(ErrorKind::NotAsked, what)
    }
}

/// How a run stands, apart from any driver that it has.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Standing {
    Ready,
    Paused,
    Finished,
    Failed(SavedError),
    Cancelled {
        /// Whether `cancel` did it, and not `cancel_on`.
        by_request: bool,
    },
}

/// The `message` of a run that `cancel` has stopped. One that `cancel_on` has stopped has none.
const BY_REQUEST: &str = "by request";

impl Standing {
    /// What stores keep as `status`, `message` and `failure`.
    pub(crate) fn columns<'a>(
        &'a self,
        refusal: Option<&'a SavedError>,
    ) -> (&'static str, Option<&'a str>, Option<&'a SavedError>) {
        let refused = refusal.map(|refusal| refusal.message.as_str());
        match self {
            Self::Ready => ("ready", refused, refusal),
            Self::Paused => ("paused", refused, refusal),
            Self::Finished => ("finished", None, None),
            Self::Failed(failure) => ("failed", Some(&failure.message), Some(failure)),
            Self::Cancelled { by_request } => ("cancelled", by_request.then_some(BY_REQUEST), None),
        }
    }

    /// A cancel shows at once, though the driver takes a moment to let go.
    pub(crate) fn condition(&self, is_driven: bool) -> Condition {
        match self {
            Self::Cancelled { .. } => Condition::Cancelled,
            _ if is_driven => Condition::Running,
            Self::Ready => Condition::Ready,
            Self::Paused => Condition::Paused,
            Self::Finished => Condition::Finished,
            Self::Failed(_) => Condition::Failed,
        }
    }

    /// The status of a run that is not running.
    pub(crate) fn into_status<E>(
        self,
        waits: impl FnOnce() -> Result<Waits, E>,
    ) -> Result<Status, E> {
        Ok(match self {
            Self::Ready => Status::Ready,
            Self::Paused => waits()?.into_status(),
            Self::Finished => Status::Finished,
            Self::Failed(SavedError { message, .. }) => Status::Failed { message },
            Self::Cancelled { .. } => Status::Cancelled,
        })
    }
}

/// A `Status` without its details.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Running,
    Ready,
    Paused,
    Finished,
    Failed,
    Cancelled,
}

/// The columns of a run's row that the rules change. Times are in nanoseconds since 1970.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) standing: Standing,
    /// Why an open question did not take its last answer, or a worker the run.
    pub(crate) refusal: Option<SavedError>,
    /// The number of the store that has claimed the run, whether or not that is still alive.
    pub(crate) driver: Option<i64>,
    /// It is new after each claim, edit and takeover. A driver can write only under its own.
    pub(crate) lease: i64,
    /// Since when a ready run has been so, or when a paused one is due. While the run has a driver
    /// it is `None`, unless an answer has come that the driver does not know of.
    pub(crate) ready_at: Option<i64>,
    pub(crate) updated: i64,
    /// How many drivers have died since the run last saved some work.
    pub(crate) deaths: u32,
    /// Whether its last driver had begun to shut down, so that the run is not to blame for its death.
    pub(crate) is_draining: bool,
    pub(crate) queued_signals: u32,
    /// The number of the newest signal or answer that the run has accepted.
    pub(crate) last_message: i64,
}

impl Header {
    pub(crate) fn stamp(&self, last_step: i64) -> Stamp {
        Stamp {
            lease: self.lease,
            last_step,
            last_message: self.last_message,
            status: self.standing.columns(None).0,
        }
    }

    /// How the run stands for those who read it. A paused run is ready once it is due.
    pub(crate) fn standing_at(&self, now: i64) -> Standing {
        match self.standing {
            Standing::Paused if self.ready_at.is_some_and(|due| due <= now) => Standing::Ready,
            _ => self.standing.clone(),
        }
    }
}

/// What has become of the driver that a run names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Liveness {
    Alive,
    /// Its future was dropped, and the write that frees the run is yet to come. That is no death.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Dropped,
    /// It has died, or the run names none.
    Gone,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QueuedSignal {
    pub(crate) name: String,
    pub(crate) receipt: Receipt,
    /// As JSON text.
    pub(crate) value: String,
}

impl QueuedSignal {
    /// Stands in for a signal of which no more has been read than this.
    pub(crate) fn unread(name: String, number: i64) -> Self {
        let receipt = Receipt {
            number,
            ..Receipt::default()
        };
        let value = String::new();
        Self {
            name,
            receipt,
            value,
        }
    }

    /// Whether it has this name, and comes after any signal that was `passed_over`.
    pub(crate) fn is_for(&self, name: &str, passed_over: Option<i64>) -> bool {
        self.name == name && Some(self.receipt.number) > passed_over
    }
}

pub(crate) type Tags = BTreeMap<String, String>;

/// What a run has spent.
#[derive(Clone)]
pub(crate) struct Totals {
    /// Tells the run from an earlier one with the same id.
    pub(crate) run_key: Key,
    pub(crate) spent: Amounts,
}

/// A run's header, with at least the parts that a command `needs`. More of them change no decision.
#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) header: Header,
    pub(crate) liveness: Liveness,
    /// Any number that differs once the run has saved a step.
    pub(crate) last_step: i64,
    pub(crate) gates: HashMap<GateId, Gate>,
    /// Oldest first.
    pub(crate) signals: Vec<QueuedSignal>,
    /// The name and the `once` key of signals that the run has had.
    pub(crate) deliveries: HashSet<(String, String)>,
    pub(crate) tags: Tags,
    /// An empty name is no group.
    pub(crate) group: String,
    pub(crate) totals: Option<Totals>,
}

impl Run {
    /// A run with none of its parts.
    pub(crate) fn new(header: Header, liveness: Liveness, last_step: i64) -> Self {
        Self {
            header,
            liveness,
            last_step,
            gates: HashMap::new(),
            signals: Vec::new(),
            deliveries: HashSet::new(),
            tags: Tags::new(),
            group: String::new(),
            totals: None,
        }
    }

    pub(crate) fn is_driven(&self) -> bool {
        self.header.driver.is_some() && self.liveness == Liveness::Alive
    }
}
