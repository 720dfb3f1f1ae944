//! A future with its output mapped.

use std::future::Future;
use std::pin::Pin;
use std::task::{self, Poll};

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
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<T> {
        let this = self.project();
        this.future.poll(task).map(this.then)
    }
}
