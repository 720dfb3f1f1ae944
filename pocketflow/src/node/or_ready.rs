//! A future that is either work to await, or a result that is known already.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

pin_project_lite::pin_project! {
    /// It is `futures`' `Either<F, Ready<T>>`, but with a `poll` that is always inlined. A call
    /// there would make a step half as dear again.
    #[project = Projected]
    pub enum OrReady<F, T> {
        Work { #[pin] future: F },
        Ready { result: Option<T> },
    }
}

impl<F, T> OrReady<F, T> {
    #[inline]
    pub(super) fn work(future: F) -> Self {
        Self::Work { future }
    }

    #[inline]
    pub(super) fn ready(result: T) -> Self {
        let result = Some(result);
        Self::Ready { result }
    }
}

impl<F: Future<Output = T>, T> Future for OrReady<F, T> {
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<T> {
        match self.project() {
            Projected::Work { future } => future.poll(task),
            Projected::Ready { result } => Poll::Ready(result.take().expect("it is polled once")),
        }
    }
}
