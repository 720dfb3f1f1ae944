//! Noticing a flow that goes round and round without ever waiting.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use crate::base::lock;

/// Counts the steps of each flow apart, so that a batch may have any number of items.
pub(super) struct LoopGuard {
    pub(super) max: u64,
    /// For each flow, by the hash of its path, the visit from which its steps count.
    first_visits: Mutex<HashMap<u64, u64>>,
}

impl LoopGuard {
    pub(super) fn new(max: u64) -> Self {
        let first_visits = Mutex::default();
        Self { max, first_visits }
    }

    /// Whether the flow at `path`, which has run `visit` nodes, may begin another.
    pub(super) fn allows(&self, path: &str, visit: u64) -> bool {
        let mut first_visits = lock(&self.first_visits);
        let first = first_visits.entry(hash(path)).or_insert(visit);
        // A flow that is entered again counts from 0 again.
        *first = visit.min(*first);
        visit - *first < self.max
    }

    /// Starts the count afresh for each flow around the gate at `path`.
    pub(super) fn note_wait(&self, path: &str) {
        let mut first_visits = lock(&self.first_visits);
        for end in path.match_indices('/').map(|(end, _)| end).chain([0]) {
            first_visits.remove(&hash(&path[..end]));
        }
    }
}

/// The paths of sub-flows that recurse are too long to keep.
fn hash(path: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    hasher.finish()
}
