//! Keeping sub-flows that recurse deeply from overflowing the stack.
//!
//! Polling a sub-flow polls all those inside it, so each level needs stack, and a thread's size
//! cannot be known. Once the levels have used what any thread can spare, the next one fails. With
//! the feature `deep-recursion`, they first go on in a large stack of their own.

use std::cell::Cell;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use crate::base::{Error, ErrorKind, Halt};
use crate::runtime::Scope;

/// Half of what the threads of tokio and of `std` have by default.
const MIB_ON_OWN_STACK: usize = 1;

/// So many levels stay on the thread's stack even if their frames are large.
const LEVELS_ON_OWN_STACK: usize = 32;

/// The stack itself is four times as large, for the innermost node and for walking its path. Only
/// what is used takes memory.
const MIB_ON_LARGE_STACK: usize = 32;

/// The sub-flows that this thread is in the middle of polling.
#[derive(Clone, Copy)]
struct Levels {
    /// The address at which the outermost one on this stack began.
    base: usize,
    count: usize,
    /// How much of this stack they may use.
    max_mib: usize,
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
    future: Option<BoxFuture<'a, Result<A, Halt>>>,
    scope: &'a Scope<'a>,
    /// Whether the levels inside it have needed the large stack, as dropping them then may too.
    is_deep: bool,
}

impl<'a, A> Nested<'a, A> {
    pub(super) fn new(future: BoxFuture<'a, Result<A, Halt>>, scope: &'a Scope<'a>) -> Self {
        Self {
            future: Some(future),
            scope,
            is_deep: false,
        }
    }

    fn poll_as(&mut self, levels: Levels, task: &mut Context<'_>) -> Poll<Result<A, Halt>> {
        LEVELS.set(Some(levels));
        let future = self.future.as_mut().expect("it is taken only by `drop`");
        future.as_mut().poll(task)
    }

    #[cold]
    fn too_deep(&self, Levels { count, max_mib, .. }: Levels) -> Halt {
        let mut cause = format!("{count} levels fill the {max_mib} MiB of stack that they may use");
        if max_mib == MIB_ON_OWN_STACK {
            cause += "; the feature `deep-recursion` allows more";
        }
        // The path names every level, so the message leaves it out.
        let path = self.scope.place.node_path();
        let summary = format!("sub-flows are nested too deeply at `{}`", path.node());
        let error = Error::of(ErrorKind::Failed, summary).at(self.scope.place.path());
        error.because(cause).by_mistake().into()
    }
}

impl<A> Future for Nested<'_, A> {
    type Output = Result<A, Halt>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let outer = Restore(LEVELS.get());
        let here = std::ptr::from_ref(&outer).addr();
        let mut levels = outer.0.unwrap_or(Levels {
            base: here,
            count: 0,
            max_mib: MIB_ON_OWN_STACK,
        });
        levels.count += 1;
        if levels.base.abs_diff(here) <= levels.max_mib << 20 || levels.count <= LEVELS_ON_OWN_STACK
        {
            return self.poll_as(levels, task);
        }
        if !cfg!(feature = "deep-recursion") || levels.max_mib == MIB_ON_LARGE_STACK {
            return Poll::Ready(Err(self.too_deep(levels)));
        }
        self.is_deep = true;
        on_large_stack(|| {
            let max_mib = MIB_ON_LARGE_STACK;
            let base = std::ptr::from_ref(&max_mib).addr();
            self.poll_as(
                Levels {
                    base,
                    max_mib,
                    ..levels
                },
                task,
            )
        })
    }
}

impl<A> Drop for Nested<'_, A> {
    fn drop(&mut self) {
        if self.is_deep {
            on_large_stack(|| self.future = None);
        }
    }
}

#[cold]
fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "deep-recursion")]
    let work = || stacker::grow(4 * (MIB_ON_LARGE_STACK << 20), work);
    work()
}
