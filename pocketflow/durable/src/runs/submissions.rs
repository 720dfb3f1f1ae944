//! What a flow puts into a request that is submitted later, with no run to look at.

use std::collections::BTreeSet;

use pocketflow_core::base::{Action, Error, saved_names};

use super::stored_flow::StoredFlow;
use crate::backend::{NewRun, Submission, Versioned};
use crate::rules::{Marks, RunName, Signal};
use crate::saved::Stage;

/// A flow, without its types, as one who makes a request of it needs it.
pub(crate) trait Submitter: Send + Sync {
    /// A `start` has a state that this flow has encoded.
    fn to_request(
        &self,
        run: RunName,
        start: Option<(Vec<u8>, Marks)>,
        signal: Option<Signal>,
    ) -> Result<String, Error>;
}

impl<S: Send + 'static, A: Action> Submitter for StoredFlow<S, A> {
    fn to_request(
        &self,
        run: RunName,
        start: Option<(Vec<u8>, Marks)>,
        signal: Option<Signal>,
    ) -> Result<String, Error> {
        let start = start.map(|(bytes, marks)| {
            let first = self.renaming.pinned(self.definition.top().first_position());
            let version = self.migrations.version();
            NewRun {
                stage: Stage::Before(first, None),
                state: Versioned { bytes, version },
                marks,
            }
        });
        let signal = signal.map(|signal| {
            let takers = self.takers_of(&signal.name);
            (signal, takers)
        });
        self.store.to_request(Submission { run, start, signal })
    }
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    /// Every stored path for which `awaits_signal_at` holds has one of these names in it. So may
    /// another path, if nodes share a name. A run that is woken for that only pauses again.
    fn takers_of(&self, signal: &str) -> BTreeSet<String> {
        let current = self.definition.signals.readers_of(signal);
        let old_paths = self.renaming.old_paths();
        let former = old_paths.filter(|old| self.awaits_signal_at(old, signal));
        let former = former.map(|old| old.node().to_owned());
        // A path has either the name of a fan-out or that of its branch.
        let current = current.flat_map(|name| saved_names(name).chain([name]));
        current.map(str::to_owned).chain(former).collect()
    }
}
