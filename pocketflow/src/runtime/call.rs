//! One call of a node's function, as its context and the context's clones all see it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub(crate) struct Call {
    is_over: AtomicBool,
    is_discarded: AtomicBool,
    inner_runs: AtomicU64,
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

    /// Counts a run `within` this call, and gives how many came before it.
    pub(super) fn count_inner_run(&self) -> u64 {
        self.inner_runs.fetch_add(1, Relaxed)
    }
}
