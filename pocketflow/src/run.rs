//! Running a node.

use std::future::{Future, IntoFuture};
use std::marker::PhantomData;
use std::pin::{Pin, pin};

use crate::context::NodeContext;
use crate::encoding::Saver;
use crate::error::Error;
use crate::node::Node;
use crate::scope::{Origin, Scope};
use crate::session::{self, Options};
use crate::{step, trace};

/// A run that has not started yet, from [`Node::run`]. Await it, or call
/// [`blocking`](Self::blocking). Either gives the action that the node or flow ended with.
#[must_use = "a run does nothing until it is awaited, or `.blocking()` is called"]
pub struct Run<'a, N, S, A = ()> {
    node: &'a N,
    state: &'a mut S,
    options: Option<Box<Options<'a>>>,
    action: PhantomData<fn() -> A>,
}

/// The methods that this builder shares with a durable run's. Both have `options`, and an `'a`.
macro_rules! builder_methods {
    () => {
        /// Stops with [`OutOfSteps`](crate::ErrorKind::OutOfSteps) before step `steps + 1` of this
        /// call. Steps count at every depth; a flow itself is no step. By default there is no limit.
        pub fn max_steps(mut self, steps: usize) -> Self {
            self.options().max_steps = Some(steps as u64);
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
        pub fn observe(mut self, observer: impl FnMut(&crate::Event) + Send + 'static) -> Self {
            self.options().observers.push(Box::new(observer));
            self
        }

        /// Answers gates in place, one question at a time, as a prompt in a terminal does.
        pub fn answer_with<F>(
            mut self,
            answer: impl FnMut(crate::Question) -> F + Send + 'a,
        ) -> Self
        where
            F: Future<Output: serde::Serialize> + Send + 'a,
        {
            self.options().answerer = Some(crate::gate::answerer(answer));
            self
        }
    };
}

#[cfg(feature = "sqlite")]
pub(crate) use builder_methods;

impl<'a, N, S, A> Run<'a, N, S, A> {
    pub(crate) fn new(node: &'a N, state: &'a mut S) -> Self {
        Self {
            node,
            state,
            options: None,
            action: PhantomData,
        }
    }

    fn options(&mut self) -> &mut Options<'a> {
        self.options.get_or_insert_default()
    }

    builder_methods!();

    /// For a run started inside a node: takes on that node's path, observers, step limit, answerer and key.
    pub fn within(mut self, cx: &NodeContext) -> Self {
        let options = self.options();
        options.caller.clone_from(&cx.watch);
        options.origin = Some(Origin {
            path: cx.path.clone(),
            key: cx.inner_key(),
        });
        self
    }

    /// Runs to the end on this thread, for code that is not async.
    ///
    /// # Panics
    ///
    /// If it is called from async code. Await the run there.
    #[track_caller]
    pub fn blocking(self) -> Result<A, Error>
    where
        Self: IntoFuture<Output = Result<A, Error>>,
    {
        session::block_on(self.into_future())
    }
}

impl<'a, N: Node<S, A>, S: Send, A: 'a> IntoFuture for Run<'a, N, S, A> {
    type Output = Result<A, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self {
            node,
            state,
            options,
            ..
        } = self;
        Box::pin(trace::run(async move {
            let (root, mut stop) = session::begin(options);
            let raced = {
                let scope = Scope::top(&root, node.__name(), None);
                stop.race(pin!(step::alone(node, state, &scope, Saver::NONE)))
                    .await
            };
            session::end(
                &root,
                raced.unwrap_or_else(|stopped| Err(stopped.into_error(&root))),
            )
        }))
    }
}
