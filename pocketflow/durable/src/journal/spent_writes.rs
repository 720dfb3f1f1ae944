//! Adding to a stored run's totals as it spends, without making the run wait.

use std::collections::VecDeque;
use std::sync::Mutex;

use futures_util::FutureExt;
use pocketflow_core::base::{Amounts, lock};
use pocketflow_core::runtime::hooks::Saving;

/// With so many writes under way, a node spends faster than the store writes. Further amounts are
/// summed up, and go in one.
const MAX_UNDER_WAY: usize = 16;

/// It needs no lease, so a context that outlives its driver can still spend.
pub(crate) struct SpentWrites {
    add_to_totals: Box<dyn Fn(Amounts) -> Saving + Send + Sync>,
    unsaved: Mutex<Unsaved>,
}

#[derive(Default)]
struct Unsaved {
    under_way: VecDeque<(Saving, Amounts)>,
    held_back: Amounts,
}

impl SpentWrites {
    pub(crate) fn new(add_to_totals: impl Fn(Amounts) -> Saving + Send + Sync + 'static) -> Self {
        Self {
            add_to_totals: Box::new(add_to_totals),
            unsaved: Mutex::default(),
        }
    }

    pub(super) fn add(&self, name: &str, amount: u64) {
        let mut unsaved = lock(&self.unsaved);
        unsaved.hold_back(name.to_owned(), amount);
        unsaved.collect_replies();
        if unsaved.under_way.len() < MAX_UNDER_WAY {
            self.write(&mut unsaved);
        }
    }

    /// Queues whatever was held back.
    pub(super) fn catch_up(&self) {
        let mut unsaved = lock(&self.unsaved);
        unsaved.collect_replies();
        self.write(&mut unsaved);
    }

    fn write(&self, unsaved: &mut Unsaved) {
        if !unsaved.held_back.is_empty() {
            let amounts = std::mem::take(&mut unsaved.held_back);
            let write = (self.add_to_totals)(amounts.clone());
            unsaved.under_way.push_back((write, amounts));
        }
    }
}

impl Unsaved {
    fn hold_back(&mut self, name: String, amount: u64) {
        let sum = self.held_back.entry(name).or_default();
        *sum = sum.saturating_add(amount);
    }

    /// What the store has failed to write goes with the next write. For a budget, counting an
    /// amount twice is safer than not counting it.
    fn collect_replies(&mut self) {
        // Tokio would otherwise hold replies back once the task has had its share of them.
        while let Some((write, amounts)) = self.under_way.front_mut()
            && let Some(reply) = tokio::task::unconstrained(write).now_or_never()
        {
            let amounts = std::mem::take(amounts);
            self.under_way.pop_front();
            if reply.is_err_and(|error| error.is_outage()) {
                (amounts.into_iter()).for_each(|(name, amount)| self.hold_back(name, amount));
            }
        }
    }
}
