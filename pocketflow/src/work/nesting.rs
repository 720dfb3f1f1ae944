//! Room on the stack for sub-flows that recurse deeply.
//!
//! Polling a sub-flow polls all those inside it, so each level needs stack, and a thread's size
//! cannot be known. Once the levels have used what any thread can spare, the deeper ones are polled
//! on a thread with a large stack of a known size. Near the end of that, they fail.

use std::cell::Cell;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{io, panic, thread};

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use crate::base::{Error, ErrorKind};
use crate::runtime::{Scope, trace};

/// Half of what the threads of tokio and of `std` have by default.
const BYTES_ON_OWN_STACK: usize = 1 << 20;

/// So many levels stay on the caller's thread even if their frames are large.
const LEVELS_ON_OWN_STACK: usize = 32;

const BYTES_ON_SPARE_STACK: usize = 32 << 20;

/// The rest is for the innermost node, and for walking its path. Only what is used takes memory.
const SPARE_STACK_SIZE: usize = 128 << 20;

/// The sub-flows that this thread is in the middle of polling.
#[derive(Clone, Copy)]
struct Levels {
    /// The address on the stack at which the outermost began.
    base: usize,
    count: usize,
    is_on_spare_stack: bool,
}

thread_local! {
    static LEVELS: Cell<Option<Levels>> = const { Cell::new(None) };
}

/// Puts [`LEVELS`] back as it was, also after a panic.
struct Restore(Option<Levels>);

impl Drop for Restore {
    fn drop(&mut self) {
        LEVELS.set(self.0);
    }
}

/// The future of a sub-flow.
pub struct Nested<'a, A> {
    future: Option<BoxFuture<'a, Result<A, Error>>>,
    scope: &'a Scope<'a>,
    /// Whether the levels inside it have needed the spare stack, as dropping them then may too.
    is_deep: bool,
}

impl<'a, A> Nested<'a, A> {
    pub(super) fn new(future: BoxFuture<'a, Result<A, Error>>, scope: &'a Scope<'a>) -> Self {
        Self {
            future: Some(future),
            scope,
            is_deep: false,
        }
    }

    #[cold]
    fn too_deep(&self, cause: impl ToString) -> Poll<Result<A, Error>> {
        // The path names every level, so the message leaves it out.
        let path = self.scope.place.node_path();
        let summary = format!("sub-flows are nested too deeply at `{}`", path.node());
        let error = Error::of(ErrorKind::Failed, summary).at(self.scope.place.path());
        Poll::Ready(Err(error.because(cause.to_string())))
    }
}

impl<A: Send> Future for Nested<'_, A> {
    type Output = Result<A, Error>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let outer = Restore(LEVELS.get());
        let here = std::ptr::from_ref(&outer).addr();
        let mut levels = outer.0.unwrap_or(Levels {
            base: here,
            count: 0,
            is_on_spare_stack: false,
        });
        levels.count += 1;
        let used = levels.base.abs_diff(here);
        if levels.is_on_spare_stack && used > BYTES_ON_SPARE_STACK {
            let (count, limit) = (levels.count, BYTES_ON_SPARE_STACK >> 20);
            return self.too_deep(format_args!(
                "{count} levels fill the {limit} MiB of stack that they may use"
            ));
        }
        let must_move = !levels.is_on_spare_stack
            && used > BYTES_ON_OWN_STACK
            && levels.count > LEVELS_ON_OWN_STACK;
        self.is_deep |= must_move;
        let future = self.future.as_mut().expect("it is taken only by `drop`");
        if !must_move {
            LEVELS.set(Some(levels));
            return future.as_mut().poll(task);
        }
        let waker = task.waker();
        on_spare_stack(levels.count, || {
            future.as_mut().poll(&mut Context::from_waker(waker))
        })
        .unwrap_or_else(|cause| self.too_deep(cause))
    }
}

impl<A> Drop for Nested<'_, A> {
    fn drop(&mut self) {
        if self.is_deep {
            let future = self.future.take();
            // If there is no thread to be had, the future is dropped here.
            let _ = on_spare_stack(0, move || drop(future));
        }
    }
}

/// Calls `work` on a new thread, inside this one's runtime and span, and waits for it.
#[cold]
fn on_spare_stack<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let (runtime, work) = (Handle::try_current().ok(), trace::in_current_span(work));
    thread::scope(|threads| {
        let builder = thread::Builder::new().stack_size(SPARE_STACK_SIZE);
        let thread = builder.spawn_scoped(threads, move || {
            let entered = runtime.as_ref().map(Handle::enter);
            LEVELS.set(Some(Levels {
                base: std::ptr::from_ref(&entered).addr(),
                count,
                is_on_spare_stack: true,
            }));
            work()
        })?;
        Ok(thread
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}
