//! The driver: what sets up a run, runs its node and ends it, whether the run is stored or not.

use std::future::Future;
use std::sync::Arc;

use super::options::Options;
use super::stop::{Stop, UntilStopped};
use crate::base::Error;
use crate::base::encoding::Saver;
use crate::node::{Node, run_outside_flow};
use crate::runtime::{Monitor, Origin, Pace, Progress, Scope};

/// Owns what all the scopes of one run borrow.
pub(crate) struct Driver<'a> {
    pub(super) origin: Origin,
    pace: Pace,
    monitor: Option<Arc<Monitor>>,
    pub(super) stop: Option<Box<Stop<'a>>>,
}

impl<'a> Driver<'a> {
    /// Any time limit starts now.
    pub(crate) fn new(options: Option<Box<Options<'a>>>) -> Self {
        let mut driver = Self {
            origin: Origin::default(),
            pace: Pace::new(),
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

    #[cfg(feature = "__stored")]
    pub(crate) fn monitor(&self) -> Option<&Arc<Monitor>> {
        self.monitor.as_ref()
    }

    /// Runs `node` until it ends or the run is stopped. With `saving`, its steps are saved.
    pub(super) fn drive<'r, N: Node<S, A>, S: Send, A>(
        &'r mut self,
        node: &'r N,
        state: &'r mut S,
        saving: Option<(&'r Progress, Saver<S>)>,
    ) -> impl Future<Output = Result<A, Error>> + Send + use<'r, 'a, N, S, A> {
        let (progress, saver) = saving.unzip();
        let monitor = self.monitor.as_ref();
        let scope = Scope::top(&self.origin, node.__name(), &self.pace, monitor, progress);
        let work = run_outside_flow(node, state, scope, saver.unwrap_or(Saver::NONE));
        UntilStopped::new(self.stop.as_deref_mut(), work)
    }

    /// Tells the observers how the run ended.
    pub(crate) fn end<T>(self, mut result: Result<T, Error>) -> Result<T, Error> {
        if let Some(monitor) = &self.monitor {
            if let Err(error) = &mut result {
                monitor.report(error);
                monitor.pass_on(error);
            }
            monitor.end();
        }
        result
    }
}
