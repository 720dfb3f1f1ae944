//! The signals that a build of a flow can take.

use std::collections::HashMap;
use std::sync::Arc;

use pocketflow_core::base::{Awaits, Error, ErrorKind, NodePath};
use pocketflow_core::node::outline::{Outline, SignalEdge};
use pocketflow_json::Decoder;

use super::lookup::Named;
use crate::saved::Gate;

pub(crate) struct SignalReaders {
    /// For each signal's name, the nodes that wait for it or have an edge for it, and what they read it with.
    by_name: HashMap<String, Vec<(String, Decoder)>>,
    flow: (&'static str, Arc<Outline>),
}

/// What a step is, as far as the `Signal` edges around it care.
#[derive(Clone, Default)]
pub(crate) struct StepTraits {
    /// Whether it is `keep_going`, and so runs its `post` even if it is interrupted.
    pub(crate) must_post: bool,
    pub(crate) is_gate: bool,
    /// Whether it is a gate, or a fan-out with one.
    pub(crate) has_gate: bool,
    /// The signals that it looks for as soon as it begins.
    pub(crate) first_waits: Vec<(String, Decoder)>,
}

impl SignalReaders {
    pub(super) fn of(name: &'static str, outline: Arc<Outline>) -> Self {
        let (top, mut by_name) = (Named::new(name, &outline), HashMap::<_, Vec<_>>::new());
        for (node, gate) in top.gates() {
            if let Awaits::Signal(name) = &gate.awaits {
                let reader = (node.to_owned(), gate.decoder);
                by_name.entry(name.clone()).or_default().push(reader);
            }
        }
        for (node, edge) in top.signal_edges() {
            let readers = by_name.entry(edge.site.name.to_owned()).or_default();
            readers.push((node.to_owned(), edge.decoder()));
        }
        let flow = (name, outline);
        Self { by_name, flow }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys()
    }

    /// The names of the nodes that wait for this signal, or have an edge for it.
    pub(crate) fn readers_of(&self, name: &str) -> impl Iterator<Item = &str> {
        let readers = self.by_name.get(name).into_iter().flatten();
        readers.map(|(node, _)| node.as_str())
    }

    /// Whether several nodes take this name, so that one may pass over what another can read.
    pub(crate) fn is_shared(&self, name: &str) -> bool {
        self.by_name
            .get(name)
            .is_some_and(|readers| readers.len() > 1)
    }

    fn node_at(&self, path: &NodePath) -> Option<(Named<'_>, &[SignalEdge])> {
        let mut way = Named::new(self.flow.0, &self.flow.1).way_to(path);
        (way.len() == path.names().count()).then(|| way.pop())?
    }

    pub(crate) fn traits_of(&self, step: &NodePath) -> StepTraits {
        let Some((node, _)) = self.node_at(step) else {
            return StepTraits::default();
        };
        let is_gate = |node: &Named<'_>| node.gate().is_some();
        let is_fan_out = matches!(node.outline, Outline::FanOut(_));
        StepTraits {
            must_post: node.saves().is_some_and(|saves| saves.keeps_failures),
            is_gate: is_gate(&node),
            has_gate: is_gate(&node) || (is_fan_out && node.children().iter().any(is_gate)),
            first_waits: node.first_waits(),
        }
    }

    /// What this build reads the signal of a stored `gate` with, if it still takes it there.
    pub(crate) fn decoder_of(&self, gate: &Gate) -> Option<Decoder> {
        if gate.is_edge() {
            let mut edges = self.node_at(&gate.path.parent())?.1.iter();
            return Some(
                edges
                    .find(|edge| Some(edge.site.name) == gate.signal())?
                    .decoder(),
            );
        }
        let wait = self.node_at(&gate.path)?.0.gate()?;
        (wait.awaits == gate.awaits).then_some(wait.decoder)
    }

    /// Whether some node waits for the signal `name`, and can read any `value` that is given.
    pub(crate) fn check(&self, name: &str, value: Option<&str>) -> Result<(), Error> {
        let mut refusal = None;
        for (node, decoder) in self.by_name.get(name).into_iter().flatten() {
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
    /// Whether the node at a stored `path` waits for the signal `name`, or has an edge for it around it.
    pub(crate) fn awaits_signal_at(self, path: &NodePath, name: &str) -> bool {
        self.way_to(path).into_iter().any(|(node, edges)| {
            let awaits = node.gate().map(|gate| &gate.awaits);
            matches!(awaits, Some(Awaits::Signal(awaited)) if awaited == name)
                || edges.iter().any(|edge| edge.site.name == name)
        })
    }

    fn first_waits(self) -> Vec<(String, Decoder)> {
        if let Some(gate) = self.gate() {
            return match &gate.awaits {
                Awaits::Signal(name) => vec![(name.clone(), gate.decoder)],
                Awaits::Answer | Awaits::Time => Vec::new(),
            };
        }
        let (first, mut children) = (self.members().first(), self.children());
        if first.is_some() {
            children.truncate(1);
        }
        let edges = first.into_iter().flat_map(|first| &first.signal_edges);
        let edges = edges.map(|edge| (edge.site.name.to_owned(), edge.decoder()));
        edges
            .chain(children.into_iter().flat_map(Self::first_waits))
            .collect()
    }
}
