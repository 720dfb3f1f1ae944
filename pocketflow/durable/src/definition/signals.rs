//! The signals that a build of a flow can take.

use std::collections::HashMap;

use pocketflow_core::base::{Awaits, Error, ErrorKind, NodePath};
use pocketflow_json::Decoder;

use super::lookup::Named;

/// For each signal's name, the nodes that wait for it, and what they read it with.
pub(crate) struct SignalReaders(HashMap<String, Vec<(String, Decoder)>>);

impl SignalReaders {
    pub(super) fn of(top: Named<'_>) -> Self {
        let mut readers = HashMap::<_, Vec<_>>::new();
        for (node, gate) in top.gates() {
            if let Awaits::Signal(name) = &gate.awaits {
                let reader = (node.to_owned(), gate.decoder);
                readers.entry(name.clone()).or_default().push(reader);
            }
        }
        Self(readers)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Whether several nodes wait for this name, so that one may pass over what another can read.
    pub(crate) fn is_shared(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|readers| readers.len() > 1)
    }

    /// Whether some node waits for the signal `name`, and can read any `value` that is given.
    pub(crate) fn check(&self, name: &str, value: Option<&str>) -> Result<(), Error> {
        let mut refusal = None;
        for (node, decoder) in self.0.get(name).into_iter().flatten() {
            let Some(Err(cause)) = value.map(|value| decoder(value.as_bytes())) else {
                return Ok(());
            };
            let summary = format!("`{node}` cannot read the signal {name:?}");
            refusal = Some(Error::of(ErrorKind::BadAnswer, summary).because(cause));
        }
        Err(refusal.unwrap_or_else(|| {
            let summary = format!("no node of this flow waits for the signal {name:?}");
            Error::of(ErrorKind::NotAsked, summary)
        }))
    }

    /// The same for a signal that a run has accepted, and which is thus meant for another build.
    pub(crate) fn check_accepted(&self, name: &str, value: Option<&str>) -> Result<(), Error> {
        self.check(name, value).map_err(|cause| {
            let summary = "the stored run has a signal that this build cannot take";
            Error::of(ErrorKind::Incompatible, summary).because(cause.to_string())
        })
    }
}

impl Named<'_> {
    /// Whether the node at a stored `path` waits for the signal `name`.
    pub(crate) fn awaits_signal_at(self, path: &NodePath, name: &str) -> bool {
        let gate = self.find(path).ok().flatten().and_then(Self::gate);
        gate.is_some_and(|gate| matches!(&gate.awaits, Awaits::Signal(awaited) if awaited == name))
    }
}
