//! Small futures that keep a step cheap, and the way from sync phases to futures and back.

use std::future::{Future, Ready, ready};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;

use crate::base::Halt;

pin_project_lite::pin_project! {
    /// Either work to await, or a result that is known already.
    ///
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
    pub(crate) fn work(future: F) -> Self {
        Self::Work { future }
    }

    #[inline]
    pub(crate) fn ready(result: T) -> Self {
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

pin_project_lite::pin_project! {
    /// Maps a future's output. It is cheaper than an `async` block or `map`, which both keep a note
    /// of whether they have finished.
    pub(crate) struct Then<F, G> {
        #[pin]
        pub(crate) future: F,
        pub(crate) then: G,
    }
}

impl<F: Future, G: Fn(F::Output) -> T, T> Future for Then<F, G> {
    type Output = T;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        this.future.poll(task).map(this.then)
    }
}

/// Runs a sync phase now, and gives its result as a future. Nothing that it uses need be `Send`.
#[inline]
pub fn now<T>(phase: impl FnOnce() -> Result<T, Halt>) -> Ready<Result<T, Halt>> {
    ready(phase())
}

/// The output of a future that is known not to wait.
#[inline]
pub fn at_once<F: Future>(future: F) -> F::Output {
    future
        .now_or_never()
        .expect("`#[node]` calls a node sync only if all of its phases are")
}
