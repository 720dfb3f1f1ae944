//! The gates of a stored run: those in its store, and those that this driver has left waiting.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::time::SystemTime;

use pocketflow_core::base::{Awaits, Key, NodePath, lock};

use crate::saved::Gate;

pub(crate) struct Gates {
    stored: Mutex<HashMap<Key, Gate>>,
    arrivals: Mutex<Arrivals>,
    /// By path, so that all those inside one piece can be withdrawn. The number is their order.
    waiting: Mutex<BTreeMap<NodePath, (usize, Gate)>>,
    /// The gates whose signal `post` has refused.
    dropped: Mutex<Vec<Gate>>,
}

/// What had come for a run's gates when it was loaded. Whatever comes later makes the run `Ready`
/// again as its driver lets go.
#[derive(Default)]
pub(crate) struct Arrivals {
    /// By the store's clock.
    pub(crate) now: Option<SystemTime>,
    /// The names of the queued signals.
    pub(crate) signals: HashSet<String>,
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
            arrivals: Mutex::default(),
            waiting: Mutex::default(),
            dropped: Mutex::default(),
        }
    }

    pub(crate) fn note_arrivals(&self, arrivals: Arrivals) {
        *lock(&self.arrivals) = arrivals;
    }

    pub(crate) fn stored(&self, key: Key) -> Option<Gate> {
        lock(&self.stored).get(&key).cloned()
    }

    /// Whether the time or the signal of an open gate has come, so that the store may end it.
    pub(crate) fn may_end(&self, gate: &Gate) -> bool {
        let Arrivals { now, signals } = &*lock(&self.arrivals);
        now.is_some_and(|now| gate.is_due(now))
            || matches!(&gate.awaits, Awaits::Signal(name) if signals.contains(name))
    }

    /// Whether the work with this key is a gate that has waited before, and still has to.
    pub(super) fn still_waits(&self, key: impl FnOnce() -> Key) -> bool {
        let stored = lock(&self.stored);
        let waits = |gate: &Gate| gate.is_open() && !self.may_end(gate);
        !stored.is_empty() && stored.get(&key()).is_some_and(waits)
    }

    pub(crate) fn note_stored(&self, gate: Gate) {
        // The queue of that name is empty, so other gates need not ask the store.
        if let Awaits::Signal(name) = &gate.awaits
            && gate.is_open()
        {
            lock(&self.arrivals).signals.remove(name);
        }
        lock(&self.stored).insert(gate.key, gate);
    }

    pub(super) fn forget_stored(&self) {
        lock(&self.stored).clear();
    }

    /// Leaves a gate open, and throws away any answer that it has.
    pub(crate) fn wait_at(&self, mut gate: Gate) {
        gate.answer = None;
        let mut waiting = lock(&self.waiting);
        let order = waiting.len();
        waiting.insert(gate.path.clone(), (order, gate));
    }

    /// Notes that a gate's signal is refused. If the run fails, the gate waits for the next one.
    pub(crate) fn drop_signal(&self, gate: Gate) {
        lock(&self.dropped).push(gate);
    }

    pub(crate) fn take_dropped(&self) -> Vec<Gate> {
        std::mem::take(&mut lock(&self.dropped))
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
