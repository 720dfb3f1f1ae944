//! What each piece of work is handed: its place, and the way to the rest of its run.

use std::future::{Future, pending};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::future::{Either, select, select_all};

use super::hooks::{Heard, Hooks, Listener, Note, OpenCheckpoint, Progress};
use super::monitor::Monitor;
use super::place::{Origin, Place, Role};
use super::strands::Strands;
use super::yield_counter::YieldCounter;
use crate::base::{Error, ErrorKind, EventKind, Halt, Key, Part, SavedError, Suspension};

pub struct Scope<'a> {
    pub place: Place<'a>,
    pub(crate) yields: &'a YieldCounter,
    /// The run's observers, limits and hooks, if it has any options.
    pub monitor: Option<&'a Arc<Monitor>>,
    /// What saves the steps here, if they are saved.
    pub progress: Option<&'a Arc<dyn Progress>>,
}

/// Going into a node's parts.
impl<'a> Scope<'a> {
    /// The scope of the node called `name` that a run begins with.
    pub(crate) fn top(
        origin: &'a Origin,
        name: &'static str,
        yields: &'a YieldCounter,
        monitor: Option<&'a Arc<Monitor>>,
        progress: Option<&'a Arc<dyn Progress>>,
    ) -> Self {
        Self {
            place: Place::new(Role::Top(origin), name, 0),
            yields,
            monitor,
            progress,
        }
    }

    #[inline]
    pub(crate) fn member(&'a self, name: &'static str, visit: u64) -> Self {
        let place = Place::new(Role::Member(&self.place), name, visit);
        Self { place, ..*self }
    }

    /// The scope of one branch of the fan-out here.
    pub(crate) fn branch(&self, name: &'static str) -> Self {
        let mut place = self.place;
        place.move_to(name);
        Self { place, ..*self }
    }

    pub(crate) fn item(&'a self, index: usize) -> Self {
        let place = Place::new(Role::Item(&self.place), "[]", index as u64);
        Self { place, ..*self }
    }

    pub(crate) fn checkpoint(&self, open: &'a OpenCheckpoint) -> Self {
        Self {
            place: Place::new(
                Role::Checkpoint(&open.place),
                "",
                self.place.visits().into(),
            ),
            progress: open.progress.as_ref(),
            ..*self
        }
    }

    /// The same place, for work that is not saved.
    #[inline]
    pub(crate) fn unsaved(&self) -> Self {
        let progress = None;
        Self { progress, ..*self }
    }

    /// A sub-flow has a state of its own, so its steps are saved only as part of a checkpoint.
    pub(crate) fn sub_flow(&'a self, name: &'static str) -> Self {
        let is_saved = matches!(self.place.role(), Role::Checkpoint(_));
        Self {
            place: Place::new(Role::Inner(&self.place), name, 0),
            progress: self.progress.filter(|_| is_saved),
            ..*self
        }
    }
}

/// Speaking to observers and hooks.
impl Scope<'_> {
    #[inline]
    pub(crate) fn hooks(&self) -> &[Arc<dyn Hooks>] {
        self.monitor.map_or(&[], |monitor| monitor.hooks())
    }

    /// Puts a question to the hooks, newest first, until one has an answer.
    #[inline]
    pub(crate) fn ask_hooks<T>(&self, mut ask: impl FnMut(&dyn Hooks) -> Option<T>) -> Option<T> {
        self.hooks().iter().rev().find_map(|hooks| ask(&**hooks))
    }

    /// Whether a hook makes the `exec` here fail, or else the node as a whole.
    #[inline]
    pub(crate) fn must_fail(&self, is_exec: bool) -> bool {
        !self.hooks().is_empty() && self.is_made_to_fail(is_exec)
    }

    /// Inlined, this would slow down every step of a plain run.
    #[cold]
    #[inline(never)]
    fn is_made_to_fail(&self, is_exec: bool) -> bool {
        (self.hooks().iter()).any(|hooks| hooks.forces_failure(is_exec, self))
    }

    /// What listens for the `Signal` edges of the member here. A replay comes before a store.
    pub(crate) fn listen(&self, edges: impl Fn() -> Vec<Heard>) -> Option<Box<dyn Listener>> {
        (self.hooks().iter()).find_map(|hooks| hooks.listen(edges(), self))
    }

    #[inline]
    pub fn note(&self, note: Note<'_>) {
        for hooks in self.hooks() {
            hooks.note(&note, self);
        }
    }

    /// Notes how the work here has ended, though its step goes on.
    #[inline]
    pub(crate) fn note_result<T>(&self, result: &Result<T, Halt>) {
        match result {
            Ok(_) => self.note(Note::WorkDone),
            Err(Halt::Failed(error)) => self.note_failure(error),
            Err(Halt::Suspended(_)) => {}
        }
    }

    pub(crate) fn note_failure(&self, error: &Error) {
        if !error.is_provisional() {
            self.note(Note::Failed(error));
        }
    }

    /// The idempotency key of the work here.
    #[inline]
    pub fn key(&self) -> Key {
        let given = self.ask_hooks(|hooks| hooks.key(&self.place));
        given.unwrap_or_else(|| self.place.key())
    }

    /// Tells the observers of something that happened here. With none, `kind` is not called.
    #[inline]
    pub(crate) fn tell(&self, kind: impl FnOnce() -> EventKind) {
        if let Some(monitor) = self.monitor {
            monitor.tell(|path| self.place.write_path(path), kind);
        }
    }

    /// Tells the observers of a failure, unless they have heard of it, and hands it back.
    #[cold]
    pub(crate) fn report(&self, mut halt: Halt) -> Halt {
        if let Halt::Failed(error) = &mut halt {
            self.report_error(error);
        }
        halt
    }

    /// Tells that the unfinished output of the flow around this step no longer counts. That takes in
    /// the branches of a fan-out, whose paths lie beside its own.
    #[cold]
    pub(crate) fn discard_output_in_flow(&self) {
        if let Some(monitor) = self.monitor.filter(|monitor| monitor.is_heard())
            && let Role::Member(flow) = self.place.role()
        {
            monitor.discard(Part::Inside(flow.path().as_str()));
        }
    }

    pub(crate) fn report_error(&self, error: &mut Error) {
        // A provisional error is told only if it turns out to be the run's.
        if let Some(monitor) = self.monitor.filter(|_| !error.is_provisional()) {
            self.note(Note::Failed(error));
            monitor.discard(Part::At(self.place.path().as_str()));
            monitor.report(error);
        }
    }

    /// `error` as an `Err` edge or `keep_going` hands it on. A stored run gives the form that it
    /// would have after a restart, so that a restart cannot change the route.
    pub(crate) fn error_to_route(&self, error: Error) -> Error {
        match self.hooks().iter().any(|hooks| hooks.saves_errors()) {
            true => SavedError::of(&error).into_error(),
            false => error,
        }
    }

    /// The monitor for a context, which can `spend` in any run.
    pub(super) fn monitor_or_stand_in(&self) -> Arc<Monitor> {
        let stand_in = || self.place.origin().stand_in_monitor();
        Arc::clone(self.monitor.unwrap_or_else(stand_in))
    }
}

/// Limits, and stopping.
impl Scope<'_> {
    /// Fails if the run has passed its step limit. A run `within` a node can pass it, and the
    /// node might ignore that error, so the library asks after each of a node's functions.
    #[inline]
    pub(crate) fn check_step_limit(&self) -> Result<(), Error> {
        self.monitor
            .map_or(Ok(()), |monitor| monitor.check_step_limit())
    }

    /// Fails if no try may start, as when the run has spent its budget.
    #[inline]
    pub fn check_may_try(&self) -> Result<(), Error> {
        self.monitor.map_or(Ok(()), |monitor| {
            monitor.check_may_try(|| self.place.path())
        })
    }

    /// The same before a step's `prep`. Work that an earlier driver began may have no try left to
    /// make, so it is refused only when it comes to one.
    pub(crate) fn check_may_begin_work(&self) -> Result<(), Error> {
        let has_begun = || (self.progress).is_some_and(|progress| progress.has_begun(self));
        match has_begun() {
            true => Ok(()),
            false => self.check_may_try(),
        }
    }

    /// Fails if the run is stopping for a reason of its own. That reason may be the cause of a
    /// node's failure, so no retry, `fallback` or `keep_going` gets to see the failure.
    #[cold]
    pub(crate) fn check_not_stopping(&self) -> Result<(), Halt> {
        self.check_step_limit()?;
        self.check_not_closing()?;
        let overriding = self.ask_hooks(|hooks| hooks.overriding_error());
        overriding.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Fails if the work here is having its [last poll](Self::last_poll), and must begin nothing.
    #[inline]
    pub(crate) fn check_not_closing(&self) -> Result<(), Suspension> {
        match self.monitor.is_some_and(|monitor| monitor.is_closing()) {
            true => Err(Suspension::Closing),
            false => Ok(()),
        }
    }

    /// Whether `error` only opens a gate again, which is no reason to drop the work beside it.
    pub(crate) fn is_refusal(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::BadAnswer
            && (self.progress).is_some_and(|progress| progress.goes_on_after_refusal())
    }

    /// Lets `work` save what has arrived, if steps are saved here. It must be dropped afterwards.
    pub(crate) fn last_poll(&self, work: Pin<&mut impl Future>) {
        if let Some(monitor) = self.progress.and(self.monitor) {
            let _ = last_poll(monitor, work);
        }
    }

    /// Awaits something that is not paid for, unless a budget is reached first.
    pub async fn within_budget<T>(&self, wait: impl Future<Output = T>) -> Result<T, Error> {
        let budgets = self
            .monitor
            .into_iter()
            .flat_map(|monitor| monitor.budgets());
        let reached = Vec::from_iter(budgets.map(|ledger| Box::pin(ledger.until_reached())));
        if reached.is_empty() {
            return Ok(wait.await);
        }
        let mut wait = pin!(wait);
        if let Either::Left((waited, _)) = select(wait.as_mut(), select_all(reached)).await {
            return Ok(waited);
        }
        // A hook may allow the work all the same.
        self.check_may_try()?;
        Ok(wait.await)
    }

    /// Counts so many more parts of the run as being at work, until what this gives is dropped.
    #[inline]
    pub(crate) fn strands(&self, added: isize) -> Strands<'_> {
        Strands::new(self.monitor.map(Arc::as_ref), added)
    }

    /// Whether anything could cut an [`idle`](Self::idle) wait short.
    pub(crate) fn may_end_idling(&self) -> bool {
        let has_budget = |monitor: &Arc<Monitor>| monitor.budgets().next().is_some();
        !self.hooks().is_empty() || self.monitor.is_some_and(has_budget)
    }

    /// Awaits a `pause` or a permit, unless a budget is reached or the driver lets go of the run.
    pub(crate) async fn idle<T>(
        &self,
        wait: impl Future<Output = T>,
        pause: Option<Duration>,
    ) -> Result<T, Halt> {
        let released = self.ask_hooks(|hooks| hooks.release_signal(pause));
        let released = released.unwrap_or_else(|| Box::pin(pending()));
        match self.within_budget(select(pin!(wait), released)).await? {
            Either::Left((waited, _)) => Ok(waited),
            Either::Right(_) => Err(Suspension::Released.into()),
        }
    }
}

/// A reply may be in, and paid for, though its future has not been polled since. So a stored run's
/// work gets one last poll, in which results are saved but nothing new begins and no failure counts.
pub(crate) fn last_poll<F: Future>(monitor: &Monitor, work: Pin<&mut F>) -> Poll<F::Output> {
    // Tokio would otherwise hold results back once the task has had its share of them.
    let work = pin!(tokio::task::unconstrained(work));
    monitor.while_closing(|| work.poll(&mut Context::from_waker(Waker::noop())))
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
