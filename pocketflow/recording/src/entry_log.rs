//! Where the drafts of entries are gathered.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pocketflow_core::base::lock;

use crate::draft::Draft;

/// Drafts by the ids of their entries. A playback shares them, since copies would cost more than it.
#[derive(Default)]
pub struct EntryLog(Mutex<BTreeMap<u64, Arc<Draft>>>);

impl EntryLog {
    /// Ids rise in the order of beginning, and are unique in the process, so runs can share a log.
    pub fn new_id() -> u64 {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        COUNT.fetch_add(1, Relaxed)
    }

    pub fn of(entries: impl IntoIterator<Item = Draft>) -> Self {
        let numbered = entries
            .into_iter()
            .map(|draft| (Self::new_id(), Arc::new(draft)));
        Self(Mutex::new(numbered.collect()))
    }

    pub fn add(&self, id: u64, draft: Draft) {
        Arc::make_mut(lock(&self.0).entry(id).or_default()).add(draft);
    }

    pub fn shown(&self) -> Vec<Arc<Draft>> {
        let drafts = lock(&self.0);
        drafts
            .values()
            .filter(|draft| draft.is_shown())
            .cloned()
            .collect()
    }

    /// Gives all that has been added since the last time.
    pub fn take(&self) -> Vec<(u64, Draft)> {
        let drafts = std::mem::take(&mut *lock(&self.0)).into_iter();
        drafts
            .map(|(id, draft)| (id, Arc::unwrap_or_clone(draft)))
            .collect()
    }
}
