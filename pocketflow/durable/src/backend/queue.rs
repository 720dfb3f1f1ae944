//! The queue of `Ready` runs, as a worker sees it.

use std::sync::Arc;

/// A place in the queue of `Ready` runs. The default is its front.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct QueuePlace {
    pub(crate) ready_at: i64,
    pub(crate) number: i64,
}

impl QueuePlace {
    pub(crate) const END: Self = Self {
        ready_at: i64::MAX,
        number: i64::MAX,
    };
}

/// A run that a worker could drive.
pub(crate) struct ReadyRun {
    pub(crate) id: Arc<str>,
    /// It is empty for a run with no group.
    pub(crate) group: Arc<str>,
    /// It is the front for a run whose driver has died.
    pub(crate) place: QueuePlace,
    /// It differs once the run has saved a step, or has been deleted and started again.
    pub(crate) revision: (i64, i64),
    /// How many drivers have died since it last saved some work.
    pub(crate) deaths: u32,
    pub(crate) likeness: Likeness,
}

/// Asks for the runs that have been ready longest in each of some groups.
#[derive(Clone)]
pub(crate) struct GroupHeads {
    /// The groups are those with ready runs whose names come first, from this one on.
    pub(crate) from: String,
    pub(crate) groups: usize,
    pub(crate) runs_each: usize,
}

/// The least text that sorts after `group`.
pub(crate) fn name_after(group: &str) -> String {
    format!("{group}\0")
}

/// Hashes of what the queue shows of a run without reading it. Runs that share one tend to fit the
/// same builds. They are only hints, which decide what to read first.
pub(crate) struct Likeness {
    /// Of the flow's version, and where the run is in the flow.
    pub(crate) position: u64,
    /// Of that, and of the fields and types of the state, if it is small.
    pub(crate) shape: u64,
}

/// A checksum of the queue from its front `through` a place. It leaves out runs whose driver has died.
#[derive(Clone)]
pub(crate) struct QueueSum {
    pub(crate) through: QueuePlace,
    /// The sum of each run's [`term`](Self::term).
    pub(crate) sum: i64,
    /// While the store has the same stamp, nothing has been written and no timer has come due.
    pub(crate) stamp: String,
}

impl QueueSum {
    /// [`term`](Self::term) in SQL, over the columns `run` and `last_step`.
    pub(crate) const TERM: &str = "(run % 2147483647 * 48271 + last_step % 2147483647) % 2147483647
        * ((run % 2147483647 * 48271 + last_step % 2147483647) % 2147483647) % 2147483647";

    /// What a run adds to the sum. Squaring keeps two changes from cancelling each other.
    pub(crate) fn term((run, last_step): (i64, i64)) -> i64 {
        const PRIME: i64 = 2_147_483_647;
        ((run % PRIME * 48271 + last_step % PRIME) % PRIME).pow(2) % PRIME
    }
}
