//! The gates of a stored run: those in its store, and those that this driver has left waiting.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use crate::base::{Key, NodePath, lock};
use crate::record::Gate;

pub(crate) struct Gates {
    stored: Mutex<HashMap<Key, Gate>>,
    /// By path, so that all those inside one piece can be withdrawn. The number is their order.
    waiting: Mutex<BTreeMap<NodePath, (usize, Gate)>>,
}

/// The gates that a driver has left waiting, beside those that were in the store.
pub(crate) struct OpenGates {
    /// In the order of their items.
    pub(crate) open: Vec<Gate>,
    pub(crate) stored: HashMap<Key, Gate>,
}

impl Gates {
    pub(super) fn new(stored: Vec<Gate>) -> Self {
        Self {
            stored: Mutex::new(stored.into_iter().map(|gate| (gate.key, gate)).collect()),
            waiting: Mutex::default(),
        }
    }

    pub(crate) fn stored(&self, key: Key) -> Option<Gate> {
        lock(&self.stored).get(&key).cloned()
    }

    /// Whether the work with this key is a gate that has asked before, and still has no answer.
    pub(super) fn is_unanswered(&self, key: impl FnOnce() -> Key) -> bool {
        let stored = lock(&self.stored);
        !stored.is_empty() && stored.get(&key()).is_some_and(|gate| gate.answer.is_none())
    }

    pub(super) fn note_stored(&self, gate: Gate) {
        lock(&self.stored).insert(gate.key, gate);
    }

    /// Leaves a gate's question open, and throws away any answer that it has.
    pub(crate) fn wait_at(&self, mut gate: Gate) {
        gate.answer = None;
        let mut waiting = lock(&self.waiting);
        let order = waiting.len();
        waiting.insert(gate.path.clone(), (order, gate));
    }

    /// Withdraws the questions inside the work at `path`, which has ended without their answers.
    pub(crate) fn withdraw_inside(&self, path: &NodePath) {
        let mut waiting = lock(&self.waiting);
        let inside = waiting.range(path..).map(|(inner, _)| inner);
        let inside: Vec<_> = inside
            .take_while(|inner| inner.is_inside(path))
            .cloned()
            .collect();
        inside.iter().for_each(|inner| drop(waiting.remove(inner)));
    }

    /// Call this when the driver has stopped.
    pub(crate) fn take_open(&self) -> OpenGates {
        let mut waiting: Vec<_> = std::mem::take(&mut *lock(&self.waiting))
            .into_values()
            .collect();
        waiting.sort_by(|(first, a), (second, b)| Gate::by_item(a, b).then(first.cmp(second)));
        OpenGates {
            open: waiting.into_iter().map(|(_, gate)| gate).collect(),
            stored: std::mem::take(&mut lock(&self.stored)),
        }
    }
}
