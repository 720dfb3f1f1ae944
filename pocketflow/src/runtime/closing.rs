//! Saving what has arrived when a stored run's work is about to be dropped.
//!
//! A reply may be in, and paid for, though its future has not been polled since. So the work gets
//! one last poll, in which results are saved but nothing new begins and no failure counts.

use std::future::Future;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use futures_util::FutureExt;
use tokio::runtime::Handle;

use super::monitor::Monitor;
use crate::base::{Error, ErrorKind};

/// Gives `work` its last poll. It must be dropped afterwards.
pub(crate) fn last_poll<F: Future>(monitor: &Monitor, work: Pin<&mut F>) -> Poll<F::Output> {
    // Tokio would otherwise hold results back once the task has had its share of them.
    let work = pin!(tokio::task::unconstrained(work));
    monitor.while_closing(|| work.poll(&mut Context::from_waker(Waker::noop())))
}

/// Whether `runtime` is being dropped. Timers, files and tasks then fail, which is no fault of a
/// node's. Tokio shows this only by cancelling whatever is spawned, and it closes to async and to
/// blocking tasks at different moments.
pub fn is_shutting_down(runtime: &Handle) -> bool {
    let probes = [runtime.spawn(async {}), runtime.spawn_blocking(|| {})];
    let mut probes = probes.into_iter().map(tokio::task::unconstrained);
    probes.any(|probe| matches!(probe.now_or_never(), Some(Err(_))))
}

/// The same for the runtime that this thread is in, if there is one.
pub(crate) fn is_runtime_shutting_down() -> bool {
    Handle::try_current().is_ok_and(|runtime| is_shutting_down(&runtime))
}

pub(crate) fn shutdown_error() -> Error {
    Error::of(ErrorKind::Cancelled, "the runtime is shutting down")
}
