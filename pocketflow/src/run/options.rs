//! What a run can be told before it starts.

use std::future::Future;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::answerer::answerer;
use crate::base::Question;
use crate::record::recording::Recording;
use crate::runtime::{Mode, MonitorSettings, Origin, Playback};

#[derive(Default)]
pub(crate) struct Options<'a> {
    pub(crate) monitor: MonitorSettings,
    pub(crate) origin: Origin,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cancels: Vec<BoxFuture<'a, ()>>,
    /// Serves the monitor's answerer, and never finishes.
    pub(super) answering: Option<BoxFuture<'a, ()>>,
}

impl<'a> Options<'a> {
    /// The options of a stored run, whose events carry its id.
    #[cfg(feature = "__stored")]
    pub(crate) fn of_run(id: std::sync::Arc<str>) -> Box<Self> {
        let mut options = Box::<Self>::default();
        options.monitor.run_id = Some(id);
        options
    }

    pub(crate) fn play(&mut self, recording: &Recording, mode: Mode) {
        self.monitor.playback = Some(Playback::new(recording, mode).into());
    }

    pub(crate) fn answer_with<F>(&mut self, answer: impl FnMut(Question) -> F + Send + 'a)
    where
        F: Future<Output: Serialize> + Send + 'a,
    {
        let (answerer, answering) = answerer(answer);
        (self.monitor.answerer, self.answering) = (Some(answerer), Some(answering));
    }
}

/// The methods that the builders of plain and durable runs share. Both have `options()` and an `'a`.
macro_rules! builder_methods {
    () => {
        /// Stops with [`OutOfSteps`](crate::ErrorKind::OutOfSteps) before step `steps + 1` of this
        /// call. Steps count at every depth; a flow itself is no step. By default there is no limit.
        pub fn max_steps(mut self, steps: usize) -> Self {
            self.options().monitor.max_steps = Some(steps as u64);
            self
        }

        /// Starts no step or try once the run has [spent](crate::NodeContext::spend) `limit` of
        /// `name`. Tries in flight finish, and the run then stops with
        /// [`OverBudget`](crate::ErrorKind::OverBudget). A durable run keeps its budget until a later
        /// call gives another.
        pub fn budget(mut self, name: impl AsRef<str>, limit: u64) -> Self {
            let name = name.as_ref().to_owned();
            self.options().monitor.budget.insert(name, limit);
            self
        }

        /// Stops with [`OutOfTime`](crate::ErrorKind::OutOfTime) once the run has taken `limit`,
        /// dropping the work in flight.
        pub fn timeout(mut self, limit: std::time::Duration) -> Self {
            self.options().timeout = Some(limit);
            self
        }

        /// Stops with [`Cancelled`](crate::ErrorKind::Cancelled) as soon as `signal` finishes,
        /// dropping the work in flight. With several signals, the first one stops the run.
        pub fn cancel_on(mut self, signal: impl Future + Send + 'a) -> Self {
            self.options()
                .cancels
                .push(Box::pin(futures_util::FutureExt::map(signal, drop)));
            self
        }

        /// Adds an observer. It is called in the middle of the run, so it should return quickly.
        pub fn observe(
            mut self,
            observer: impl FnMut(&crate::base::Event) + Send + 'static,
        ) -> Self {
            self.options().monitor.observers.push(Box::new(observer));
            self
        }

        /// Takes the result of every `record` node's call, and every answer and signal, from
        /// `recording`, and skips sleeps. Other nodes run. A call that it lacks stops the run with
        /// [`NotRecorded`](crate::ErrorKind::NotRecorded), which shows where the input differs.
        pub fn replay(mut self, recording: &crate::record::recording::Recording) -> Self {
            self.options().play(recording, crate::runtime::Mode::Replay);
            self
        }

        /// Takes from `recording` the result of each call that went well on the same input, and
        /// makes any other call.
        pub fn reuse(mut self, recording: &crate::record::recording::Recording) -> Self {
            self.options().play(recording, crate::runtime::Mode::Reuse);
            self
        }

        /// Answers gates in place, one question at a time, as a prompt in a terminal does.
        pub fn answer_with<F>(
            mut self,
            answer: impl FnMut(crate::base::Question) -> F + Send + 'a,
        ) -> Self
        where
            F: Future<Output: serde::Serialize> + Send + 'a,
        {
            self.options().answer_with(answer);
            self
        }
    };
}

pub(crate) use builder_methods;
