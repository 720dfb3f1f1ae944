//! Saving a stored run's totals as they grow, without making the run wait.

use std::collections::VecDeque;

use futures_util::FutureExt;
use pocketflow_core::base::Amounts;
use pocketflow_core::runtime::hooks::Saving;

use crate::saved::Writer;

/// With so many writes under way, a node spends faster than the store writes. Each write has all
/// totals, so only the latest need follow.
const MAX_UNDER_WAY: usize = 16;

#[derive(Default)]
pub(super) struct SpentWrites {
    under_way: VecDeque<Saving>,
    held_back: Option<Amounts>,
}

impl SpentWrites {
    pub(super) fn save(&mut self, totals: &Amounts, writer: &dyn Writer) {
        // A store that fails shows in the run's next step.
        while (self.under_way.front_mut()).is_some_and(|write| write.now_or_never().is_some()) {
            self.under_way.pop_front();
        }
        self.held_back = (self.under_way.len() >= MAX_UNDER_WAY).then(|| totals.clone());
        if self.held_back.is_none() {
            self.under_way.push_back(writer.save_spent(totals));
        }
    }

    /// Queues the latest totals, if they were held back.
    pub(super) fn catch_up(&mut self, writer: &dyn Writer) {
        if let Some(totals) = self.held_back.take() {
            self.under_way.push_back(writer.save_spent(&totals));
        }
    }
}
