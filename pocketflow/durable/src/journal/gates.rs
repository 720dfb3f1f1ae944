//! The gates of a stored run: those in its store, and those that this driver has left waiting.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use pocketflow_core::base::{Awaits, Error, Key, NodePath, lock};

use crate::saved::{Gate, GateId, Piece, Stage};

pub(crate) struct Gates {
    stored: Mutex<HashMap<Key, Gate>>,
    arrivals: Mutex<Arrivals>,
    /// By path, so that all those inside one piece can be withdrawn. The number is their order.
    waiting: Mutex<BTreeMap<NodePath, (usize, Gate)>>,
    holders: Mutex<Holders>,
    /// The gates whose signal or answer is to be set aside, and why.
    refused: Mutex<HashMap<GateId, String>>,
    /// The open gates that cannot read the queued signals up to some number.
    passed_over: Mutex<HashMap<GateId, i64>>,
    /// A gate holds this while it tries signals that may be for another node. That node would else
    /// find the queue empty, on every drive.
    pub(super) turn_at_queue: Arc<tokio::sync::Mutex<()>>,
}

/// The stored gates that may hold a signal or an answer, whether or not this driver has heard of it.
#[derive(Default)]
struct Holders {
    /// By owner, the key of each gate and whether its `post` has used it.
    gates: HashMap<Key, HashMap<Key, bool>>,
    /// By owner, the keys of the sub-flows that have begun.
    sub_flows: HashMap<Key, HashSet<Key>>,
}

/// What had come for a run's gates when it was loaded. Whatever comes later makes the run `Ready`
/// again as its driver lets go.
#[derive(Default)]
pub(crate) struct Arrivals {
    /// By the store's clock.
    pub(crate) now: Option<SystemTime>,
    /// The names of the queued signals.
    pub(crate) signals: HashSet<String>,
    /// The oldest few of each name that their senders have checked, with the value unless it is large.
    pub(crate) samples: Vec<(String, Option<String>)>,
}

/// The gates that a driver has left waiting, beside those that were in the store.
pub(crate) struct OpenGates {
    /// In the order of their items.
    pub(crate) open: Vec<Gate>,
    pub(crate) stored: HashMap<Key, Gate>,
}

impl Gates {
    pub(super) fn new<'a>(stored: Vec<Gate>, pieces: impl Iterator<Item = &'a Piece>) -> Self {
        let gates = Self {
            stored: Mutex::default(),
            arrivals: Mutex::default(),
            waiting: Mutex::default(),
            holders: Mutex::default(),
            refused: Mutex::default(),
            passed_over: Mutex::default(),
            turn_at_queue: Arc::default(),
        };
        pieces.for_each(|piece| gates.note_piece(piece));
        stored.iter().for_each(|gate| gates.note_saving(gate));
        lock(&gates.stored).extend(stored.into_iter().map(|gate| (gate.key, gate)));
        gates
    }

    pub(crate) fn note_arrivals(&self, arrivals: Arrivals) {
        *lock(&self.arrivals) = arrivals;
    }

    pub(crate) fn stored(&self, key: Key) -> Option<Gate> {
        lock(&self.stored).get(&key).cloned()
    }

    /// Whether the time or the signal of an open gate has come, so that the store may end it.
    pub(crate) fn may_end(&self, gate: &Gate) -> bool {
        let Arrivals { now, signals, .. } = &*lock(&self.arrivals);
        now.is_some_and(|now| gate.is_due(now))
            || matches!(&gate.awaits, Awaits::Signal(name) if signals.contains(name))
    }

    /// Whether the work with this key is a gate that has waited before, and still has to.
    pub(super) fn still_waits(&self, key: impl FnOnce() -> Key) -> bool {
        let stored = lock(&self.stored);
        let waits = |gate: &Gate| gate.is_open() && !self.may_end(gate);
        !stored.is_empty() && stored.get(&key()).is_some_and(waits)
    }

    pub(super) fn note_stored(&self, gate: Gate, passed_over: Option<i64>) {
        match (gate.signal().filter(|_| gate.is_open()), passed_over) {
            (Some(_), Some(number)) => _ = lock(&self.passed_over).insert(gate.id(), number),
            // The queue of that name is empty, so other gates need not ask the store.
            (Some(name), None) => _ = lock(&self.arrivals).signals.remove(name),
            (None, _) => {}
        }
        lock(&self.stored).insert(gate.key, gate);
    }

    /// Leaves a gate open.
    pub(crate) fn wait_at(&self, mut gate: Gate) {
        (gate.answer, gate.receipt) = (None, None);
        let mut waiting = lock(&self.waiting);
        let order = waiting.len();
        waiting.insert(gate.path.clone(), (order, gate));
    }

    /// Leaves a gate open, and has what it holds set aside as the driver lets go.
    pub(super) fn refuse(&self, gate: Gate, reason: &Error) {
        lock(&self.refused).insert(gate.id(), reason.to_string());
        self.wait_at(gate);
    }

    /// Leaves open the gate of a `Signal` edge, which cannot read the queued signals up to some number.
    pub(super) fn wait_at_edge(&self, gate: Gate, passed_over: Option<i64>) {
        lock(&self.passed_over).extend(passed_over.map(|number| (gate.id(), number)));
        self.wait_at(gate);
    }

    /// The gates inside a `flow` whose step has yet to end, each with whether this driver has left it waiting.
    pub(super) fn pending_inside(&self, flow: &NodePath) -> Vec<(Gate, bool)> {
        let waiting = lock(&self.waiting);
        let left = waiting.values().map(|(_, gate)| gate);
        let left = HashMap::<_, _>::from_iter(left.map(|gate| (gate.key, gate)));
        let (stored, holders) = (lock(&self.stored), lock(&self.holders));
        let is_pending = |gate: &&Gate| match gate.awaits {
            _ if left.contains_key(&gate.key) => false,
            Awaits::Time => gate.is_open(),
            _ => (holders.gates.get(&gate.owner))
                .is_some_and(|its| its.get(&gate.key) == Some(&false)),
        };
        let others = stored.values().filter(is_pending).map(|gate| (gate, false));
        let all = left.values().map(|gate| (*gate, true)).chain(others);
        let inside = all.filter(|(gate, _)| gate.path.is_inside(flow));
        inside
            .map(|(gate, is_left)| (gate.clone(), is_left))
            .collect()
    }

    pub(crate) fn take_refused(&self) -> Vec<(GateId, String)> {
        lock(&self.refused).drain().collect()
    }

    pub(crate) fn take_passed_over(&self) -> HashMap<GateId, i64> {
        std::mem::take(&mut lock(&self.passed_over))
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

/// Which gates a write removes, and whether they were used.
impl Gates {
    /// This comes before the write, which may take a signal though its future is dropped.
    pub(super) fn note_saving(&self, gate: &Gate) {
        if gate.awaits != Awaits::Time {
            let mut holders = lock(&self.holders);
            (holders.gates.entry(gate.owner).or_default()).insert(gate.key, false);
        }
    }

    pub(super) fn note_piece(&self, Piece { id, stage, .. }: &Piece) {
        if let Stage::Before(..) = stage {
            let mut holders = lock(&self.holders);
            (holders.sub_flows.entry(id.owner).or_default()).insert(id.key);
        }
    }

    /// Notes that a step of `owner` has ended well, in case that is a gate.
    pub(super) fn note_used(&self, owner: Key, key: impl FnOnce() -> Key) {
        let mut holders = lock(&self.holders);
        if let Some(is_used) = (holders.gates.get_mut(&owner)).and_then(|its| its.get_mut(&key())) {
            *is_used = true;
        }
    }

    /// Forgets the gates that go as a step of `saved` is written, and gives the unused ones.
    pub(super) fn clear(&self, saved: Key) -> Vec<GateId> {
        let (mut holders, mut unused) = (lock(&self.holders), Vec::new());
        let mut owners = vec![saved];
        while let Some(owner) = owners.pop() {
            owners.extend(holders.sub_flows.remove(&owner).into_iter().flatten());
            for (key, is_used) in holders.gates.remove(&owner).into_iter().flatten() {
                // What a `post` wrote to the state of an inner sub-flow is not saved by this write.
                if !is_used || owner != saved {
                    unused.push((owner, key));
                }
            }
        }
        if !unused.is_empty() {
            // A signal may go back to a place that another gate has already looked past.
            lock(&self.passed_over).clear();
        }
        unused
    }

    /// The same for a step of the run itself, which removes every gate.
    pub(super) fn clear_all(&self, run: Key) -> Vec<GateId> {
        lock(&self.stored).clear();
        let mut unused = self.clear(run);
        for (owner, gates) in std::mem::take(&mut *lock(&self.holders)).gates {
            unused.extend(gates.into_keys().map(|key| (owner, key)));
        }
        unused
    }
}
