//! Stopping a run from outside, by its time limit or a cancellation.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, Sleep};

use crate::base::{Error, ErrorKind, Halt};
use crate::runtime::{Monitor, last_poll};

/// What can stop a run.
pub(super) struct Stop<'a> {
    deadline: Option<(Duration, Pin<Box<Sleep>>)>,
    cancels: Vec<BoxFuture<'a, ()>>,
    /// Finishes when the run is cancelled from afar, or with an error when it has been taken away.
    pub(super) request: Option<BoxFuture<'static, Option<Error>>>,
    taken_away: Option<Error>,
    monitor: Arc<Monitor>,
    /// Kept once it is known, since a finished future must not be polled again.
    reason: Option<Reason>,
}

#[derive(Clone, Copy)]
enum Reason {
    Cancelled,
    OutOfTime(Duration),
}

impl<'a> Stop<'a> {
    /// The time limit starts now.
    pub(super) fn new(
        timeout: Option<Duration>,
        cancels: Vec<BoxFuture<'a, ()>>,
        monitor: Arc<Monitor>,
    ) -> Self {
        Self {
            deadline: timeout.map(|limit| (limit, Box::pin(tokio::time::sleep(limit)))),
            cancels,
            request: None,
            taken_away: None,
            monitor,
            reason: None,
        }
    }

    /// Sets a time limit that starts now, unless there is one.
    pub(super) fn limit_time(&mut self, limit: Duration) {
        self.monitor.make_stoppable();
        (self.deadline).get_or_insert_with(|| (limit, Box::pin(tokio::time::sleep(limit))));
    }

    fn reason(&mut self, task: &mut Context<'_>) -> Option<Reason> {
        self.reason = self.reason.or_else(|| self.new_reason(task));
        self.reason
    }

    pub(super) fn poll_error(&mut self, task: &mut Context<'_>) -> Option<Error> {
        self.reason(task).map(|reason| self.error(reason))
    }

    fn new_reason(&mut self, task: &mut Context<'_>) -> Option<Reason> {
        let mut cancels = self.cancels.iter_mut();
        if cancels.any(|cancel| cancel.as_mut().poll(task).is_ready()) {
            return Some(Reason::Cancelled);
        }
        if let Some(request) = &mut self.request
            && let Poll::Ready(taken_away) = request.as_mut().poll(task)
        {
            self.taken_away = taken_away;
            return Some(Reason::Cancelled);
        }
        let (limit, sleep) = self.deadline.as_mut()?;
        // The clock is read too, as the timer lags behind nodes that never wait.
        let passed = Instant::now() >= sleep.deadline() || sleep.as_mut().poll(task).is_ready();
        passed.then_some(Reason::OutOfTime(*limit))
    }

    fn error(&self, reason: Reason) -> Error {
        let path = self.monitor.stopped_at();
        if let Some(error) = &self.taken_away {
            return Error::of(error.kind(), error.to_string())
                .at(path)
                .in_outage();
        }
        let place = match path {
            "" => String::new(),
            path => format!(" at `{path}`"),
        };
        match reason {
            Reason::Cancelled => Error::of(
                ErrorKind::Cancelled,
                format!("the run was cancelled{place}"),
            ),
            Reason::OutOfTime(limit) => Error::of(
                ErrorKind::OutOfTime,
                format!("the run passed its time limit of {limit:?}{place}"),
            ),
        }
        .at(path)
    }
}

pin_project_lite::pin_project! {
    /// Polls a run's work until it is done, or drops it when the run is stopped.
    pub(super) struct UntilStopped<'s, 'a, F> {
        stop: Option<&'s mut Stop<'a>>,
        is_saved: bool,
        #[pin]
        work: Option<F>,
    }
}

impl<'s, 'a, F> UntilStopped<'s, 'a, F> {
    pub(super) fn new(stop: Option<&'s mut Stop<'a>>, work: F, is_saved: bool) -> Self {
        let work = Some(work);
        Self {
            stop,
            is_saved,
            work,
        }
    }
}

impl<T, F: Future<Output = Result<T, Halt>>> Future for UntilStopped<'_, '_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        if let Some(stop) = this.stop
            && let Some(reason) = stop.reason(task)
        {
            // As the work is dropped, it tells the monitor where it was.
            stop.monitor.begin_stopping();
            // A run that was taken away can save nothing, and another driver may have its work.
            if *this.is_saved
                && stop.taken_away.is_none()
                && let Some(work) = this.work.as_mut().as_pin_mut()
                && let Poll::Ready(Ok(ended)) = last_poll(&stop.monitor, work)
            {
                return Poll::Ready(Ok(ended));
            }
            this.work.set(None);
            return Poll::Ready(Err(stop.error(reason).into()));
        }
        let work = this.work.as_pin_mut();
        work.expect("a stopped run is not polled again").poll(task)
    }
}
