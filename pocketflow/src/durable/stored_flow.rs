//! A flow together with its store.

use std::sync::Arc;

use super::backend::{Backend, RunName};
use crate::definition::Definition;

/// What the clones of a `Durable`, and the runs that they drive, share.
pub(super) struct StoredFlow<S, A> {
    pub(super) definition: Definition<S, A>,
    pub(super) store: Arc<dyn Backend>,
    /// Keeps its runs apart from those of other flows in the store.
    pub(super) name: Arc<str>,
}

impl<S, A> StoredFlow<S, A> {
    pub(super) fn run_name(&self, id: impl AsRef<str>) -> RunName {
        RunName {
            flow: Arc::clone(&self.name),
            id: id.as_ref().into(),
        }
    }
}
