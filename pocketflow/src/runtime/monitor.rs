//! The observers and limits of a run. A run with no options has no monitor, and pays for none.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use tokio::sync::{mpsc, oneshot};

use super::call::Call;
use super::journal::Journal;
use super::ledger::Ledger;
use super::playback::Playback;
use super::recorder::Recorder;
use crate::base::{Error, ErrorKind, Event, EventKind, PathText, Question, lock};
use crate::record::Amounts;
use crate::record::recording::{Sheet, Status};

type Observer = Box<dyn FnMut(&Event) + Send>;

/// Takes a question, and where to send its answer as JSON text.
pub(crate) type Answerer =
    mpsc::UnboundedSender<(Question, oneshot::Sender<Result<String, String>>)>;

#[derive(Default)]
pub(crate) struct MonitorSettings {
    /// The monitor of the run that this one is `within`.
    pub(crate) caller: Option<Arc<Monitor>>,
    /// The call that started this run, if it is `within` a node.
    pub(crate) call: Option<Arc<Call>>,
    pub(crate) run_id: Option<Arc<str>>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) answerer: Option<Answerer>,
    pub(crate) max_steps: Option<u64>,
    pub(crate) budget: Amounts,
    /// The path of the node that this run is `within`.
    pub(crate) caller_path: PathText,
    /// Where its entries go, and where those for its store do.
    pub(crate) sheets: Vec<Arc<Sheet>>,
    pub(crate) stored_sheet: Option<Arc<Sheet>>,
    pub(crate) playback: Option<Arc<Playback>>,
}

#[derive(Default)]
pub(crate) struct Monitor {
    caller: Option<Arc<Monitor>>,
    call: Option<Arc<Call>>,
    caller_path: PathText,
    recorder: Option<Box<Recorder>>,
    stored_sheet: Option<Arc<Sheet>>,
    playback: Option<Arc<Playback>>,
    /// Of a stored run, while it is driven. A context may keep the monitor for longer.
    journal: OnceLock<Mutex<Weak<Journal>>>,
    run_id: Option<Arc<str>>,
    observers: Mutex<Vec<Observer>>,
    /// Whether this run or a caller has observers.
    is_observed: bool,
    /// Whether this run or a caller has a time limit or can be cancelled.
    is_stoppable: bool,
    /// Whether it has no caller, budget, recorder or playback.
    is_plain: bool,
    answerer: Option<Answerer>,
    max_steps: Option<u64>,
    steps: AtomicU64,
    /// Kept once the step limit is passed, so that no retry or `fallback` can hide that.
    out_of_steps: OnceLock<Error>,
    ledger: Ledger,
    is_stopping: AtomicBool,
    is_closing: AtomicBool,
    stopped_at: OnceLock<PathText>,
}

impl Monitor {
    /// A run `within` another takes on whatever it has not been given itself.
    pub(crate) fn new(mut settings: MonitorSettings, is_stoppable: bool) -> Self {
        let (caller, ledger) = (settings.caller.as_deref(), Ledger::default());
        let is_unlimited =
            caller.is_none() && settings.call.is_none() && settings.budget.is_empty();
        ledger.restore(Amounts::new(), settings.budget);
        settings.sheets.extend(settings.stored_sheet.clone());
        let outer = caller
            .and_then(Self::recorder)
            .zip(Some(settings.caller_path.as_str()));
        let is_stored = settings.stored_sheet.is_some();
        let recorder = (outer.is_some() || !settings.sheets.is_empty())
            .then(|| Box::new(Recorder::new(settings.sheets, is_stored, outer)));
        Self {
            is_plain: is_unlimited && recorder.is_none() && settings.playback.is_none(),
            ledger,
            recorder,
            stored_sheet: settings.stored_sheet,
            playback: settings.playback.or_else(|| caller?.playback.clone()),
            caller_path: settings.caller_path,
            run_id: settings.run_id.or_else(|| caller?.run_id.clone()),
            answerer: settings.answerer.or_else(|| caller?.answerer.clone()),
            is_observed: !settings.observers.is_empty()
                || caller.is_some_and(|caller| caller.is_observed),
            is_stoppable: is_stoppable || caller.is_some_and(|caller| caller.is_stoppable),
            observers: Mutex::new(settings.observers),
            max_steps: settings.max_steps,
            caller: settings.caller,
            call: settings.call,
            ..Self::default()
        }
    }

    pub(crate) fn answerer(&self) -> Option<&Answerer> {
        self.answerer.as_ref()
    }

    #[inline]
    pub(crate) fn recorder(&self) -> Option<&Recorder> {
        self.recorder.as_deref()
    }

    pub(crate) fn stored_sheet(&self) -> Option<&Arc<Sheet>> {
        self.stored_sheet.as_ref()
    }

    pub(crate) fn playback(&self) -> Option<&Playback> {
        self.playback.as_deref()
    }

    pub(crate) fn set_journal(&self, journal: &Arc<Journal>) {
        *lock(self.journal.get_or_init(Mutex::default)) = Arc::downgrade(journal);
    }

    #[inline]
    pub(crate) fn is_stored(&self) -> bool {
        self.journal.get().is_some()
    }

    /// Whether a step's start needs only to be counted and told.
    #[inline]
    pub(super) fn only_watches(&self) -> bool {
        self.is_plain && !self.is_stored()
    }

    /// The journal of the stored run that this one is, or is `within`.
    pub(crate) fn journal(&self) -> Option<Arc<Journal>> {
        self.with_callers().find_map(Self::own_journal)
    }

    pub(super) fn own_journal(&self) -> Option<Arc<Journal>> {
        lock(self.journal.get()?).upgrade()
    }

    pub(super) fn run_id(&self) -> Option<&str> {
        self.run_id.as_deref()
    }

    #[inline]
    fn with_callers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |monitor| monitor.caller.as_deref())
    }
}

/// Events.
impl Monitor {
    /// Tells the observers of this run and of its callers. With none, `event` is not called.
    pub(crate) fn tell(&self, event: impl FnOnce() -> (PathText, EventKind)) {
        if self.is_observed {
            let (path, kind) = event();
            self.tell_in_place(|empty| *empty = path, || kind);
        }
    }

    /// The same for an event of `call`, which nobody hears of once that call is discarded.
    pub(super) fn tell_from(
        &self,
        call: Option<&Call>,
        path: &PathText,
        kind: impl FnOnce() -> EventKind,
    ) {
        if self.is_observed {
            let mut event = self.event(kind());
            event.path.clone_from(path);
            self.send(&event, call);
        }
    }

    /// Like `tell`, with the path written straight into the event, since it is large to move.
    #[inline]
    pub(super) fn tell_in_place(
        &self,
        write_path: impl FnOnce(&mut PathText),
        kind: impl FnOnce() -> EventKind,
    ) {
        if self.is_observed {
            let mut event = self.event(kind());
            write_path(&mut event.path);
            self.send(&event, None);
        }
    }

    #[inline]
    fn event(&self, kind: EventKind) -> Event {
        Event {
            run_id: self.run_id.clone(),
            path: PathText::default(),
            kind,
        }
    }

    fn send<'a>(&'a self, event: &Event, mut call: Option<&'a Call>) {
        for monitor in self.with_callers() {
            // Under the lock, so that the event cannot come after that of the next try.
            let mut observers = lock(&monitor.observers);
            if call.is_some_and(Call::is_discarded) {
                return;
            }
            observers.iter_mut().for_each(|observer| observer(event));
            call = monitor.call.as_deref();
        }
    }

    /// Tells the observers of `error`, unless they have heard of it.
    pub(crate) fn report(&self, error: &mut Error) {
        if error.take_unreported() {
            self.tell(|| {
                let message = error.to_string();
                (PathText::of(error.path()), EventKind::Failed { message })
            });
        }
    }

    /// Tells this run's own observers that it is over, and drops them.
    pub(crate) fn end(&self) {
        self.recorder()
            .inspect(|recorder| recorder.close_inside("", Status::CutShort));
        let observers = std::mem::take(&mut *lock(&self.observers));
        for mut observer in observers {
            observer(&self.event(EventKind::Ended));
        }
    }
}

/// The step limit.
impl Monitor {
    /// Counts a step against the limits of this run and of its callers.
    #[inline]
    pub(super) fn count_step(&self, path: impl Fn() -> PathText) -> Result<(), Error> {
        for monitor in self.with_callers() {
            if let Some(max) = monitor.max_steps
                && monitor.steps.fetch_add(1, Relaxed) >= max
            {
                return Err(self.pass_limit(monitor, max, &path()));
            }
        }
        Ok(())
    }

    #[cold]
    fn pass_limit(&self, limited: &Self, max: u64, path: &PathText) -> Error {
        let summary = format!("the run reached its limit of {max} steps before `{path}`");
        let error = limited.out_of_steps.get_or_init(|| {
            let mut error = Error::of(ErrorKind::OutOfSteps, summary).at(path);
            self.report(&mut error);
            error
        });
        error.duplicate()
    }

    #[inline]
    pub(super) fn check_step_limit(&self) -> Result<(), Error> {
        self.with_callers()
            .find_map(|monitor| monitor.out_of_steps.get())
            .map_or(Ok(()), |error| Err(error.duplicate()))
    }
}

/// Spending, and what else stops the callers of a run `within` a node.
impl Monitor {
    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Adds to the totals of this run and of its callers. Even a discarded try's spending is told.
    pub(crate) fn spend(&self, path: &PathText, name: &str, amount: u64) {
        let (mut total, mut work) = (0, path);
        for monitor in self.with_callers() {
            if let Some(recorder) = monitor.recorder() {
                recorder.spend(work.as_str(), name, amount, std::ptr::eq(monitor, self));
            }
            work = &monitor.caller_path;
            let journal = monitor.own_journal();
            let save = |totals: &Amounts| journal.iter().for_each(|to| to.note_spent(totals));
            total = monitor.ledger.add(name, amount, save);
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
                lock(&monitor.observers)
                    .iter_mut()
                    .for_each(|observer| observer(&event));
            }
        }
    }

    /// The total of the outermost run.
    pub(super) fn spent(&self, name: &str) -> u64 {
        self.with_callers()
            .last()
            .unwrap_or(self)
            .ledger
            .total(name)
    }

    /// The ledgers that limit this run.
    pub(super) fn budgets(&self) -> impl Iterator<Item = &Ledger> {
        let ledgers = self.with_callers().map(Self::ledger);
        ledgers.filter(|ledger| ledger.has_budget())
    }

    /// Fails once a budget is reached, or the call that this run is `within` has been stopped.
    #[inline]
    pub(super) fn check_may_try(&self, path: impl Fn() -> PathText) -> Result<(), Error> {
        for monitor in self.with_callers() {
            if monitor.ledger.is_reached() {
                return Err(monitor.ledger.refusal(path(), |error| self.report(error)));
            }
            monitor.call.as_deref().map_or(Ok(()), Call::check_stop)?;
        }
        Ok(())
    }

    /// Passes on an `error` that the node which started this run may not hide. The run's own
    /// budget, like its own step limit, is that node's business.
    pub(crate) fn pass_on(&self, error: &Error) {
        let mut callers = self.with_callers().skip(1);
        let stops_caller = match error.kind() {
            ErrorKind::OverBudget => callers.any(|caller| caller.ledger.is_reached()),
            ErrorKind::NotRecorded => callers.any(|caller| caller.playback.is_some()),
            kind => kind == ErrorKind::Stopped,
        };
        if let Some(call) = self.call.as_ref().filter(|_| stops_caller) {
            call.stop_with(error);
        }
    }
}

/// Being stopped by a time limit or a cancellation.
impl Monitor {
    #[inline]
    pub(super) fn is_stoppable(&self) -> bool {
        self.is_stoppable
    }

    #[inline]
    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.load(Relaxed)
    }

    pub(super) fn while_closing<T>(&self, last_poll: impl FnOnce() -> T) -> T {
        let was_closing = self.is_closing.swap(true, Relaxed);
        let polled = last_poll();
        self.is_closing.store(was_closing, Relaxed);
        polled
    }

    /// Call this just before the run's work is dropped.
    pub(crate) fn begin_stopping(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    /// Keeps the first path that is given after the run has begun to stop.
    #[inline]
    pub(super) fn note_if_stopping(&self, path: impl FnOnce() -> PathText) {
        if self.is_stopping.load(Relaxed) {
            self.stopped_at.get_or_init(path);
        }
    }

    /// Where the run was when it was stopped. It is empty if no node was running.
    pub(crate) fn stopped_at(&self) -> &str {
        self.stopped_at.get().map_or("", PathText::as_str)
    }
}
