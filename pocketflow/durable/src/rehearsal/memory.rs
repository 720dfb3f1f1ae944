//! What one trial has saved, and the save at which it crashes.

use std::collections::HashMap;
use std::future::{pending, ready};
use std::sync::Mutex;
use std::time::Duration;

use pocketflow_core::base::{Amounts, Key, NodePath, lock};
use pocketflow_core::runtime::hooks::Saving;

use crate::saved::{Gate, GateId, Piece, RecordingRow, SavedGate, Stage, Step, Tries, Writer};

/// What happens at the save with this number.
#[derive(Clone, Copy)]
pub(super) struct Upset {
    pub(super) save: usize,
    pub(super) kind: UpsetKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum UpsetKind {
    CrashBefore,
    CrashAfter,
    /// The run is only held up, which shows what changes with time alone.
    Delay(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    Crashed,
    /// The run has saved as many steps as it may.
    LastStep,
}

/// Every write is done at once, so that no thread's timing bears on the order of the saves.
pub(super) struct Memory(pub(super) Mutex<SavedRun>);

pub(super) struct SavedRun {
    pub(super) stage: Stage,
    pub(super) state: Vec<u8>,
    /// By their owners and their own keys.
    pub(super) pieces: HashMap<Key, HashMap<Key, Piece>>,
    /// What is spent by now, and what was at the last save.
    pub(super) spent: Amounts,
    pub(super) saved_spent: Amounts,
    /// The path of each save that was tried.
    pub(super) saves: Vec<String>,
    /// For each sub-flow, the step that has begun in it since its last save.
    pub(super) unsaved_steps: HashMap<NodePath, String>,
    pub(super) steps: u64,
    pub(super) last_step: String,
    max_steps: u64,
    upset: Option<Upset>,
    pub(super) stop: Option<Stop>,
}

impl Memory {
    pub(super) fn new(stage: Stage, state: Vec<u8>, max_steps: u64, upset: Option<Upset>) -> Self {
        Self(Mutex::new(SavedRun {
            stage,
            state,
            pieces: HashMap::new(),
            spent: Amounts::new(),
            saved_spent: Amounts::new(),
            saves: Vec::new(),
            unsaved_steps: HashMap::new(),
            steps: 0,
            last_step: String::new(),
            max_steps,
            upset,
            stop: None,
        }))
    }

    /// Once the run is to stop, no write ends, so that nothing can go on from one.
    fn save(&self, path: String, write: impl FnOnce(&mut SavedRun)) -> Saving {
        let run = &mut *lock(&self.0);
        if run.stop.is_none() {
            let upset = run.upset.take_if(|upset| upset.save == run.saves.len());
            let upset = upset.map(|upset| upset.kind);
            run.saves.push(path);
            if upset != Some(UpsetKind::CrashBefore) {
                write(run);
                run.saved_spent.clone_from(&run.spent);
            }
            match upset {
                Some(UpsetKind::Delay(time)) => std::thread::sleep(time),
                Some(_) => run.stop = run.stop.or(Some(Stop::Crashed)),
                None => {}
            }
        }
        match run.stop {
            None => Box::pin(ready(Ok(()))),
            Some(_) => Box::pin(pending()),
        }
    }
}

impl Writer for Memory {
    fn save_step(&self, step: Step) -> Saving {
        self.save(step.path.clone(), |run| {
            run.pieces.clear();
            (run.stage, run.state, run.last_step) = (step.stage, step.state, step.path);
            run.steps += 1;
            if run.steps >= run.max_steps && !matches!(run.stage, Stage::Done(..)) {
                run.stop = Some(Stop::LastStep);
            }
        })
    }

    fn save_piece(&self, mut piece: Piece) -> Saving {
        let step = lock(&self.0).unsaved_steps.remove(&piece.id.path);
        self.save(step.unwrap_or_else(|| piece.id.path.to_string()), |run| {
            let mut owners = vec![piece.id.key];
            while let Some(owner) = owners.pop() {
                owners.extend(
                    run.pieces
                        .remove(&owner)
                        .into_iter()
                        .flat_map(HashMap::into_keys),
                );
            }
            let siblings = run.pieces.entry(piece.id.owner).or_default();
            if let Some(earlier) = siblings
                .remove(&piece.id.key)
                .filter(|_| piece.input.is_empty())
            {
                piece.input = earlier.input;
            }
            siblings.insert(piece.id.key, piece);
        })
    }

    /// The rehearsal's hooks give a gate the same ending after a crash, so none is kept.
    fn save_gate(&self, gate: Gate, _: Option<i64>) -> Saving<SavedGate> {
        let time_left = None;
        Box::pin(ready(Ok(SavedGate { gate, time_left })))
    }

    fn note_unused(&self, _: Vec<GateId>) {}

    /// Work gets all of its tries again after a crash, as it does after a `resume`.
    fn save_tries(&self, _: Tries) -> Saving {
        Box::pin(ready(Ok(())))
    }

    fn attach(&self, _: RecordingRow) {
        unreachable!("only a store keeps a recording")
    }
}
