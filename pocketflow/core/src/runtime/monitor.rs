//! What all the work of one run shares: its observers, limits and hooks. A run with no options has
//! no monitor, and pays for none.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::audience::{Audience, Observer};
use super::call::Call;
use super::hooks::{Hooks, Overrun, Spending};
use super::ledger::Ledger;
use super::loop_guard::LoopGuard;
use crate::base::{
    Amounts, Ending, Error, ErrorKind, Event, EventKind, Part, PathText, Question, SavedChange,
    lock,
};

/// Takes a question, and where to send its answer as JSON text.
pub type Answerer = mpsc::UnboundedSender<(Question, oneshot::Sender<Result<String, String>>)>;

#[derive(Default)]
pub struct MonitorSettings {
    pub(crate) caller: Option<Caller>,
    pub flow: Option<Arc<str>>,
    pub run_id: Option<Arc<str>>,
    pub observers: Vec<Observer>,
    pub answerer: Option<Answerer>,
    pub max_steps: Option<u64>,
    pub budget: Amounts,
    pub hooks: Vec<Arc<dyn Hooks>>,
}

/// The call of a node's function that has started a run `within` itself.
pub(crate) struct Caller {
    pub(super) monitor: Arc<Monitor>,
    pub(super) call: Arc<Call>,
    pub(super) path: PathText,
}

#[derive(Default)]
pub struct Monitor {
    caller: Option<Caller>,
    flow: Option<Arc<str>>,
    run_id: Option<Arc<str>>,
    group: OnceLock<Arc<str>>,
    hooks: Vec<Arc<dyn Hooks>>,
    audience: Mutex<Audience>,
    /// Whether this run or a caller has observers.
    is_observed: bool,
    /// Whether it has those, or a store keeps its events.
    is_heard: bool,
    is_paused: AtomicBool,
    /// Whether it has no caller, budget or hooks, so that a step need only be counted and told.
    only_watches: bool,
    answerer: Option<Answerer>,
    step_limit: OnceLock<StepLimit>,
    ledger: Ledger,
    stopping: Stopping,
}

struct StepLimit {
    max: u64,
    taken: AtomicU64,
    /// Kept once the limit is passed, so that no retry or `fallback` can hide that.
    passed: OnceLock<Error>,
    /// It takes the place of `max` in a run that was given none.
    loop_guard: Option<Box<LoopGuard>>,
}

impl StepLimit {
    fn new(max: u64) -> Self {
        Self {
            max,
            taken: AtomicU64::new(0),
            passed: OnceLock::new(),
            loop_guard: None,
        }
    }
}

#[derive(Default)]
struct Stopping {
    /// Whether this run or a caller has a time limit or can be cancelled.
    is_possible: AtomicBool,
    has_begun: AtomicBool,
    is_in_last_poll: AtomicBool,
    at: OnceLock<PathText>,
}

impl Monitor {
    /// A run `within` another takes on whatever it has not been given itself.
    pub(crate) fn new(settings: MonitorSettings, is_stoppable: bool) -> Self {
        let outer = settings.caller.as_ref().map(|caller| &*caller.monitor);
        let mut hooks = settings.caller.as_ref().map_or(Vec::new(), Caller::hooks);
        for own in settings.hooks {
            hooks.retain(|older| !own.replaces(&**older));
            hooks.push(own);
        }
        let only_watches = outer.is_none() && settings.budget.is_empty() && hooks.is_empty();
        let ledger = Ledger::default();
        ledger.restore(Amounts::new(), settings.budget);
        let is_observed =
            !settings.observers.is_empty() || outer.is_some_and(|outer| outer.is_observed);
        Self {
            is_heard: is_observed
                || outer.is_some_and(Self::is_heard)
                || hooks.iter().any(|hooks| hooks.keeps_events()),
            is_paused: AtomicBool::new(false),
            flow: settings.flow.or_else(|| outer?.flow.clone()),
            run_id: settings.run_id.or_else(|| outer?.run_id.clone()),
            group: OnceLock::new(),
            hooks,
            is_observed,
            audience: Mutex::new(Audience::new(settings.observers)),
            only_watches,
            answerer: settings.answerer.or_else(|| outer?.answerer.clone()),
            step_limit: (settings.max_steps)
                .map_or_else(OnceLock::new, |max| StepLimit::new(max).into()),
            ledger,
            stopping: Stopping {
                is_possible: (is_stoppable || outer.is_some_and(Self::is_stoppable)).into(),
                ..Stopping::default()
            },
            caller: settings.caller,
        }
    }

    pub fn answerer(&self) -> Option<&Answerer> {
        self.answerer.as_ref()
    }

    #[inline]
    pub fn hooks(&self) -> &[Arc<dyn Hooks>] {
        &self.hooks
    }

    #[inline]
    pub(super) fn only_watches(&self) -> bool {
        self.only_watches
    }

    pub(super) fn run_id(&self) -> Option<&str> {
        self.run_id.as_deref()
    }

    /// A stored run's group is known only once the run has been read.
    pub fn set_group(&self, group: &str) {
        self.group.get_or_init(|| group.into());
    }

    pub(super) fn group(&self) -> Option<&str> {
        let group = self.with_callers().find_map(|monitor| monitor.group.get());
        group.map(|group| &**group)
    }

    #[inline]
    fn with_callers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |inner| Some(&*inner.caller.as_ref()?.monitor))
    }

    #[inline]
    fn call(&self) -> Option<&Call> {
        Some(&self.caller.as_ref()?.call)
    }
}

impl Caller {
    /// The hooks that the run inherits.
    fn hooks(&self) -> Vec<Arc<dyn Hooks>> {
        let outer = self.monitor.hooks.iter().cloned();
        Vec::from_iter(outer.filter_map(|hooks| hooks.for_run_within(self.path.as_str())))
    }
}

/// Events.
impl Monitor {
    /// Tells the observers of this run and of its callers. The path is written in place, since it
    /// is large to move.
    #[inline]
    pub(super) fn tell(
        &self,
        write_path: impl FnOnce(&mut PathText),
        kind: impl FnOnce() -> EventKind,
    ) {
        if self.is_observed {
            let mut event = self.event(kind());
            write_path(&mut event.path);
            self.send(&mut event, None);
        }
    }

    /// The same for output, which a store keeps too, unless the `call` that it comes from is discarded.
    #[inline]
    pub(super) fn tell_output(
        &self,
        path: &PathText,
        kind: impl FnOnce() -> EventKind,
        call: Option<&Call>,
    ) {
        if self.is_heard {
            let mut event = self.event(kind());
            event.path.clone_from(path);
            self.send(&mut event, call);
        }
    }

    pub fn tell_finished(&self, at: PathText, action: &'static str, took: Duration) {
        if self.is_observed {
            let mut event = self.event(EventKind::Finished { action });
            (event.path, event.took) = (at, Some(took));
            self.send(&mut event, None);
        }
    }

    pub fn tell_asked(&self, question: Question) {
        let at = PathText::of(&question.path);
        self.tell(|path| *path = at, || EventKind::Asked { question });
    }

    /// Tells the observers of `error`, unless they have heard of it.
    pub(crate) fn report(&self, error: &mut Error) {
        if error.take_unreported() && self.is_heard {
            let mut event = Event::of_failure(self.flow.clone(), self.run_id.clone(), error);
            self.send(&mut event, None);
        }
    }

    #[inline]
    pub(super) fn is_heard(&self) -> bool {
        self.is_heard
    }

    /// Tells that the output of this `part` of the work no longer counts, if it has any.
    pub fn discard(&self, part: Part<'_>) {
        // An observer that has panicked must not be called again on the way out.
        if !self.is_heard || std::thread::panicking() {
            return;
        }
        for monitor in self.with_callers() {
            let mut audience = lock(&monitor.audience);
            (monitor.hooks.iter()).for_each(|hooks| hooks.note_discard(part));
            monitor.tell_discarded(audience.drafts.discard(part), &mut audience);
        }
    }

    fn tell_discarded(&self, paths: Vec<String>, audience: &mut Audience) {
        for path in paths {
            let mut event = self.event(EventKind::Discarded);
            event.path = PathText::Heap(path);
            audience.tell(&mut event, false);
        }
    }

    /// Tells the observers what a `change` in the saved work means for its output.
    pub fn note_saved_change(&self, change: SavedChange<'_>) {
        if self.is_observed {
            let mut audience = lock(&self.audience);
            let (discarded, held) = audience.drafts.apply(change);
            self.tell_discarded(discarded, &mut audience);
            for mut output in held {
                audience.tell(&mut output, false);
            }
        }
    }

    #[inline]
    fn event(&self, kind: EventKind) -> Event {
        Event::new(self.flow.clone(), self.run_id.clone(), kind)
    }

    fn send<'a>(&'a self, event: &mut Event, mut call: Option<&'a Call>) {
        let mut is_draft = true;
        for monitor in self.with_callers() {
            // Under the lock, so that the event cannot come after that of the next try.
            let mut audience = lock(&monitor.audience);
            if call.is_some_and(Call::is_discarded) {
                return;
            }
            is_draft &= !call.is_some_and(Call::is_over);
            audience.tell(event, is_draft);
            (monitor.hooks.iter()).for_each(|hooks| hooks.note_event(event, is_draft));
            call = monitor.call();
        }
    }

    /// Notes whether a stored run has come to a pause.
    pub fn note_pause(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Relaxed);
    }

    /// Tells this run's hooks and its own observers that it is over, and drops the observers.
    pub(crate) fn end(&self, error: Option<&Error>) {
        self.hooks.iter().for_each(|hooks| hooks.note_stop(false));
        if !self.is_observed {
            return;
        }
        let mut audience = std::mem::take(&mut *lock(&self.audience));
        if error.is_some() {
            self.tell_discarded(audience.drafts.discard(Part::ALL), &mut audience);
        }
        let mut event = self.event(EventKind::Ended);
        event.ending = Some(match error.map(Error::kind) {
            None | Some(ErrorKind::BadAnswer) if self.is_paused.load(Relaxed) => Ending::Paused,
            None => Ending::Finished,
            Some(ErrorKind::Cancelled) => Ending::Cancelled,
            Some(_) => Ending::Failed,
        });
        audience.tell(&mut event, false);
    }
}

/// The step limit.
impl Monitor {
    /// Sets the limit, unless the run has one.
    pub fn limit_steps(&self, max: u64) {
        self.step_limit.get_or_init(|| StepLimit::new(max));
    }

    /// Unless the run has a limit, allows each of its flows `max` steps between two waits.
    pub fn limit_loops(&self, max: u64) {
        self.step_limit.get_or_init(|| StepLimit {
            loop_guard: Some(Box::new(LoopGuard::new(max))),
            ..StepLimit::new(u64::MAX)
        });
    }

    /// Checks the step at `path`, before which the `flow` around it has run `visit` nodes.
    pub(super) fn check_loop(
        &self,
        flow: impl Fn() -> PathText,
        visit: u64,
        path: impl Fn() -> PathText,
    ) -> Result<(), Error> {
        // A run `within` a node goes by its own limit, if it has one.
        if let Some(limit) = self.step_limits().next()
            && let Some(guard) = &limit.loop_guard
            && !guard.allows(flow().as_str(), visit)
        {
            let (max, path) = (guard.max, path());
            let summary = format!(
                "a flow took {max} steps without a wait, and stopped before `{path}`; set `max_steps` to allow more"
            );
            return Err(self.stop_at_limit(limit, summary, &path));
        }
        Ok(())
    }

    /// Notes that the wait of the gate at `path` has ended.
    pub(crate) fn note_wait(&self, path: impl Fn() -> PathText) {
        for guard in (self.step_limits()).filter_map(|limit| limit.loop_guard.as_ref()) {
            guard.note_wait(path().as_str());
        }
    }

    #[inline]
    fn step_limits(&self) -> impl Iterator<Item = &StepLimit> {
        self.with_callers()
            .filter_map(|monitor| monitor.step_limit.get())
    }

    /// Counts a step against the limits of this run and of its callers.
    #[inline]
    pub(super) fn count_step(&self, path: impl Fn() -> PathText) -> Result<(), Error> {
        for limit in self.step_limits() {
            if limit.taken.fetch_add(1, Relaxed) >= limit.max {
                return Err(self.pass_limit(limit, &path()));
            }
        }
        Ok(())
    }

    #[cold]
    fn pass_limit(&self, limit: &StepLimit, path: &PathText) -> Error {
        let max = limit.max;
        let summary = format!("the run reached its limit of {max} steps before `{path}`");
        self.stop_at_limit(limit, summary, path)
    }

    fn stop_at_limit(&self, limit: &StepLimit, summary: String, path: &PathText) -> Error {
        let error = limit.passed.get_or_init(|| {
            let mut error = Error::of(ErrorKind::OutOfSteps, summary).at(path);
            self.report(&mut error);
            error
        });
        error.duplicate()
    }

    #[inline]
    pub(super) fn check_step_limit(&self) -> Result<(), Error> {
        self.step_limits()
            .find_map(|limit| limit.passed.get())
            .map_or(Ok(()), |error| Err(error.duplicate()))
    }
}

/// Spending, and what else stops the callers of a run `within` a node.
impl Monitor {
    /// Sets the totals that a stored run has so far, and adds to the budgets or replaces them.
    pub fn restore_spending(&self, totals: Amounts, budget: Amounts) {
        self.ledger.restore(totals, budget);
    }

    /// Adds to the totals of this run and of its callers. Even a discarded try's spending is told.
    pub fn spend(&self, path: &PathText, name: &str, amount: u64) {
        let (mut total, mut spender) = (0, path);
        for monitor in self.with_callers() {
            total = monitor.ledger.add(name, amount, || {
                let spending = Spending {
                    path: spender.as_str(),
                    name,
                    amount,
                    is_own: std::ptr::eq(monitor, self),
                };
                let hooks = monitor.hooks.iter();
                hooks.for_each(|hooks| hooks.note_spending(&spending));
            });
            spender = monitor.caller.as_ref().map_or(path, |caller| &caller.path);
        }
        if self.is_observed {
            let name = name.to_owned();
            let mut event = self.event(EventKind::Spent {
                name,
                amount,
                total,
            });
            event.path.clone_from(path);
            for monitor in self.with_callers() {
                lock(&monitor.audience).tell(&mut event, false);
            }
        }
    }

    /// The total of the outermost run.
    pub(super) fn spent(&self, name: &str) -> u64 {
        let outermost = self.with_callers().last().unwrap_or(self);
        outermost.ledger.total(name)
    }

    /// The ledgers that limit this run.
    pub(super) fn budgets(&self) -> impl Iterator<Item = &Ledger> {
        let ledgers = self.with_callers().map(|monitor| &monitor.ledger);
        ledgers.filter(|ledger| ledger.has_budget())
    }

    /// The budgets that are reached, but have stopped nothing so far. It is `None` until one is reached.
    pub fn harmless_overruns(&self) -> Option<Vec<Overrun>> {
        let ledgers = self.with_callers().map(|monitor| &monitor.ledger);
        let mut reached = ledgers.filter(|ledger| ledger.is_reached()).peekable();
        reached.peek()?;
        let harmless = reached.filter(|ledger| !ledger.has_refused());
        Some(Vec::from_iter(harmless.flat_map(Ledger::overruns)))
    }

    #[cold]
    fn allows_overruns(&self, ledger: &Ledger, path: &PathText) -> bool {
        ledger.overruns().iter().all(|overrun| {
            (self.hooks.iter()).any(|hooks| hooks.allows_overrun(overrun, path.as_str()))
        })
    }

    /// Fails once a budget is reached, or the call that this run is `within` has been stopped.
    #[inline]
    pub(crate) fn check_may_try(&self, path: impl Fn() -> PathText) -> Result<(), Error> {
        for monitor in self.with_callers() {
            if monitor.ledger.is_reached() && !self.allows_overruns(&monitor.ledger, &path()) {
                return Err(monitor.ledger.refusal(path(), |error| self.report(error)));
            }
            monitor.call().map_or(Ok(()), Call::check_stop)?;
        }
        Ok(())
    }

    /// How long this run waits for its caller to drop it, before it gives `error`.
    pub(crate) fn time_to_be_dropped(&self, error: &Error) -> Option<Duration> {
        let caller = self.caller.as_ref()?.path.as_str();
        (self.hooks.iter()).find_map(|hooks| hooks.time_to_be_dropped(error, caller))
    }

    /// Passes on an `error` that the node which started this run may not hide. The run's own
    /// budget, like its own step limit, is that node's business.
    pub(crate) fn pass_on(&self, error: &Error) {
        let stops = |caller: &Self| match error.kind() {
            _ if error.is_mistake() => true,
            ErrorKind::Stopped => true,
            ErrorKind::OverBudget => caller.ledger.is_reached(),
            _ => caller.hooks.iter().any(|hooks| hooks.stops_with(error)),
        };
        if let Some(call) = self.call()
            && self.with_callers().skip(1).any(stops)
        {
            call.stop_with(error);
        }
    }
}

/// Being stopped by a time limit or a cancellation.
impl Monitor {
    #[inline]
    pub(super) fn is_stoppable(&self) -> bool {
        self.stopping.is_possible.load(Relaxed)
    }

    pub(crate) fn make_stoppable(&self) {
        self.stopping.is_possible.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn is_closing(&self) -> bool {
        self.stopping.is_in_last_poll.load(Relaxed)
    }

    pub(super) fn while_closing<T>(&self, last_poll: impl FnOnce() -> T) -> T {
        let was_closing = self.stopping.is_in_last_poll.swap(true, Relaxed);
        let polled = last_poll();
        self.stopping.is_in_last_poll.store(was_closing, Relaxed);
        polled
    }

    /// Call this just before the run's work is dropped.
    pub(crate) fn begin_stopping(&self) {
        self.stopping.has_begun.store(true, Relaxed);
    }

    /// Keeps the first path that is given after the run has begun to stop.
    #[inline]
    pub(super) fn note_if_stopping(&self, path: impl FnOnce() -> PathText) {
        if self.stopping.has_begun.load(Relaxed) {
            self.stopping.at.get_or_init(path);
        }
    }

    /// Where the run was when it was stopped. It is empty if no node was running.
    pub(crate) fn stopped_at(&self) -> &str {
        self.stopping.at.get().map_or("", PathText::as_str)
    }
}
