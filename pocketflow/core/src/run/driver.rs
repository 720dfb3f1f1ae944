//! The driver: what sets up a run, runs its node and ends it, whether the run is stored or not.

use std::future::{Future, poll_fn};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use pocketflow_json::Saver;

use super::options::Options;
use super::stop::{Stop, UntilStopped};
use crate::base::{Error, ErrorKind, Halt, PathText};
use crate::node::{Node, run_outside_flow};
use crate::runtime::hooks::Progress;
use crate::runtime::{Monitor, Origin, Scope, YieldCounter};

/// Owns what all the scopes of one run borrow.
pub struct Driver<'a> {
    pub origin: Origin,
    yields: YieldCounter,
    monitor: Option<Arc<Monitor>>,
    stop: Option<Box<Stop<'a>>>,
}

impl<'a> Driver<'a> {
    /// Any time limit starts now.
    pub fn new(options: Option<Box<Options<'a>>>) -> Self {
        let mut driver = Self {
            origin: Origin::default(),
            yields: YieldCounter::new(),
            monitor: None,
            stop: None,
        };
        if let Some(options) = options {
            driver.apply(*options);
        }
        driver
    }

    fn apply(&mut self, mut options: Options<'a>) {
        // This future needs polling beside the work, just as a cancellation that never comes.
        options.cancels.extend(options.answering);
        let is_stoppable = options.timeout.is_some() || !options.cancels.is_empty();
        let monitor = Arc::new(Monitor::new(options.monitor, is_stoppable));
        if is_stoppable {
            let stop = Stop::new(options.timeout, options.cancels, Arc::clone(&monitor));
            self.stop = Some(Box::new(stop));
        }
        (self.origin, self.monitor) = (options.origin, Some(monitor));
    }

    pub fn monitor(&self) -> Option<&Arc<Monitor>> {
        self.monitor.as_ref()
    }

    /// Runs `node` until it ends or the run is stopped. With `saving`, its steps are saved.
    pub fn drive<'r, N: Node<S, A>, S: Send, A>(
        &'r mut self,
        node: &'r N,
        state: &'r mut S,
        saving: Option<(&'r Arc<dyn Progress>, Saver<S>)>,
    ) -> impl Future<Output = Result<A, Halt>> + Send + use<'r, 'a, N, S, A> {
        let (progress, saver) = saving.unzip();
        let monitor = self.monitor.as_ref();
        let scope = Scope::top(&self.origin, node.__name(), &self.yields, monitor, progress);
        let work = run_outside_flow(node, state, scope, saver.unwrap_or(Saver::NONE));
        UntilStopped::new(self.stop.as_deref_mut(), work, progress.is_some())
    }

    /// Stops the run once `request` finishes: as cancelled, or with the error that it gives. The run
    /// yields no more often on this account, so it must be one that waits at every step.
    pub fn stop_on(&mut self, request: BoxFuture<'static, Option<Error>>) {
        self.stop().request = Some(request);
    }

    /// Sets a time limit that starts now, unless the run has one.
    pub fn limit_time(&mut self, limit: Duration) {
        self.stop().limit_time(limit);
    }

    fn stop(&mut self) -> &mut Stop<'a> {
        let monitor = Arc::clone(self.monitor.get_or_insert_default());
        let new = || Box::new(Stop::new(None, Vec::new(), monitor));
        self.stop.get_or_insert_with(new)
    }

    /// Gives the run's error, once it has been stopped.
    pub fn poll_stopped(&mut self, task: &mut Context<'_>) -> Poll<Error> {
        let error = self.stop.as_mut().and_then(|stop| stop.poll_error(task));
        error.map_or(Poll::Pending, Poll::Ready)
    }

    /// The error with which a plain run ends. If a hook expects the run to be dropped or stopped
    /// instead, as the loser of a race is, this first leaves time for that.
    pub(super) async fn linger(&mut self, error: Error) -> Error {
        let Some(time) = (self.monitor()).and_then(|monitor| monitor.time_to_be_dropped(&error))
        else {
            return error;
        };
        let stopped = poll_fn(|task| self.poll_stopped(task));
        let stopped = Box::pin(tokio::time::timeout(time, stopped));
        stopped.await.unwrap_or(error)
    }

    /// Tells the observers how the run ended.
    pub fn end<T>(self, mut result: Result<T, Error>) -> Result<T, Error> {
        if let Some(monitor) = &self.monitor {
            if let Err(error) = &mut result {
                // The failure that a provisional error has waited for may be the budget.
                if error.is_provisional()
                    && let Err(refusal) = monitor.check_may_try(|| PathText::of(error.path()))
                {
                    *error = refusal;
                }
                monitor.report(error);
                monitor.pass_on(error);
            }
            monitor.end(result.as_ref().err());
        }
        result
    }
}

/// Waits for `run` on a runtime of its own, for code that is not async.
#[track_caller]
pub fn block_on<T>(run: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| {
        Error::of(ErrorKind::Failed, "could not start a runtime").because(error)
    })?;
    let result = runtime.block_on(run);
    // Dropping the runtime would wait for abandoned work on its blocking threads.
    runtime.shutdown_background();
    result
}
