//! The seam between running and storing: what a durable run saves, and what it has saved before.
//!
//! A run saves its own steps. While one of those is in flight, the results of its `checkpoint`
//! work and the questions of its gates are saved under their keys, until the step replaces them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::error::{Error, ErrorKind};
use crate::key::Key;
use crate::question::Question;
use crate::watch::lock;

/// A write that is already queued, and takes place even if this is dropped.
pub(crate) type Saving = BoxFuture<'static, Result<(), Error>>;

/// Where a run's progress goes. Writes take effect in the order of the calls.
pub(crate) trait Store: Send + Sync {
    /// Also removes all of the run's pieces and gates.
    fn save_step(&self, step: Step) -> Saving;

    /// Also removes the pieces and gates that this piece owns.
    fn save_piece(&self, piece: Piece) -> Saving;

    fn save_gate(&self, gate: Gate) -> Saving;
}

/// The node to run next in each nested flow, outermost first, with the number of its visit.
pub type Position = Vec<(String, u64)>;

/// How far a flow or a piece of work has come.
#[derive(Clone, Debug)]
pub enum Stage {
    Before(Position),
    /// With the label of its action.
    Done(String),
    /// With a failure that `keep_going` has kept.
    Failed {
        kind: ErrorKind,
        path: String,
        message: String,
        attempts: u32,
    },
}

/// A finished step of the run's own flow.
pub(crate) struct Step {
    pub(crate) path: String,
    pub(crate) action: String,
    pub(crate) stage: Stage,
    pub(crate) state: Vec<u8>,
}

/// The work of a `checkpoint` node on one input.
#[derive(Clone)]
pub struct Piece {
    pub key: Key,
    /// The key of the run, or of the sub-flow's piece, whose step this is part of.
    pub owner: Key,
    pub path: String,
    pub stage: Stage,
    /// The output of `exec`, or the state of a sub-flow.
    pub data: Vec<u8>,
    /// The state that a sub-flow began with. It is saved once, before the first step.
    pub input: Vec<u8>,
}

impl Piece {
    pub(crate) fn has_only_input(&self) -> bool {
        matches!(&self.stage, Stage::Before(position) if position.is_empty())
    }
}

/// One visit of a gate.
#[derive(Clone)]
pub struct Gate {
    pub key: Key,
    pub owner: Key,
    pub question: Question,
    pub answer: Option<Value>,
}

/// One driver's view of a run.
pub(crate) struct Journal {
    pub(crate) store: Arc<dyn Store>,
    /// By owner, then by key.
    pub(crate) pieces: Mutex<HashMap<Key, HashMap<Key, Piece>>>,
    pub(crate) gates: Mutex<HashMap<Key, Gate>>,
    /// The gates that need an answer, which the driver saves when it stops.
    pub(crate) waiting: Mutex<Vec<Gate>>,
    /// Set if this driver is one of many, and does only its share of the run.
    #[cfg(feature = "__remote")]
    pub(crate) share: Option<crate::remote::Share>,
}

impl Journal {
    pub(crate) fn new(store: Arc<dyn Store>, pieces: Vec<Piece>, gates: Vec<Gate>) -> Self {
        let mut by_owner: HashMap<Key, HashMap<Key, Piece>> = HashMap::new();
        for piece in pieces {
            by_owner
                .entry(piece.owner)
                .or_default()
                .insert(piece.key, piece);
        }
        Self {
            store,
            pieces: Mutex::new(by_owner),
            gates: Mutex::new(gates.into_iter().map(|gate| (gate.key, gate)).collect()),
            waiting: Mutex::default(),
            #[cfg(feature = "__remote")]
            share: None,
        }
    }

    /// Throws away a gate's answer, and leaves its question open.
    pub(crate) fn reopen(&self, key: Key) {
        let gate = lock(&self.gates).remove(&key);
        lock(&self.waiting).extend(gate.map(|gate| Gate {
            answer: None,
            ..gate
        }));
    }
}
