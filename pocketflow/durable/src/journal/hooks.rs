//! The hooks of a stored run, which reach all of its work, whether that is saved or not.

use std::fmt::Display;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Error, Event, Halt, Key, Part, lock};
use pocketflow_core::node::blocking::shutdown_error;
use pocketflow_core::runtime::hooks::{
    Begun, FailedTries, Heard, Hooks, Inputs, Lazy, Listener, Saving, Spending, WorkKind,
};
use pocketflow_core::runtime::{Place, Scope};

use super::checkpoints::begin_work;
use super::event_log::EventLog;
use super::in_flight::Journal;
use super::progress::owner_at;
use super::release::is_runtime_shutting_down;
use super::signal_edges;
use super::spent_writes::SpentWrites;
use crate::saved::{Tries, Writer};

/// A run may be claimed more than once in one call, and a context may outlive the call. So this
/// does not own the journal.
#[derive(Default)]
pub(super) struct JournalHooks {
    journal: Mutex<Weak<Journal>>,
    spent_writes: Mutex<Option<Arc<SpentWrites>>>,
    /// Whether they are those of a plain run `within` a node of the stored run.
    is_inherited: bool,
}

impl JournalHooks {
    pub(super) fn set_journal(&self, journal: &Arc<Journal>) {
        *lock(&self.journal) = Arc::downgrade(journal);
        lock(&self.spent_writes).clone_from(&journal.spent_writes);
    }

    fn journal(&self) -> Option<Arc<Journal>> {
        lock(&self.journal).upgrade()
    }

    fn events(&self) -> Option<Arc<EventLog>> {
        self.journal()?.events.clone()
    }

    /// What a run `within` a node tells also reaches the hooks of its caller.
    fn own_events(&self) -> Option<Arc<EventLog>> {
        self.events().filter(|_| !self.is_inherited)
    }

    fn own_journal(&self) -> Option<Arc<Journal>> {
        self.journal().filter(|_| !self.is_inherited)
    }
}

impl Hooks for JournalHooks {
    fn for_run_within(self: Arc<Self>, _: &str) -> Option<Arc<dyn Hooks>> {
        Some(Arc::new(Self {
            journal: Mutex::new(lock(&self.journal).clone()),
            // What such a run spends also reaches the hooks of its caller.
            spent_writes: Mutex::default(),
            is_inherited: true,
        }))
    }

    fn saves_errors(&self) -> bool {
        !self.is_inherited
    }

    fn keeps_events(&self) -> bool {
        true
    }

    fn note_event(&self, event: &Event, is_draft: bool) {
        self.own_events()
            .inspect(|events| events.note_event(event, is_draft));
    }

    fn note_discard(&self, part: Part<'_>) {
        self.own_events()
            .inspect(|events| events.note_discard(part));
    }

    fn note_retry(&self, attempt: u32, pause: Duration, error: &dyn Display, at: &Scope<'_>) {
        if let Some(events) = self.events() {
            events.note_retry(at.place.path().as_str(), attempt, pause, error.to_string());
        }
    }

    fn note_spending(&self, spending: &Spending<'_>) {
        let journal = self.journal();
        if let Some(spent) = &*lock(&self.spent_writes) {
            spent.add(spending.name, spending.amount);
            // With the driver gone, no later write would bring along what is held back.
            if journal.is_none() {
                spent.catch_up();
            }
        }
    }

    fn key(&self, place: &Place<'_>) -> Option<Key> {
        Some(self.own_journal()?.keys.of(place))
    }

    fn begin_work(
        &self,
        kind: WorkKind,
        inputs: &mut dyn Inputs,
        at: &Scope<'_>,
    ) -> Option<Result<Begun, Halt>> {
        begin_work(self.journal()?, kind, inputs, at).transpose()
    }

    fn earlier_tries(&self, at: &Scope<'_>) -> Option<FailedTries> {
        let journal = self.own_journal()?;
        let mut tries = lock(&journal.tries);
        let key = (!tries.is_empty()).then(|| at.key())?;
        let Tries { failed, next, .. } = tries.remove(&key)?;
        Some(FailedTries {
            count: failed,
            next,
        })
    }

    fn save_tries(&self, tries: Lazy<'_, FailedTries>, at: &Scope<'_>) -> Option<Saving> {
        let (journal, FailedTries { count, next }) = (self.own_journal()?, tries());
        Some(journal.save_tries(Tries {
            key: at.key(),
            owner: owner_at(&journal, at),
            failed: count,
            next,
        }))
    }

    fn release_signal(&self, pause: Option<Duration>) -> Option<BoxFuture<'static, ()>> {
        self.own_journal()?.release.signal(pause)
    }

    fn listen(&self, edges: Vec<Heard>, at: &Scope<'_>) -> Option<Box<dyn Listener>> {
        let journal = self.own_journal()?;
        let owner = owner_at(&journal, at);
        signal_edges::listen(journal, edges, owner, at)
    }

    fn interruption(&self, at: &Scope<'_>) -> Option<BoxFuture<'static, ()>> {
        let journal = self.own_journal()?;
        signal_edges::interruption(&journal, owner_at(&journal, at), at)
    }

    fn overriding_error(&self) -> Option<Error> {
        (self.journal().is_some() && is_runtime_shutting_down()).then(shutdown_error)
    }
}
