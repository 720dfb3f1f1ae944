//! What a run can be told before it starts.

use std::future::Future;
use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, select};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::base::Question;
use crate::node::outline::Outline;
use crate::runtime::hooks::{Hooks, Lazy, Mistake};
use crate::runtime::{Answerer, MonitorSettings, Origin};

#[derive(Default)]
pub struct Options<'a> {
    pub monitor: MonitorSettings,
    pub(crate) origin: Origin,
    pub timeout: Option<Duration>,
    pub cancels: Vec<BoxFuture<'a, ()>>,
    /// The name of the last method that gave the run a recording.
    pub recording_method: Option<&'static str>,
    /// Serves the monitor's answerer, and never finishes.
    pub(super) answering: Option<BoxFuture<'a, ()>>,
}

impl<'a> Options<'a> {
    /// Makes the run call `node` for real. `flow` is the name and the shape of what is run.
    pub fn live(&mut self, node: &str, flow: (&str, Outline)) {
        let (hooks, nodes) = (&mut self.monitor.hooks, flow.1.node_names(flow.0));
        if !hooks
            .iter()
            .rev()
            .any(|hooks| hooks.make_live(node, &nodes))
        {
            hooks.push(Arc::new(Mistake("`live` must follow `replay`".to_owned())));
        }
    }

    /// Serves a run's questions with `answer`, one at a time, as a prompt in a terminal must.
    ///
    /// The run polls this beside its work. Gates reach it by a channel, so that it may borrow.
    pub fn answer_with<F>(&mut self, mut answer: impl FnMut(Question) -> F + Send + 'a)
    where
        F: Future<Output: Serialize> + Send + 'a,
    {
        let (answerer, mut questions): (Answerer, _) = mpsc::unbounded_channel();
        let serve = async move {
            while let Some((question, mut reply)) = questions.recv().await {
                if reply.is_closed() {
                    continue;
                }
                let answered = answer(question).map(|answer| pocketflow_json::to_json(&answer));
                let answer = match select(pin!(answered), pin!(reply.closed())).await {
                    Either::Left((answer, _)) => answer,
                    Either::Right(_) => continue,
                };
                let _ = reply.send(answer);
            }
            std::future::pending().await
        };
        self.monitor.answerer = Some(answerer);
        self.answering = Some(Box::pin(serve));
    }
}

/// A `Recording`, or a pointer to one. It gives a run the hooks that fill it or play it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Recording`",
    label = "expected `&Recording`"
)]
pub trait AsRecording {
    /// `flow` gives the name and the shape of what is run.
    #[doc(hidden)]
    fn __recorder(&self, flow: Lazy<'_, (&'static str, Outline)>) -> Arc<dyn Hooks>;

    /// With `reuses`, a call that it lacks is made.
    #[doc(hidden)]
    fn __player(&self, reuses: bool) -> Arc<dyn Hooks>;
}

#[diagnostic::do_not_recommend]
impl<T: Deref<Target: AsRecording>> AsRecording for T {
    fn __recorder(&self, flow: Lazy<'_, (&'static str, Outline)>) -> Arc<dyn Hooks> {
        (**self).__recorder(flow)
    }

    fn __player(&self, reuses: bool) -> Arc<dyn Hooks> {
        (**self).__player(reuses)
    }
}

/// The methods that the builders of plain and durable runs share. Both have `options()` and an `'a`,
/// and import `AsRecording`, `Event` and `Question`.
#[macro_export]
#[doc(hidden)]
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
        pub fn observe(mut self, observer: impl FnMut(&Event) + Send + 'static) -> Self {
            self.options().monitor.observers.push(Box::new(observer));
            self
        }

        /// Takes the result of every `record` node's call, and every answer and signal, from
        /// `recording`, and skips sleeps. Other nodes run. A call that it lacks stops the run with
        /// [`NotRecorded`](crate::ErrorKind::NotRecorded), which shows where the input differs.
        pub fn replay(mut self, recording: &impl AsRecording) -> Self {
            self.options().monitor.hooks.push(recording.__player(false));
            self.options().recording_method = Some("replay");
            self
        }

        /// Takes from `recording` the result of each call that went well on the same input, and
        /// makes any other call.
        pub fn reuse(mut self, recording: &impl AsRecording) -> Self {
            self.options().monitor.hooks.push(recording.__player(true));
            self.options().recording_method = Some("reuse");
            self
        }

        /// Answers gates in place, one question at a time, as a prompt in a terminal does.
        pub fn answer_with<F>(mut self, answer: impl FnMut(Question) -> F + Send + 'a) -> Self
        where
            F: Future<Output: serde::Serialize> + Send + 'a,
        {
            self.options().answer_with(answer);
            self
        }
    };
}

pub(super) use builder_methods;
