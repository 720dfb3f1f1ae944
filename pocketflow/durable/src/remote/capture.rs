//! A writer that hands a run's first save to the worker, which reports it to the engine.

use std::future::{pending, ready};
use std::sync::{Arc, Mutex};

use pocketflow_core::base::{Key, lock};
use pocketflow_core::runtime::hooks::Saving;
use tokio::sync::oneshot;

use crate::saved::{Gate, GateId, Piece, RecordingRow, SavedGate, Stage, Step, Tries, Writer};

/// A step of the run, or of the piece, that has this `key`.
pub(crate) struct FirstSave {
    pub(super) key: Key,
    pub(super) stage: Stage,
    pub(super) data: Vec<u8>,
}

pub(crate) struct Capture {
    run: Key,
    first_save: Mutex<Option<oneshot::Sender<FirstSave>>>,
    input: Mutex<Option<(Key, Vec<u8>)>>,
}

impl Capture {
    pub(crate) fn new(run: Key) -> (Arc<Self>, oneshot::Receiver<FirstSave>) {
        let (sender, first_save) = oneshot::channel();
        let capture = Self {
            run,
            first_save: Mutex::new(Some(sender)),
            input: Mutex::default(),
        };
        (Arc::new(capture), first_save)
    }

    /// The state that a sub-flow began with, if one began, and the key of its piece.
    pub(super) fn take_input(&self) -> Option<(Key, Vec<u8>)> {
        lock(&self.input).take()
    }

    /// The save never ends, so the next step cannot begin before the worker drops the run.
    fn hand_over(&self, key: Key, stage: Stage, data: Vec<u8>) -> Saving {
        if let Some(sender) = lock(&self.first_save).take() {
            let _ = sender.send(FirstSave { key, stage, data });
        }
        Box::pin(pending())
    }
}

impl Writer for Capture {
    fn save_step(&self, step: Step) -> Saving {
        self.hand_over(self.run, step.stage, step.state)
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        if !piece.has_only_input() {
            return self.hand_over(piece.id.key, piece.stage, piece.data);
        }
        *lock(&self.input) = Some((piece.id.key, piece.input));
        Box::pin(ready(Ok(())))
    }

    /// The gate stays open, and so is reported to the engine, which alone ends it.
    fn save_gate(&self, gate: Gate, _: Option<i64>) -> Saving<SavedGate> {
        let time_left = None;
        Box::pin(ready(Ok(SavedGate { gate, time_left })))
    }

    /// The engine keeps the signals and answers.
    fn note_unused(&self, _: Vec<GateId>) {}

    /// All the tries of one `exec` are one task of the engine's.
    fn save_tries(&self, _: Tries) -> Saving {
        Box::pin(ready(Ok(())))
    }

    fn attach(&self, _: RecordingRow) {
        unreachable!("only a store keeps a recording")
    }
}
