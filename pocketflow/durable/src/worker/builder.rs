//! `DurableWorker`, the builder of a worker.

use std::future::{Future, pending};
use std::sync::Arc;

use pocketflow_core::base::{Action, Error, ErrorKind, Event};

use super::dispatcher::Dispatcher;
use super::task::Settings;
use crate::runs::StoredFlow;

const DEFAULT_SLOTS: usize = 100;

/// A worker that has not started yet, from [`worker`](crate::Durable::worker).
///
/// It drives every `Ready` run of its flow. It takes them from the [groups](crate::Drive::group) in
/// turn, and within one the longest ready first. A run that only waits holds no slot.
/// A run that fails or panics becomes `Failed`, and the worker goes on. Any number of workers, in
/// any number of processes, may share a store.
#[must_use = "a worker does nothing until `run` or `run_until` is awaited"]
pub struct DurableWorker<S, A = ()> {
    flow: Arc<StoredFlow<S, A>>,
    slots: usize,
    slots_per_group: usize,
    settings: Settings,
}

impl<S: Send + 'static, A: Action> DurableWorker<S, A> {
    pub(crate) fn new(flow: &Arc<StoredFlow<S, A>>) -> Self {
        Self {
            flow: Arc::clone(flow),
            slots: DEFAULT_SLOTS,
            slots_per_group: usize::MAX,
            settings: Settings::default(),
        }
    }

    /// How many runs it has at work at once. The default is 100.
    ///
    /// A run that has waited for a [`Limit`](crate::Limit) goes on as soon as it has its permit, even
    /// past this number or that of its group. To cap calls, give the limit `at_once`.
    pub fn slots(mut self, slots: usize) -> Self {
        self.slots = slots;
        self
    }

    /// How many of those slots the runs of one [group](crate::Drive::group) may hold, so that its
    /// long runs leave room for others. The runs that have no group are one group. The default is all.
    pub fn slots_per_group(mut self, slots: usize) -> Self {
        self.slots_per_group = slots;
        self
    }

    /// Fails a run with [`OutOfSteps`](ErrorKind::OutOfSteps) before it takes more than `steps`
    /// steps without a pause. A limit that the run was [enqueued](crate::Drive::enqueue) with comes first.
    ///
    /// With neither, a run fails so once any one flow in it has taken 10,000 steps without a wait.
    /// The items of a batch count apart.
    pub fn max_steps(mut self, steps: usize) -> Self {
        self.settings.max_steps = Some(steps as u64);
        self
    }

    /// The [`budget`](crate::Drive::budget) of each run that has none of its own for `name`.
    pub fn budget(mut self, name: impl AsRef<str>, limit: u64) -> Self {
        self.settings.budget.insert(name.as_ref().to_owned(), limit);
        self
    }

    /// Adds an observer of every run. The worker's own troubles, such as a store that is away,
    /// reach it as [`Failed`](crate::EventKind::Failed) events.
    pub fn observe(mut self, observer: impl FnMut(&Event) + Send + 'static) -> Self {
        self.settings.add_observer(Box::new(observer));
        self
    }

    /// Works until this future is dropped, which for the runs in flight is like a crash.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(pending::<()>()).await
    }

    /// Works until `shutdown` finishes, and then starts nothing new. Each run in flight goes on to
    /// its next saved step, checkpoint or pause between tries, and is left `Ready`.
    ///
    /// It fails only at once: with no slots, with a flow that cannot save all of its work, or with a
    /// rename or a migration that does not fit the flow.
    pub async fn run_until(self, shutdown: impl Future) -> Result<(), Error> {
        for (name, slots) in [
            ("slots", self.slots),
            ("slots_per_group", self.slots_per_group),
        ] {
            if slots == 0 {
                let summary = format!("a worker needs `{name}` to be at least 1");
                return Err(Error::of(ErrorKind::Failed, summary));
            }
        }
        self.flow.check_build(false)?;
        let dispatcher =
            Dispatcher::new(self.flow, (self.slots, self.slots_per_group), self.settings);
        dispatcher.work_until(shutdown).await;
        Ok(())
    }
}
