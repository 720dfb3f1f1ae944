//! How the work of a `keep_going` node ends when a `Signal` edge interrupts it.
//!
//! Any other work is simply dropped. Here, each input that has no result yet gets an error instead,
//! so that `post` still runs with the results that are paid for.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::base::{ErrorKind, Halt};
use crate::runtime::hooks::Note;
use crate::runtime::{Scope, last_poll};

pin_project_lite::pin_project! {
    pub struct Interruptible<'a, F> {
        #[pin]
        work: F,
        scope: &'a Scope<'a>,
        interruption: Option<BoxFuture<'static, ()>>,
        has_begun: bool,
    }
}

/// The `work` on one input, whose `scope` is that of the step or the item.
#[inline]
pub fn interruptible<'a, Out, F: Future<Output = Result<Out, Halt>>>(
    work: F,
    scope: &'a Scope<'a>,
) -> Interruptible<'a, F> {
    Interruptible {
        work,
        scope,
        interruption: scope.ask_hooks(|hooks| hooks.interruption(scope)),
        has_begun: false,
    }
}

impl<Out, F: Future<Output = Result<Out, Halt>>> Future for Interruptible<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let Some((interruption, monitor)) = this.interruption.as_mut().zip(this.scope.monitor)
        else {
            return this.work.poll(task);
        };
        if interruption.poll_unpin(task).is_pending() {
            *this.has_begun = true;
            match this.work.poll(task) {
                // A step of its sub-flow may have been the one to find the signal.
                Poll::Ready(Err(Halt::Suspended(_)))
                    if interruption.poll_unpin(task).is_ready() => {}
                polled => return polled,
            }
        } else if *this.has_begun
            && let Poll::Ready(Ok(output)) = last_poll(monitor, this.work.as_mut())
        {
            return Poll::Ready(Ok(output));
        }
        Poll::Ready(Err(interrupted(this.scope)))
    }
}

/// The same for work that never waits.
#[inline]
pub fn unless_interrupted<Out>(
    work: impl FnOnce() -> Result<Out, Halt>,
    scope: &Scope<'_>,
) -> Result<Out, Halt> {
    let interruption = scope.ask_hooks(|hooks| hooks.interruption(scope));
    match interruption.and_then(FutureExt::now_or_never) {
        Some(()) => Err(interrupted(scope)),
        None => work(),
    }
}

#[cold]
fn interrupted(scope: &Scope<'_>) -> Halt {
    scope.note(Note::Interrupted);
    let what = "was interrupted by a signal";
    scope.place.error(ErrorKind::Interrupted, what).into()
}

/// Makes the closure or the future around the call borrow `input` mutably.
#[inline]
pub fn hold<In>(_input: &mut In) {}
