//! The builder of a plain run.

use std::future::{Future, IntoFuture};
use std::marker::PhantomData;
use std::pin::Pin;

use super::driver::{Driver, block_on};
use super::options::{AsRecording, Options, builder_methods};
use super::stream::RunStream;
use crate::base::{Error, Event, Question};
use crate::node::outline::Outliner;
use crate::node::{Node, outline_of};
use crate::runtime::{NodeContext, trace};

/// A run that has not started yet, from [`Node::run`]. Await it, or call
/// [`blocking`](Self::blocking). Either gives the action that the node or flow ended with.
#[must_use = "a run does nothing until it is awaited, or `.blocking()` is called"]
pub struct Run<'a, N, S, A = ()> {
    node: &'a N,
    state: &'a mut S,
    options: Option<Box<Options<'a>>>,
    action: PhantomData<fn() -> A>,
}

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

    /// For a run started inside a node: takes on that node's path, observers, step limit, budget,
    /// recordings, answerer and key.
    pub fn within(mut self, cx: &NodeContext) -> Self {
        let options = self.options();
        options.monitor.caller = Some(cx.as_caller());
        options.origin = cx.inner_origin();
        self
    }

    /// Adds an entry to `recording` for each try, item and wait, however the run ends.
    pub fn record(mut self, recording: &impl AsRecording) -> Self
    where
        N: Node<S, A>,
    {
        let (node, name) = (self.node, self.node.__name());
        let flow = || (name, outline_of(name, node, &mut Outliner::default()));
        let recorder = recording.__recorder(&flow);
        self.options().monitor.hooks.push(recorder);
        self
    }

    /// After [`replay`](Self::replay): calls `node`, and all inside it, for real. It is a name, or a path
    /// without indices. No other `record` node is ever called, so one whose input then differs gives
    /// `NotRecorded`. A name that the flow lacks gives `Failed`, before the first step.
    pub fn live(mut self, node: impl AsRef<str>) -> Self
    where
        N: Node<S, A>,
    {
        let name = self.node.__name();
        let outline = outline_of(name, self.node, &mut Outliner::default());
        self.options().live(node.as_ref(), (name, outline));
        self
    }

    /// The run as a `Stream` of its events, which drives it as it is read. Await the stream
    /// afterwards for the result.
    pub fn stream(self) -> RunStream<'a, A>
    where
        N: Node<S, A>,
        S: Send,
        A: 'a,
    {
        RunStream::new(|observer| self.observe(observer).into_future())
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
        block_on(self.into_future())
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
            let mut driver = Driver::new(options);
            let error = match driver.drive(node, state, None).await {
                Ok(action) => return driver.end(Ok(action)),
                Err(halt) => halt.into_error(),
            };
            let error = driver.linger(error).await;
            driver.end(Err(error))
        }))
    }
}
