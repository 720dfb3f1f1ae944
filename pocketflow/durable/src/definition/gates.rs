//! Whether a flow can pause at each of its gates without losing work, and what waits at them.

use std::collections::HashMap;

use pocketflow_core::base::{Awaits, Error, ErrorKind, Key, NodePath};
use pocketflow_core::node::outline::{Outline, Wait, Work};

use super::lookup::Named;
use crate::saved::{Gate, Piece, PieceId};

/// Whether the run pauses at this gate.
type Pauses = fn(&Wait) -> bool;

impl<'a> Named<'a> {
    /// Refuses a gate whose pause would throw work away. A run that `has_answerer` does not pause
    /// at questions.
    pub(super) fn check_gates(self, has_answerer: bool) -> Result<(), Error> {
        let pauses: Pauses = match has_answerer {
            true => |gate| gate.awaits != Awaits::Answer,
            false => |_| true,
        };
        self.check_gates_inside(&mut Vec::new(), pauses)
    }

    /// Every gate at any depth, with its name.
    pub(super) fn gates(self) -> Vec<(&'a str, &'a Wait)> {
        match self.gate() {
            Some(gate) => vec![(self.name, gate)],
            None => self.children().into_iter().flat_map(Self::gates).collect(),
        }
    }

    /// `enclosing` holds the sub-flows around this node, outermost first.
    fn check_gates_inside(self, enclosing: &mut Vec<Self>, pauses: Pauses) -> Result<(), Error> {
        let loses_work = |node: &Self| {
            node.checkpoint().is_none()
                && !matches!(node.work(), None | Some(Work::None | Work::Gate(_)))
        };
        let children = self.children();
        let at_risk = match self.outline {
            Outline::FanOut(_) => children.iter().copied().find(loses_work),
            _ => Some(self).filter(loses_work),
        };
        if let Some(node) = at_risk
            && let Some(gate) = self.first_gate(enclosing, pauses)
        {
            let name = node.name;
            let summary = format!(
                "the gate `{gate}` cannot pause without losing the work of `{name}`; add `checkpoint` to `{name}`"
            );
            return Err(Error::of(ErrorKind::Incompatible, summary).at(name));
        }
        let depth = enclosing.len();
        enclosing.extend(self.sub_flow());
        children
            .into_iter()
            .try_for_each(|child| child.check_gates_inside(enclosing, pauses))?;
        enclosing.truncate(depth);
        Ok(())
    }

    fn first_gate(self, enclosing: &[Self], pauses: Pauses) -> Option<&'a str> {
        match self.work() {
            Some(Work::Gate(gate)) => pauses(gate).then_some(self.name),
            Some(&Work::Recursion(depth)) => enclosing
                .get(depth)?
                .first_gate(&enclosing[..depth], pauses),
            _ => self
                .children()
                .into_iter()
                .find_map(|child| child.first_gate(enclosing, pauses)),
        }
    }
}

impl Named<'_> {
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
