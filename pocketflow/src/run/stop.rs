//! Stopping a run from outside, by its time limit or a cancellation.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, Sleep};

use crate::base::{Error, ErrorKind};
use crate::runtime::{Monitor, closing};

/// What can stop a run.
pub(super) struct Stop<'a> {
    deadline: Option<(Duration, Pin<Box<Sleep>>)>,
    cancels: Vec<BoxFuture<'a, ()>>,
    /// Finishes when someone cancels the stored run, or with an error when it loses its lease.
    pub(super) request: Option<BoxFuture<'static, Option<Error>>>,
    lost_lease: Option<Error>,
    monitor: Arc<Monitor>,
    /// Kept once it is known, since a finished future must not be polled again.
    reason: Option<Reason>,
    /// Finishes when the run has waited long enough for its store after being stopped.
    #[cfg(feature = "__stored")]
    grace: Option<futures_util::future::Fuse<tokio::sync::oneshot::Receiver<()>>>,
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
            lost_lease: None,
            monitor,
            reason: None,
            #[cfg(feature = "__stored")]
            grace: None,
        }
    }

    fn reason(&mut self, task: &mut Context<'_>) -> Option<Reason> {
        self.reason = self.reason.or_else(|| self.new_reason(task));
        self.reason
    }

    /// The run's error, once it has been stopped and its store has had a moment more.
    ///
    /// That moment lets a healthy store save how the run ended. It is real time, since a paused
    /// clock would skip it while the store's thread works.
    #[cfg(feature = "__stored")]
    pub(super) fn poll_given_up(&mut self, task: &mut Context<'_>) -> Poll<Error> {
        use futures_util::FutureExt;
        use futures_util::future::FusedFuture;

        let Some(reason) = self.reason(task) else {
            return Poll::Pending;
        };
        let grace = self.grace.get_or_insert_with(|| {
            let (over, grace) = tokio::sync::oneshot::channel();
            let _ = std::thread::Builder::new().spawn(move || {
                std::thread::sleep(Duration::from_millis(500));
                drop(over);
            });
            grace.fuse()
        });
        if !grace.is_terminated() && grace.poll_unpin(task).is_pending() {
            return Poll::Pending;
        }
        Poll::Ready(self.error(reason).because("its store is still busy"))
    }

    fn new_reason(&mut self, task: &mut Context<'_>) -> Option<Reason> {
        let mut cancels = self.cancels.iter_mut();
        if cancels.any(|cancel| cancel.as_mut().poll(task).is_ready()) {
            return Some(Reason::Cancelled);
        }
        if let Some(request) = &mut self.request
            && let Poll::Ready(lost_lease) = request.as_mut().poll(task)
        {
            self.lost_lease = lost_lease;
            return Some(Reason::Cancelled);
        }
        let (limit, sleep) = self.deadline.as_mut()?;
        // The clock is read too, as the timer lags behind nodes that never wait.
        let passed = Instant::now() >= sleep.deadline() || sleep.as_mut().poll(task).is_ready();
        passed.then_some(Reason::OutOfTime(*limit))
    }

    fn error(&self, reason: Reason) -> Error {
        let path = self.monitor.stopped_at();
        if let Some(error) = &self.lost_lease {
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
        #[pin]
        work: Option<F>,
    }
}

impl<'s, 'a, F> UntilStopped<'s, 'a, F> {
    pub(super) fn new(stop: Option<&'s mut Stop<'a>>, work: F) -> Self {
        let work = Some(work);
        Self { stop, work }
    }
}

impl<T, F: Future<Output = Result<T, Error>>> Future for UntilStopped<'_, '_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        if let Some(stop) = this.stop
            && let Some(reason) = stop.reason(task)
        {
            // As the work is dropped, it tells the monitor where it was.
            stop.monitor.begin_stopping();
            // Without its lease the run can save nothing, and another driver may have its work.
            if stop.monitor.is_stored()
                && stop.lost_lease.is_none()
                && let Some(work) = this.work.as_mut().as_pin_mut()
                && let Poll::Ready(Ok(ended)) = closing::last_poll(&stop.monitor, work)
            {
                return Poll::Ready(Ok(ended));
            }
            this.work.set(None);
            return Poll::Ready(Err(stop.error(reason)));
        }
        let work = this.work.as_pin_mut();
        work.expect("a stopped run is not polled again").poll(task)
    }
}
