//! The values that pass between a durable run and its store.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use pocketflow_core::base::{Amounts, Error, ErrorKind, Json, Key, SavedError};

use crate::journal::Arrivals;
use crate::saved::{Gate, Piece, Stage, Status, Tries, Waits};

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

pub(crate) type Tags = BTreeMap<String, String>;

/// What a call gives to a run, to keep until a later call gives something else.
#[derive(Clone, Default)]
pub(crate) struct Marks {
    /// They are added to those that the run has.
    pub(crate) tags: Tags,
    /// Unless it is empty, a store puts it in place of the run's whole budget.
    pub(crate) budget: Amounts,
}

impl Marks {
    pub(crate) fn is_empty(&self) -> bool {
        self.tags.is_empty() && self.budget.is_empty()
    }

    /// The marks to write to a run, which keeps the budgets that these do not name.
    pub(crate) fn on_top_of(&self, saved: &SavedRun) -> Self {
        let mut marks = self.clone();
        for (name, limit) in saved.budget.iter().filter(|_| !self.budget.is_empty()) {
            marks.budget.entry(name.clone()).or_insert(*limit);
        }
        marks
    }
}

/// An encoded state, and the version of the flow that wrote it.
pub(crate) struct Versioned {
    pub(crate) bytes: Vec<u8>,
    pub(crate) version: u32,
}

/// How a run stands, apart from any driver that it has.
#[derive(Clone)]
pub(crate) enum Standing {
    /// So does a paused run read, once its time is due.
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
pub(crate) const BY_REQUEST: &str = "by request";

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

/// Who holds a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Nobody,
    Driver,
    /// A caller in a process of an older release, which takes no answer while it drives.
    OlderCaller,
}

/// All that is saved of a run but its history, read at one moment.
pub(crate) struct SavedRun {
    pub(crate) standing: Standing,
    /// A driver that has died is nobody.
    pub(crate) driver: Holder,
    /// How many drivers have died since it last saved some work.
    pub(crate) deaths: u32,
    pub(crate) stage: Stage,
    pub(crate) state: Versioned,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) gates: Vec<Gate>,
    pub(crate) tries: Vec<Tries>,
    /// Why an open question did not take its last answer, or a worker its last edit.
    pub(crate) refusal: Option<SavedError>,
    pub(crate) arrivals: Arrivals,
    pub(crate) spent: Amounts,
    pub(crate) budget: Amounts,
}

/// What is written as a run is created or claimed.
pub(crate) struct Claim {
    /// If not, the run is left `Ready` and the lease is void.
    pub(crate) drives: bool,
    /// Whether the run's failed tries and dead drivers are forgotten.
    pub(crate) starts_afresh: bool,
    /// A gate with its answer. If it is no longer open, or is due, the claim gives `NotAsked`.
    pub(crate) answered: Option<Gate>,
    pub(crate) marks: Marks,
    /// Of the states that the driver will save.
    pub(crate) version: u32,
    /// The flow's graph, to keep in place of any earlier one.
    pub(crate) graph: Option<Json>,
}

/// Which rows of a run's recording to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RecordingPart {
    All,
    /// From the last one that `restarts` on.
    SinceRestart,
}

/// What a driver changes in a run's gates as it lets go. All others stay as they are.
#[derive(Default)]
pub(crate) struct GateChanges {
    /// Open gates that are new or different. An answer that has come meanwhile is kept.
    pub(crate) put: Vec<Gate>,
    /// The owner and key of each gate whose answer or signal is thrown away.
    pub(crate) reopened: Vec<(Key, Key)>,
    /// The same for each gate that is removed.
    pub(crate) withdrawn: Vec<(Key, Key)>,
    /// Why an open question did not take its last answer. It is kept until the next claim.
    pub(crate) refusal: Option<SavedError>,
}

/// How a run stands once its driver has paused it.
#[derive(Default)]
pub(crate) struct Released {
    pub(crate) wake_at: Option<SystemTime>,
    /// Whether something that it waits for has come while it was driven.
    pub(crate) is_ready: bool,
}

pub(crate) struct Signal {
    pub(crate) name: String,
    /// As JSON text.
    pub(crate) value: String,
    pub(crate) once: Option<String>,
}
