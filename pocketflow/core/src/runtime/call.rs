//! One call of a node's function, as its context and the context's clones all see it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::base::Error;

#[derive(Default)]
pub(crate) struct Call {
    is_over: AtomicBool,
    is_discarded: AtomicBool,
    inner_runs: AtomicU64,
    /// The error with which a run `within` this call has stopped the caller's run too.
    stop: OnceLock<Error>,
}

impl Call {
    /// Notes that the run has stopped waiting. A try that failed or was dropped `is_discarded`.
    pub(super) fn end(&self, is_discarded: bool) {
        self.is_discarded.store(is_discarded, Relaxed);
        self.is_over.store(true, Relaxed);
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// Whether its events must be kept from observers, who would take them for the next try's.
    #[inline]
    pub(super) fn is_discarded(&self) -> bool {
        self.is_discarded.load(Relaxed)
    }

    pub(super) fn stop_with(&self, error: &Error) {
        self.stop.get_or_init(|| error.duplicate());
    }

    #[inline]
    pub(super) fn check_stop(&self) -> Result<(), Error> {
        self.stop.get().map_or(Ok(()), |stop| Err(stop.duplicate()))
    }

    /// Counts a run `within` this call, and gives how many came before it.
    pub(super) fn count_inner_run(&self) -> u64 {
        self.inner_runs.fetch_add(1, Relaxed)
    }
}
