//! A flow's gates, and what waits at them.

use std::collections::HashMap;

use pocketflow_core::base::{Key, NodePath};
use pocketflow_core::node::outline::Wait;

use super::lookup::Named;
use crate::saved::{Gate, Piece, PieceId};

impl<'a> Named<'a> {
    /// Every gate at any depth, with its name.
    pub(super) fn gates(self) -> Vec<(&'a str, &'a Wait)> {
        match self.gate() {
            Some(gate) => vec![(self.name, gate)],
            None => self.children().into_iter().flat_map(Self::gates).collect(),
        }
    }

    /// The key of each piece whose step is nothing but one open gate, with that of the gate.
    ///
    /// Without this, each answer to a batch of gates would run the `prep` of all the others.
    pub(crate) fn parked_pieces(self, pieces: &[Piece], gates: &[Gate]) -> HashMap<Key, Key> {
        let ids: HashMap<Key, &PieceId> = pieces
            .iter()
            .map(|piece| (piece.id.key, &piece.id))
            .collect();
        let is_whole_step =
            |path: &NodePath| path.item().is_none() && self.is_outside_fan_out(path);
        let mut parked = HashMap::with_capacity(gates.len());
        for gate in gates.iter().filter(|gate| gate.is_open()) {
            let (mut owner, mut path) = (gate.owner, &gate.path);
            while let Some(id) = ids.get(&owner)
                && is_whole_step(path)
                && parked.insert(owner, gate.key).is_none()
            {
                (owner, path) = (id.owner, &id.path);
            }
        }
        parked
    }
}
