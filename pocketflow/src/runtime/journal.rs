//! What one driver knows of a stored run: the work saved before, and the gates that wait now.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::share::Share;
use crate::base::encoding::KeyScheme;
use crate::base::{Key, lock};
use crate::record::{Gate, Piece, PieceId, Stage, Writer};

pub(crate) struct Journal {
    writer: Arc<dyn Writer>,
    key_scheme: KeyScheme,
    share: Option<Arc<dyn Share>>,
    /// By owner, then by key.
    pieces: Mutex<HashMap<Key, HashMap<Key, Piece>>>,
    /// The gates that have been asked, with their answers if they have any.
    gates: Mutex<HashMap<Key, Gate>>,
    /// The gates that need an answer, which the driver saves when it stops.
    waiting: Mutex<Vec<Gate>>,
}

impl Journal {
    pub(crate) fn new(
        writer: Arc<dyn Writer>,
        pieces: Vec<Piece>,
        gates: Vec<Gate>,
        key_scheme: KeyScheme,
    ) -> Self {
        let mut by_owner: HashMap<Key, HashMap<Key, Piece>> = HashMap::new();
        for piece in pieces {
            let PieceId { owner, key, .. } = piece.id;
            by_owner.entry(owner).or_default().insert(key, piece);
        }
        Self {
            writer,
            key_scheme,
            share: None,
            pieces: Mutex::new(by_owner),
            gates: Mutex::new(gates.into_iter().map(|gate| (gate.key, gate)).collect()),
            waiting: Mutex::default(),
        }
    }

    /// Keeps the driver to `share` of the run.
    pub(crate) fn limited_to(self, share: Arc<dyn Share>) -> Self {
        let share = Some(share);
        Self { share, ..self }
    }

    pub(crate) fn share(&self) -> Option<&dyn Share> {
        self.share.as_deref()
    }

    pub(crate) fn key_scheme(&self) -> KeyScheme {
        self.key_scheme
    }

    pub(crate) fn writer(&self) -> &dyn Writer {
        &*self.writer
    }

    /// Reads each saved piece of `owner` that belongs to the node `name`, in order of their paths.
    pub(crate) fn read_pieces(&self, owner: Key, name: &str, read: impl FnMut(&Piece)) {
        let pieces = lock(&self.pieces);
        let owned = pieces.get(&owner).into_iter().flat_map(HashMap::values);
        let mut found: Vec<&Piece> = owned.filter(|piece| piece.id.path.node() == name).collect();
        found.sort_by_key(|piece| &piece.id.path);
        found.into_iter().for_each(read);
    }

    pub(crate) fn stage_of(&self, owner: Key, key: Key) -> Option<Stage> {
        Some(lock(&self.pieces).get(&owner)?.get(&key)?.stage.clone())
    }

    /// Hands out a saved piece, once.
    pub(crate) fn take_piece(&self, id: &PieceId) -> Option<Piece> {
        lock(&self.pieces).get_mut(&id.owner)?.remove(&id.key)
    }

    pub(crate) fn gate(&self, key: Key) -> Option<Gate> {
        lock(&self.gates).get(&key).cloned()
    }

    /// Notes a gate that was answered in place, so that a refusal can reopen it.
    pub(crate) fn note_asked(&self, gate: Gate) {
        lock(&self.gates).insert(gate.key, gate);
    }

    /// Notes a gate that has no answer yet.
    pub(crate) fn wait_at(&self, gate: Gate) {
        lock(&self.waiting).push(gate);
    }

    /// Throws away a gate's answer, and leaves its question open.
    pub(crate) fn reopen(&self, key: Key) {
        if let Some(gate) = lock(&self.gates).remove(&key) {
            let answer = None;
            self.wait_at(Gate { answer, ..gate });
        }
    }

    pub(crate) fn take_waiting(&self) -> Vec<Gate> {
        std::mem::take(&mut lock(&self.waiting))
    }
}
