//! A writer that hands a run's first save to the worker, which reports it to the engine.

use std::future::{pending, ready};
use std::sync::{Arc, Mutex};

use pocketflow_core::base::{Key, lock};
use pocketflow_core::runtime::hooks::Saving;
use tokio::sync::oneshot;

use crate::saved::{
    FixedInputs, Gate, GateId, Piece, PieceId, Position, RecordingRow, SavedGate, Stage, Step,
    Tries, Writer,
};

/// A step of the run, or of the piece, that has this `key`.
pub(crate) struct FirstSave {
    pub(super) key: Key,
    pub(super) stage: Stage,
    pub(super) data: Vec<u8>,
    /// The gates that it removes without having used them.
    pub(super) unused: Vec<GateId>,
}

/// What work has begun with, which is reported along with what comes of it.
#[derive(Default)]
pub(super) struct Begun {
    /// The state that a sub-flow began with, and the key of its piece.
    pub(super) input: Option<(Key, Vec<u8>)>,
    /// That of its first step.
    pub(super) position: Position,
    /// Those that the step has fixed.
    pub(super) inputs: Vec<(PieceId, FixedInputs)>,
}

pub(crate) struct Capture {
    run: Key,
    first_save: Mutex<Option<oneshot::Sender<FirstSave>>>,
    /// Whether the beginning of a sub-flow counts as a save, if it names a first step.
    stops_at_beginning: bool,
    begun: Mutex<Begun>,
    unused: Mutex<Vec<GateId>>,
}

impl Capture {
    pub(crate) fn new(
        run: Key,
        stops_at_beginning: bool,
    ) -> (Arc<Self>, oneshot::Receiver<FirstSave>) {
        let (sender, first_save) = oneshot::channel();
        let capture = Self {
            run,
            first_save: Mutex::new(Some(sender)),
            stops_at_beginning,
            begun: Mutex::default(),
            unused: Mutex::default(),
        };
        (Arc::new(capture), first_save)
    }

    pub(super) fn take_begun(&self) -> Begun {
        std::mem::take(&mut lock(&self.begun))
    }

    /// The save never ends, so the next step cannot begin before the worker drops the run.
    fn hand_over(&self, key: Key, stage: Stage, data: Vec<u8>) -> Saving {
        if let Some(sender) = lock(&self.first_save).take() {
            let unused = std::mem::take(&mut *lock(&self.unused));
            let _ = sender.send(FirstSave {
                key,
                stage,
                data,
                unused,
            });
        }
        Box::pin(pending())
    }
}

impl Writer for Capture {
    fn save_step(&self, step: Step) -> Saving {
        self.hand_over(self.run, step.stage, step.state)
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        let mut begun = lock(&self.begun);
        match (FixedInputs::of(&piece), &piece.stage) {
            (Some(inputs), _) => begun.inputs.push((piece.id, inputs)),
            (None, Stage::Before(position, _)) if piece.has_only_input() => {
                begun.position.clone_from(position);
                begun.input = Some((piece.id.key, piece.input));
                if self.stops_at_beginning && !position.is_empty() {
                    return self.hand_over(piece.id.key, piece.stage, piece.data);
                }
            }
            _ => return self.hand_over(piece.id.key, piece.stage, piece.data),
        }
        Box::pin(ready(Ok(())))
    }

    /// The gate stays open, and so is reported to the engine, which alone ends it.
    fn save_gate(&self, gate: Gate, _: Option<i64>) -> Saving<SavedGate> {
        let time_left = None;
        Box::pin(ready(Ok(SavedGate { gate, time_left })))
    }

    fn note_unused(&self, gates: Vec<GateId>) {
        lock(&self.unused).extend(gates);
    }

    /// All the tries of one `exec` are one task of the engine's.
    fn save_tries(&self, _: Tries) -> Saving {
        Box::pin(ready(Ok(())))
    }

    fn attach(&self, _: RecordingRow) {
        unreachable!("only a store keeps a recording")
    }
}
