//! A worker's slots. A run holds one while any part of it is at work.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pocketflow_core::base::lock;
use pocketflow_core::runtime::hooks::Hooks;
use tokio::sync::oneshot;

/// A run that only waits still takes memory, and is kept from other workers. With this many in a
/// group, or in all, no more are begun there.
const MAX_WAITING_IN_A_GROUP: usize = 1000;
const MAX_WAITING: usize = 10_000;

#[derive(Clone)]
pub(super) struct Slots(Arc<Mutex<Usage>>);

#[derive(Default)]
pub(super) struct Usage {
    slots: usize,
    slots_per_group: usize,
    runs: HashMap<u64, Occupant>,
    last_number: u64,
    total: Counts,
    /// No group in here is without a run.
    by_group: HashMap<Arc<str>, Counts>,
    /// The runs whose pause is over. They get a slot before any new run does.
    returning: VecDeque<(u64, oneshot::Sender<()>)>,
    dispatcher: Option<Waker>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    working: usize,
    waiting: usize,
}

struct Occupant {
    group: Arc<str>,
    strands: isize,
    has_slot: bool,
}

impl Slots {
    pub(super) fn new(slots: usize, slots_per_group: usize) -> Self {
        Self(Arc::new(Mutex::new(Usage {
            slots,
            slots_per_group,
            ..Usage::default()
        })))
    }

    /// The `dispatcher` is woken when a run gives up its slot in order to wait.
    pub(super) fn usage(&self, dispatcher: &Waker) -> MutexGuard<'_, Usage> {
        let mut usage = lock(&self.0);
        (usage.dispatcher.get_or_insert_with(|| dispatcher.clone())).clone_from(dispatcher);
        usage
    }

    pub(super) fn take(&self, group: &Arc<str>) -> Slot {
        let mut usage = lock(&self.0);
        usage.last_number += 1;
        let (number, group) = (usage.last_number, Arc::clone(group));
        usage.count(&group, |counts| counts.working += 1);
        let occupant = Occupant {
            group,
            strands: 1,
            has_slot: true,
        };
        usage.runs.insert(number, occupant);
        let slots = self.clone();
        Slot { slots, number }
    }
}

impl Usage {
    pub(super) fn has_room(&self) -> bool {
        self.total.working < self.slots && self.total.waiting < MAX_WAITING
    }

    pub(super) fn has_room_in(&self, group: &str) -> bool {
        (self.by_group.get(group)).is_none_or(|counts| {
            counts.working < self.slots_per_group && counts.waiting < MAX_WAITING_IN_A_GROUP
        })
    }

    fn count(&mut self, group: &Arc<str>, change: impl Fn(&mut Counts)) {
        let counts = self.by_group.entry(Arc::clone(group)).or_default();
        change(counts);
        change(&mut self.total);
        if *counts == Counts::default() {
            self.by_group.remove(group);
        }
    }

    fn set_has_slot(&mut self, number: u64, has_slot: bool) {
        let Some(run) = (self.runs.get_mut(&number)).filter(|run| run.has_slot != has_slot) else {
            return;
        };
        run.has_slot = has_slot;
        let group = Arc::clone(&run.group);
        self.count(&group, |Counts { working, waiting }| match has_slot {
            true => (*working, *waiting) = (*working + 1, *waiting - 1),
            false => (*working, *waiting) = (*working - 1, *waiting + 1),
        });
        self.dispatcher.iter().for_each(Waker::wake_by_ref);
    }

    fn let_runs_return(&mut self) {
        for (number, turn) in std::mem::take(&mut self.returning) {
            let Some(run) = self.runs.get(&number).filter(|_| !turn.is_closed()) else {
                continue;
            };
            let has_room = self.total.working < self.slots
                && self.by_group[&run.group].working < self.slots_per_group;
            if run.has_slot || has_room {
                self.set_has_slot(number, true);
                let _ = turn.send(());
            } else {
                self.returning.push_back((number, turn));
            }
        }
    }
}

/// One run's use of the slots. A context may keep the run's hooks alive, so the dispatcher calls
/// [`leave`](Self::leave), and no drop does.
pub(super) struct Slot {
    slots: Slots,
    number: u64,
}

impl Slot {
    pub(super) fn leave(&self) {
        let mut usage = lock(&self.slots.0);
        if let Some(run) = usage.runs.remove(&self.number) {
            usage.count(&run.group, |counts| match run.has_slot {
                true => counts.working -= 1,
                false => counts.waiting -= 1,
            });
            usage.let_runs_return();
        }
    }
}

impl Hooks for Slot {
    /// A run that is granted a permit, or is interrupted, goes on even if no slot is free. A permit
    /// that waited for a slot could hold up every run that has one.
    fn note_strands(&self, change: isize) {
        let mut usage = lock(&self.slots.0);
        let Some(run) = usage.runs.get_mut(&self.number) else {
            return;
        };
        run.strands += change;
        let is_at_work = run.strands > 0;
        if run.has_slot != is_at_work {
            usage.set_has_slot(self.number, is_at_work);
            usage.let_runs_return();
        }
    }

    fn until_slot(&self) -> Option<BoxFuture<'static, ()>> {
        let mut usage = lock(&self.slots.0);
        usage.runs.get(&self.number).filter(|run| !run.has_slot)?;
        let (turn, has_come) = oneshot::channel();
        usage.returning.push_back((self.number, turn));
        usage.let_runs_return();
        Some(Box::pin(has_come.map(drop)))
    }
}
