//! What a run has spent, and what it may spend.

use std::pin::pin;
use std::sync::{Mutex, OnceLock};

use tokio::sync::Notify;

use super::hooks::Overrun;
use crate::base::{Amounts, Error, ErrorKind, PathText, lock};

#[derive(Default)]
pub(crate) struct Ledger {
    accounts: Mutex<Accounts>,
    /// Names the first budget that was reached. Totals only grow, so it stays reached.
    reached: OnceLock<Box<str>>,
    on_reached: Notify,
    /// Kept from the first try that was refused, so that observers hear of it once.
    refusal: OnceLock<Error>,
}

#[derive(Default)]
struct Accounts {
    totals: Amounts,
    budget: Amounts,
}

impl Ledger {
    /// Sets the totals, and adds to the budgets or replaces them.
    pub(crate) fn restore(&self, totals: Amounts, budget: Amounts) {
        let mut accounts = lock(&self.accounts);
        accounts.totals = totals;
        accounts.budget.extend(budget);
        for name in accounts.budget.keys() {
            self.compare(&accounts, name);
        }
    }

    /// Gives the new total. `save` is called before a budget that this reaches can stop the run.
    pub(super) fn add(&self, name: &str, amount: u64, save: impl FnOnce()) -> u64 {
        let mut accounts = lock(&self.accounts);
        let total = accounts.total(name).saturating_add(amount);
        accounts.totals.insert(name.to_owned(), total);
        save();
        self.compare(&accounts, name);
        total
    }

    pub(super) fn total(&self, name: &str) -> u64 {
        lock(&self.accounts).total(name)
    }

    fn compare(&self, accounts: &Accounts, name: &str) {
        if let Some(&limit) = accounts.budget.get(name)
            && accounts.total(name) >= limit
        {
            self.reached
                .get_or_init(|| format!("{limit} {name}").into());
            self.on_reached.notify_waiters();
        }
    }

    pub(super) fn has_budget(&self) -> bool {
        !lock(&self.accounts).budget.is_empty()
    }

    #[inline]
    pub(super) fn is_reached(&self) -> bool {
        self.reached.get().is_some()
    }

    pub(super) fn has_refused(&self) -> bool {
        self.refusal.get().is_some()
    }

    #[cold]
    pub(super) fn overruns(&self) -> Vec<Overrun> {
        let accounts = lock(&self.accounts);
        let budgets = accounts.budget.iter().map(|(name, &limit)| Overrun {
            name: name.clone(),
            limit,
            total: accounts.total(name),
        });
        Vec::from_iter(budgets.filter(|budget| budget.total >= budget.limit))
    }

    pub(super) async fn until_reached(&self) {
        let notified = pin!(self.on_reached.notified());
        if !self.is_reached() {
            notified.await;
        }
    }

    /// The error for a try at `path`, once a budget is reached. `report` is given the first one.
    #[cold]
    pub(super) fn refusal(&self, path: PathText, report: impl FnOnce(&mut Error)) -> Error {
        let first = || {
            let budget = self.reached.get().map_or("", |budget| budget);
            let summary = format!("the run spent its budget of {budget}, and stopped at `{path}`");
            let mut error = Error::of(ErrorKind::OverBudget, summary).at(&path);
            report(&mut error);
            error
        };
        self.refusal.get_or_init(first).duplicate()
    }
}

impl Accounts {
    fn total(&self, name: &str) -> u64 {
        self.totals.get(name).copied().unwrap_or(0)
    }
}
