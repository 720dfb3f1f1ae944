//! A run as a stream of its events.

use std::future::IntoFuture;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::Stream;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

use crate::base::{Error, Event};

/// The events of a run, from [`Run::stream`](crate::Run::stream). The run goes on only while this is
/// read, and dropping it drops the run.
///
/// Await it for the run's result, after its last event or in place of the rest.
#[must_use = "a run does nothing until its stream is read or awaited"]
pub struct RunStream<'a, T> {
    events: mpsc::UnboundedReceiver<Event>,
    run: State<'a, T>,
}

enum State<'a, T> {
    Running(BoxFuture<'a, Result<T, Error>>),
    Over(Box<Result<T, Error>>),
}

impl<'a, T> RunStream<'a, T> {
    /// `start` gives the run, with the observer added to it.
    #[doc(hidden)]
    pub fn new(
        start: impl FnOnce(Box<dyn FnMut(&Event) + Send>) -> BoxFuture<'a, Result<T, Error>>,
    ) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let run = State::Running(start(Box::new(move |event| {
            drop(sender.send(event.clone()))
        })));
        Self { events, run }
    }
}

impl<T> Stream for RunStream<'_, T> {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Event>> {
        // The run waits while events are unread, so a slow reader does not make them pile up.
        if self.events.is_empty()
            && let State::Running(run) = &mut self.run
            && let Poll::Ready(result) = run.as_mut().poll(task)
        {
            self.run = State::Over(Box::new(result));
            self.events.close();
        }
        match (self.events.poll_recv(task), &self.run) {
            // The run has dropped its observers, but has yet to give its result.
            (Poll::Ready(None), State::Running(_)) => Poll::Pending,
            (polled, _) => polled,
        }
    }
}

impl<'a, T: Send + 'a> IntoFuture for RunStream<'a, T> {
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        match self.run {
            State::Running(run) => run,
            State::Over(result) => Box::pin(std::future::ready(*result)),
        }
    }
}
