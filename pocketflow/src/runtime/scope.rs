//! What each piece of work is handed: its place, and the way to the rest of its run.

use std::future::Future;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, select, select_all};

use super::journal::Journal;
use super::monitor::Monitor;
use super::pace::Pace;
use super::place::{Origin, Place};
use super::progress::Progress;
use super::recorder::Recorder;
use super::share::Share;
use crate::base::{Error, EventKind, Key};
use crate::record::PieceId;

pub struct Scope<'a> {
    pub(crate) place: Place<'a>,
    pub(crate) pace: &'a Pace,
    /// The run's observers and limits, if it has any options.
    pub(crate) monitor: Option<&'a Arc<Monitor>>,
    /// What saves the steps here, if they are saved.
    pub(crate) progress: Option<&'a Progress>,
}

/// Going into a node's parts.
impl<'a> Scope<'a> {
    /// The scope of the node called `name` that a run begins with.
    pub(crate) fn top(
        origin: &'a Origin,
        name: &'static str,
        pace: &'a Pace,
        monitor: Option<&'a Arc<Monitor>>,
        progress: Option<&'a Progress>,
    ) -> Self {
        Self {
            place: Place::top(origin, name),
            pace,
            monitor,
            progress,
        }
    }

    #[inline]
    pub(crate) fn member(&'a self, name: &'static str, visit: u64) -> Self {
        let place = self.place.member(name, visit);
        Self { place, ..*self }
    }

    /// The scope of one branch of the fan-out here.
    pub(crate) fn branch(&self, name: &'static str) -> Self {
        let mut place = self.place;
        place.move_to(name);
        Self { place, ..*self }
    }

    /// The item's key is derived from `key_number`, or without one, from its index.
    pub(crate) fn item(&'a self, index: usize, key_number: Option<u32>) -> Self {
        let place = self.place.item(index, key_number);
        Self { place, ..*self }
    }

    /// The scope of saved `checkpoint` work.
    pub(crate) fn piece(&self, id: &'a PieceId, progress: &'a Progress) -> Self {
        Self {
            place: self.place.piece(id),
            progress: Some(progress),
            ..*self
        }
    }

    /// The driver's share of the run, if it has only a share, and the key that owns the work here.
    pub(crate) fn share(&self) -> Option<(&'a dyn Share, Key)> {
        let progress = self.progress?;
        Some((progress.journal().share()?, progress.key()))
    }

    /// A sub-flow has a state of its own, so its steps are saved only as part of a piece.
    pub(crate) fn sub_flow(&'a self, name: &'static str) -> Self {
        Self {
            place: self.place.inner(name),
            progress: self.progress.filter(|_| self.place.is_piece()),
            ..*self
        }
    }
}

impl Scope<'_> {
    /// The idempotency key of the work here. In a stored run, no rename changes it.
    #[inline]
    pub(crate) fn key(&self) -> Key {
        match self.monitor {
            Some(monitor) if monitor.is_stored() => self.stored_key(monitor),
            _ => self.place.key(),
        }
    }

    #[cold]
    fn stored_key(&self, monitor: &Monitor) -> Key {
        let journal = monitor.own_journal();
        match journal.as_deref().and_then(Journal::former_keys) {
            Some(former) => self.place.former_key(former),
            None => self.place.key(),
        }
    }
}

/// Speaking to the monitor, if there is one.
impl Scope<'_> {
    /// Tells the observers of something that happened here. With none, `kind` is not called.
    #[inline]
    pub(crate) fn tell(&self, kind: impl FnOnce() -> EventKind) {
        if let Some(monitor) = self.monitor {
            monitor.tell_in_place(|path| self.place.write_path(path), kind);
        }
    }

    /// Tells the observers of `error`, unless they have heard of it, and hands it back.
    #[cold]
    pub(crate) fn report(&self, mut error: Error) -> Error {
        if let Some(monitor) = self.monitor {
            self.record_failure(&error);
            // A provisional error is told only if it turns out to be the run's.
            if !error.is_provisional() {
                monitor.report(&mut error);
            }
        }
        error
    }

    /// Calls `note` with the run's recorder and the path here, if the run is recorded.
    #[inline]
    pub(crate) fn record(&self, note: impl FnOnce(&Recorder, &str)) {
        if let Some(recorder) = self.monitor.and_then(|monitor| monitor.recorder()) {
            self.with_path(|path| note(recorder, path));
        }
    }

    #[cold]
    fn with_path(&self, note: impl FnOnce(&str)) {
        note(self.place.path().as_str());
    }

    /// Begins the entry of the step or the item here, and tells any playback of a step.
    #[inline]
    pub(crate) fn record_start(&self, is_step: bool) {
        let is_saved_step = is_step && self.progress.is_some();
        self.record(|recorder, path| {
            recorder.begin(path, self.place.visits(), is_saved_step, || self.key())
        });
        if let Some(playback) = self
            .monitor
            .and_then(|monitor| monitor.playback())
            .filter(|_| is_step)
        {
            self.with_path(|path| playback.begin_step(path, self.place.visits()));
        }
    }

    /// Notes how the work here has ended, though its step goes on.
    #[inline]
    pub(crate) fn record_result<T>(&self, result: &Result<T, Error>) {
        match result {
            Ok(_) => self.record(Recorder::rest),
            Err(error) => self.record_failure(error),
        }
    }

    pub(crate) fn record_failure(&self, error: &Error) {
        if !error.is_waiting() && !error.is_provisional() {
            self.record(|recorder, path| recorder.fail(path, || error.to_string()));
        }
    }

    /// Fails if the run has passed its step limit. A run `within` a node can pass it, and the
    /// node might ignore that error, so the library asks after each of a node's functions.
    #[inline]
    pub(crate) fn check_step_limit(&self) -> Result<(), Error> {
        self.monitor
            .map_or(Ok(()), |monitor| monitor.check_step_limit())
    }

    /// Fails if no try may start, as when the run has spent its budget.
    #[inline]
    pub(crate) fn check_may_try(&self) -> Result<(), Error> {
        self.monitor.map_or(Ok(()), |monitor| {
            monitor.check_may_try(|| self.place.path())
        })
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.monitor
            .is_some_and(|monitor| monitor.budgets().next().is_some())
    }

    /// Awaits something that is not paid for, such as a pause, unless a budget is reached first.
    pub(crate) async fn within_budget<T>(&self, wait: impl Future<Output = T>) -> Result<T, Error> {
        let Some(monitor) = self.monitor.filter(|_| self.has_budget()) else {
            return Ok(wait.await);
        };
        let reached = select_all(
            monitor
                .budgets()
                .map(|ledger| Box::pin(ledger.until_reached())),
        );
        match select(pin!(wait), reached).await {
            Either::Left((waited, _)) => Ok(waited),
            Either::Right(_) => Err(self.check_may_try().expect_err("a budget stays reached")),
        }
    }

    /// The monitor for a context, which can `spend` in any run.
    pub(super) fn monitor_or_stand_in(&self) -> Arc<Monitor> {
        Arc::clone(
            self.monitor
                .unwrap_or_else(|| self.place.origin().stand_in_monitor()),
        )
    }

    /// Whether the work here is having its last poll, and must begin nothing. See `closing.rs`.
    #[inline]
    pub(crate) fn is_closing(&self) -> bool {
        self.monitor.is_some_and(|monitor| monitor.is_closing())
    }

    /// The run's journal, if a worker drives the run. A run `within` a node has none.
    #[inline]
    pub(crate) fn journal_under_worker(&self) -> Option<Arc<Journal>> {
        let journal = self.monitor?.own_journal();
        journal.filter(|journal| journal.supervision().is_some())
    }

    /// Whether some of the run's work has stopped so that its worker can let it go.
    pub(crate) fn has_stopped_early(&self) -> bool {
        self.journal_under_worker()
            .is_some_and(|journal| journal.has_stopped_early())
    }

    /// The monitor, if the work here has results to save before it is dropped.
    pub(crate) fn monitor_if_saving(&self) -> Option<&Monitor> {
        self.progress.and(self.monitor).map(Arc::as_ref)
    }
}

/// A run that is stopped drops its work, innermost first. That is how it learns where it was.
impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(monitor) = self.monitor {
            monitor.note_if_stopping(|| self.place.path());
        }
    }
}
