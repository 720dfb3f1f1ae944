//! A flow's gates, and what waits at them.

use std::collections::HashMap;

use pocketflow_core::base::{Key, NodePath};
use pocketflow_core::node::outline::{SignalEdge, Wait};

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

    /// Every `Signal` edge at any depth, with the name of the node that it leaves.
    pub(crate) fn signal_edges(self) -> Vec<(&'a str, SignalEdge)> {
        let own = self
            .members()
            .iter()
            .flat_map(|member| (member.signal_edges.iter()).map(|edge| (member.site.name, *edge)));
        let inner = self.children().into_iter().flat_map(Self::signal_edges);
        own.chain(inner).collect()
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
        // A piece must also look for the signals of any edges inside it.
        for edge in gates.iter().filter(|gate| gate.is_edge()) {
            let owners =
                std::iter::successors(Some(edge.owner), |owner| Some(ids.get(owner)?.owner));
            owners.for_each(|owner| _ = parked.remove(&owner));
        }
        parked
    }
}
