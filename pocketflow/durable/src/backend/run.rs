//! The values that pass between a durable run and its store.

use std::collections::HashMap;

use pocketflow_core::base::{Amounts, Error, Json, Key, SavedError};
use pocketflow_json::KeyScheme;

use crate::journal::Arrivals;
use crate::rules::{Answer, Command, Marks, SavedOptions, Seen, Signal, Standing};
use crate::saved::{Gate, Piece, Stage, StepSpan, Tries};

/// An encoded state, and the version of the flow that wrote it.
pub(crate) struct Versioned {
    pub(crate) bytes: Vec<u8>,
    pub(crate) version: u32,
}

/// All that is saved of a run but its history, read at one moment.
pub(crate) struct SavedRun {
    /// A paused run that is due is `Ready`.
    pub(crate) standing: Standing,
    /// Whether it has a live driver.
    pub(crate) is_driven: bool,
    /// How many drivers have died since it last saved some work.
    pub(crate) deaths: u32,
    pub(crate) steps: StepSpan,
    pub(crate) stage: Stage,
    pub(crate) state: Versioned,
    pub(crate) pieces: Vec<Piece>,
    /// The version of the flow that wrote each of them.
    pub(crate) piece_versions: HashMap<Key, u32>,
    pub(crate) key_scheme: KeyScheme,
    pub(crate) gates: Vec<Gate>,
    pub(crate) tries: Vec<Tries>,
    /// Why an open question did not take its last answer, or a worker the run.
    pub(crate) refusal: Option<SavedError>,
    pub(crate) arrivals: Arrivals,
    pub(crate) spent: Amounts,
    pub(crate) budget: Amounts,
    pub(crate) options: SavedOptions,
    pub(crate) group: Option<String>,
}

impl SavedRun {
    /// A new run, without its state.
    pub(crate) fn new(stage: Stage, version: u32) -> Self {
        Self {
            standing: Standing::Ready,
            is_driven: false,
            deaths: 0,
            steps: StepSpan::default(),
            stage,
            state: Versioned {
                bytes: Vec::new(),
                version,
            },
            pieces: Vec::new(),
            piece_versions: HashMap::new(),
            key_scheme: KeyScheme::V3,
            gates: Vec::new(),
            tries: Vec::new(),
            refusal: None,
            arrivals: Arrivals::default(),
            spent: Amounts::new(),
            budget: Amounts::new(),
            options: Default::default(),
            group: None,
        }
    }
}

/// As much of a run as it takes to accept an answer to one question.
pub(crate) struct Asking {
    /// A paused run that is due is `Ready`.
    pub(crate) standing: Standing,
    /// By the store's clock.
    pub(crate) now: i64,
    /// The gate that has asked that question, if there is one.
    pub(crate) gate: Option<Gate>,
    pub(crate) budget: Amounts,
    pub(crate) options: SavedOptions,
}

/// The step that is added to a fork's history.
pub(crate) struct ForkEdit {
    pub(crate) state: Versioned,
    /// Brings the stage of the step before it from that one's version to that of `state`.
    pub(crate) restage: Box<dyn FnOnce(Stage, u32) -> Result<Stage, Error> + Send>,
}

/// What is written as a run is created or claimed.
pub(crate) struct Claim {
    /// If not, the run is left `Ready` and the lease is void.
    pub(crate) drives: bool,
    /// Whether the run's failed tries and dead drivers are forgotten.
    pub(crate) starts_afresh: bool,
    pub(crate) answer: Option<Answer>,
    /// It is sent to a new run in the write that makes it. If it is refused, no run is made.
    pub(crate) first_signal: Option<Signal>,
    pub(crate) marks: Marks,
    /// Of the states that the driver will save.
    pub(crate) version: u32,
    /// The flow's graph, to keep in place of any earlier one.
    pub(crate) graph: Option<Json>,
}

impl Claim {
    /// This claim on a run that was `seen`, by the store with the number `driver`.
    pub(crate) fn command(&self, seen: Seen, driver: Option<i64>) -> Command {
        Command::Claim {
            seen,
            driver,
            starts_afresh: self.starts_afresh,
            answer: self.answer.clone(),
            marks: self.marks.clone(),
        }
    }
}

/// Which rows of a run's recording to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RecordingPart {
    All,
    /// From the last one that `restarts` on.
    SinceRestart,
}
