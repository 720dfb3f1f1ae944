//! The members with `Signal` edges that a driver is inside just now.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use pocketflow_core::base::{Awaits, Key, NodePath, lock};
use pocketflow_core::runtime::hooks::Heard;
use tokio::sync::{OwnedMutexGuard, watch};

use crate::definition::StepTraits;
use crate::saved::Gate;

/// By the path of their flow, which is at one member at a time. All work in that flow is the member's.
#[derive(Default)]
pub(super) struct Listeners(Mutex<BTreeMap<NodePath, Arc<Listening>>>);

/// One visit of a member.
pub(super) struct Listening {
    pub(super) path: NodePath,
    pub(super) key: Key,
    /// The key of the run, or of the sub-flow's piece, that saves its steps.
    pub(super) owner: Key,
    pub(super) edges: Vec<Heard>,
    pub(super) state: watch::Sender<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// The number of the run's last message at the last look. It is `None` before the first.
    pub(super) seen: Option<i64>,
    /// The member's step that began last, not counting those of sub-flows.
    pub(super) step: StepTraits,
    /// What had been seen when that began.
    pub(super) seen_by_step: Option<i64>,
    /// For each edge's number, how far the queue has no signal that it can read.
    pub(super) passed_over: HashMap<usize, i64>,
    /// Whether the value of an earlier signal is on its way to a step inside the member.
    pub(super) is_delivering: bool,
    pub(super) fired: Option<Fired>,
}

/// The signal that interrupts a member. It stays queued until the member has stopped.
pub(super) struct Fired {
    pub(super) edge: usize,
    pub(super) number: i64,
    /// Keeps all others from taking that signal meanwhile.
    pub(super) _turn: OwnedMutexGuard<()>,
}

impl Listeners {
    pub(super) fn add(&self, listening: &Arc<Listening>) {
        lock(&self.0).insert(listening.flow(), Arc::clone(listening));
    }

    pub(super) fn remove(&self, listening: &Listening) {
        lock(&self.0).remove(&listening.flow());
        listening.state.send_modify(|state| state.fired = None);
    }

    /// Those that the work at `path` is part of, outermost first.
    pub(super) fn around(&self, path: impl FnOnce() -> NodePath) -> Vec<Arc<Listening>> {
        let all = lock(&self.0);
        if all.is_empty() {
            return Vec::new();
        }
        let outer = |path: &NodePath| path.names().next().map(|_| path.parent());
        let flows = std::iter::successors(outer(&path()), outer);
        let mut around = Vec::from_iter(flows.filter_map(|flow| all.get(&flow).cloned()));
        around.reverse();
        around
    }

    pub(super) fn has_fired_around(&self, path: &NodePath) -> bool {
        self.around(|| path.clone()).iter().any(|it| it.has_fired())
    }

    /// Those at any depth inside the member of `outer`.
    pub(super) fn inside(&self, outer: &Listening) -> Vec<Arc<Listening>> {
        let (all, flow) = (lock(&self.0), outer.flow());
        let inside = all
            .range(&flow..)
            .take_while(|(inner, _)| inner.is_inside(&flow));
        inside.skip(1).map(|(_, inner)| Arc::clone(inner)).collect()
    }
}

impl Listening {
    pub(super) fn flow(&self) -> NodePath {
        self.path.parent()
    }

    pub(super) fn has_fired(&self) -> bool {
        self.state.borrow().fired.is_some()
    }

    pub(super) async fn until(&self, holds: impl Fn(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(holds).await;
    }

    /// The gate that takes the signal of the edge with this number.
    pub(super) fn gate(&self, edge: usize) -> Gate {
        let Heard { name, label, .. } = self.edges[edge];
        Gate {
            key: self.key.derive(label.as_bytes(), 0),
            owner: self.owner,
            // A signal's name may hold what a path cannot.
            path: self.path.clone().with_name(&format!("(signal {edge})")),
            question_id: String::new(),
            asked: name.into(),
            awaits: Awaits::Signal(name.to_owned()),
            due: None,
            answer: None,
            receipt: None,
            has_expired: false,
        }
    }
}
