//! A run's queue of signals, as its driver reaches it through the store.

use std::sync::Arc;

use futures_util::TryFutureExt;
use pocketflow_core::runtime::hooks::Saving;

use crate::backend::Backend;
use crate::rules::{Command, RunName, Verdict};
use crate::saved::{Inbox, Peek, Peeked};

pub(super) struct StoredInbox {
    pub(super) store: Arc<dyn Backend>,
    pub(super) run: RunName,
}

impl Inbox for StoredInbox {
    fn peek(&self, peek: Peek) -> Saving<Peeked> {
        let verdict = self.store.command(self.run.clone(), Command::Peek(peek));
        Box::pin(verdict.map_ok(|verdict| match verdict {
            Verdict::Peeked(peeked) => *peeked,
            _ => unreachable!("a peek gives what it has seen"),
        }))
    }

    fn until_message(&self, after: i64) -> Saving {
        self.store.until_message(self.run.clone(), after)
    }
}
