//! Saving a sub-flow's large state as what has changed, and not whole at each of its steps.
//!
//! The piece then holds its changes since a base, which is a piece of its own beside it. Once the
//! changes have cost as much as the state, a new base is written. It takes the other of two slots,
//! and is used only from the next step on, so the saved piece always has its base, whichever write fails.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::TryFutureExt;
use pocketflow_core::base::{Error, ErrorKind, Key, lock};
use pocketflow_core::runtime::hooks::Saving;

use crate::rules::RunName;
use crate::saved::delta::{delta, restore};
use crate::saved::{
    Gate, GateId, Piece, PieceId, RecordingRow, SavedGate, Stage, Step, Tries, Writer,
};

/// A smaller state takes only a page or two anyway.
const MIN_BYTES: usize = 8 << 10;

/// Begins data that is a slot's digit and then changes. No JSON begins so.
const MARK: u8 = b'@';

/// By the key of the piece that each is the base of.
pub(crate) type Bases = HashMap<Key, Base>;

pub(crate) struct Base {
    slot: u8,
    state: String,
    /// The bytes of all the changes that have been written against it.
    cost: usize,
}

fn base_key(piece: Key, slot: u8) -> Key {
    piece.derive(b"(base)", slot.into())
}

/// Makes each of a run's `pieces` whole, and takes out the bases in use.
pub(crate) fn restore_pieces(run: &RunName, pieces: &mut Vec<Piece>) -> Result<Bases, Error> {
    let slot_of = |piece: &Piece| match piece.data[..] {
        [MARK, digit, ..] if matches!(piece.stage, Stage::Before(..)) => {
            Some(digit.wrapping_sub(b'0'))
        }
        _ => None,
    };
    let wanted = pieces
        .iter()
        .filter_map(|piece| Some((base_key(piece.id.key, slot_of(piece)?), None)));
    let mut found: HashMap<Key, Option<Vec<u8>>> = wanted.collect();
    let mut bases = Bases::new();
    if found.is_empty() {
        return Ok(bases);
    }
    pieces.retain_mut(|piece| {
        let base = found.get_mut(&piece.id.key);
        base.map(|base| *base = Some(std::mem::take(&mut piece.data)))
            .is_none()
    });
    for piece in pieces {
        let Some(slot) = slot_of(piece) else { continue };
        let mut whole = || {
            let state = String::from_utf8(found.remove(&base_key(piece.id.key, slot))??).ok()?;
            Some((
                restore(&state, &serde_json::from_slice(&piece.data[2..]).ok()?)?,
                state,
            ))
        };
        let damaged = || {
            run.error(
                ErrorKind::Store,
                format!("has lost a part of the work of `{}`", piece.id.path),
            )
        };
        let (whole, state) = whole().ok_or_else(damaged)?;
        // What earlier drivers wrote is not known, but changes grow about evenly.
        let cost = piece.data.len().saturating_pow(2) / 1024;
        bases.insert(piece.id.key, Base { slot, state, cost });
        piece.data = whole.into_bytes();
    }
    Ok(bases)
}

/// Passes every write on, with the large states of sub-flows as changes.
pub(super) struct ChangeWriter {
    writer: Arc<dyn Writer>,
    bases: Mutex<Bases>,
}

impl ChangeWriter {
    pub(super) fn around(writer: Arc<dyn Writer>, bases: Bases) -> Arc<dyn Writer> {
        let bases = Mutex::new(bases);
        Arc::new(Self { writer, bases })
    }
}

impl Writer for ChangeWriter {
    fn save_piece(&self, mut piece: Piece) -> Saving {
        let base = lock(&self.bases).remove(&piece.id.key);
        let is_large = matches!(piece.stage, Stage::Before(..)) && piece.data.len() >= MIN_BYTES;
        let Some(state) = is_large
            .then(|| String::from_utf8(piece.data.clone()).ok())
            .flatten()
        else {
            return self.writer.save_piece(piece);
        };
        let changes = base
            .as_ref()
            .and_then(|base| Some((base.slot, delta(&base.state, &state)?)));
        let is_whole = changes.is_none();
        if let Some((slot, changes)) = changes {
            piece.data = format!("{}{slot}{changes}", char::from(MARK)).into_bytes();
        }
        let (id, cost) = (piece.id.clone(), piece.data.len());
        let saving = self.writer.save_piece(piece);
        let (base, saving) = match base {
            // A base stays until a saved piece no longer needs the other slot. A state that shares
            // nothing with its base is saved whole, and only now and then twice.
            Some(base)
                if base.cost == 0
                    || base.cost + cost < state.len() * if is_whole { 8 } else { 1 } =>
            {
                (
                    Base {
                        cost: base.cost + cost,
                        ..base
                    },
                    saving,
                )
            }
            old => {
                let slot = old.map_or(0, |old| old.slot ^ 1);
                let saving_base = self.writer.save_piece(Piece {
                    id: PieceId {
                        key: base_key(id.key, slot),
                        ..id
                    },
                    stage: Stage::Items,
                    data: state.clone().into_bytes(),
                    input: Vec::new(),
                });
                (
                    Base {
                        slot,
                        state,
                        cost: 0,
                    },
                    Box::pin(saving.and_then(|()| saving_base)) as _,
                )
            }
        };
        lock(&self.bases).insert(id.key, base);
        saving
    }

    fn save_step(&self, step: Step) -> Saving {
        lock(&self.bases).clear();
        self.writer.save_step(step)
    }

    fn save_gate(&self, gate: Gate, passed_over: Option<i64>) -> Saving<SavedGate> {
        self.writer.save_gate(gate, passed_over)
    }

    fn note_unused(&self, gates: Vec<GateId>) {
        self.writer.note_unused(gates);
    }

    fn save_tries(&self, tries: Tries) -> Saving {
        self.writer.save_tries(tries)
    }

    fn attach(&self, row: RecordingRow) {
        self.writer.attach(row);
    }
}
