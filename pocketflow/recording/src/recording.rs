//! `Recording`, which users make, save, load and look into.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use pocketflow_core::base::{Error, ErrorKind, Json};
use pocketflow_core::node::outline::Outline;
use pocketflow_core::run::AsRecording;
use pocketflow_core::runtime::hooks::{Hooks, Lazy, Mistake};

use crate::comparison::Comparison;
use crate::draft::Draft;
use crate::entry::Entry;
use crate::entry_log::EntryLog;
use crate::file;
use crate::graph::{graph, node_paths};
use crate::node_name::{NodeName, names_in, unknown_node};
use crate::playback::Playback;
use crate::recorder::Recorder;

/// A flow's graph, and an [`Entry`] for every try, item and wait of a run. Clones share it.
///
/// Fill one with [`record`](pocketflow_core::Run::record), and use it with [`replay`](pocketflow_core::Run::replay) or
/// [`reuse`](pocketflow_core::Run::reuse). It holds the inputs and outputs of `record` nodes, and all
/// questions and answers, so treat it as you treat prompts and personal data.
#[derive(Clone, Default)]
pub struct Recording {
    graph: Arc<OnceLock<Json>>,
    log: Arc<EntryLog>,
    /// In a copy, the paths of the original's nodes, which a further `without` may name.
    known_nodes: Arc<BTreeSet<Vec<String>>>,
    /// It is there if `without` was given a name that the flow lacks.
    unknown_node: Option<Mistake>,
}

impl Recording {
    /// An empty recording.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file that [`save`](Self::save) wrote. One that is cut, damaged or of a newer format
    /// gives `Store`, with the number of the line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| file_error("load", path).because(cause))?;
        Self::from_bytes(&bytes).map_err(|cause| file_error("load", path).because(cause))
    }

    /// Writes it as JSON Lines, to a file that only its owner can read. Any file there is replaced.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        if let Some(unknown) = &self.unknown_node {
            return Err(unknown.error());
        }
        file::write_privately(path, &self.to_text())
            .map_err(|cause| file_error("save", path).because(cause))
    }

    /// Its entries so far, in order of beginning.
    pub fn entries(&self) -> Vec<Entry> {
        self.drafts().into_iter().map(Entry::of).collect()
    }

    /// What a `new` run did otherwise than this one. Times, retries and the order of items do not count.
    pub fn compare(&self, new: &Self) -> Comparison {
        Comparison::of(self.drafts(), new.drafts())
    }

    /// A copy with no entries of `node` or inside it, so that [`reuse`](pocketflow_core::Run::reuse) makes
    /// those calls again. `node` is a name, or a path without indices such as `Review/Polish`.
    ///
    /// If the recorded flow has no such node, `reuse`, `replay` and `save` fail with the copy.
    #[must_use = "only the copy lacks the node"]
    pub fn without(&self, node: impl AsRef<str>) -> Self {
        let (node, unwanted) = (node.as_ref(), NodeName::new(node.as_ref()));
        let (graph, drafts) = (self.graph.get(), self.drafts());
        let mut known_nodes = BTreeSet::clone(&self.known_nodes);
        known_nodes.extend(graph.into_iter().flat_map(node_paths));
        // The graph does not show the runs `within` a node.
        known_nodes.extend(drafts.iter().map(|draft| names_in(draft.path())));
        // A recording that no run has filled has no flow, and no result that could be stale.
        let is_known = known_nodes.is_empty() || known_nodes.iter().any(|it| unwanted.covers(it));
        let unknown_node =
            (!is_known).then(|| unknown_node("without", node, "the recording's flow"));
        let is_kept = |draft: &Draft| !unwanted.covers(&names_in(draft.path()));
        Self {
            known_nodes: Arc::new(known_nodes),
            unknown_node: self.unknown_node.clone().or(unknown_node),
            ..Self::of(graph.cloned(), drafts.into_iter().filter(is_kept))
        }
    }
}

/// For the library's own crates.
#[doc(hidden)]
impl Recording {
    pub fn of(graph: Option<Json>, entries: impl IntoIterator<Item = Draft>) -> Self {
        Self {
            graph: Arc::new(graph.map_or_else(OnceLock::new, OnceLock::from)),
            log: Arc::new(EntryLog::of(entries)),
            ..Self::default()
        }
    }

    /// Reads what a file holds.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        file::from_bytes(bytes).map(|(graph, entries)| Self::of(graph, entries))
    }

    pub fn to_text(&self) -> String {
        file::to_text(self.graph.get(), self.drafts())
    }

    pub fn graph(&self) -> Option<&Json> {
        self.graph.get()
    }

    pub fn drafts(&self) -> Vec<Draft> {
        (self.log.shown().into_iter().map(Arc::unwrap_or_clone)).collect()
    }
}

impl AsRecording for Recording {
    /// Of several flows, the first gives the graph.
    fn __recorder(&self, flow: Lazy<'_, (&'static str, Outline)>) -> Arc<dyn Hooks> {
        self.graph.get_or_init(|| {
            let (name, outline) = flow();
            graph(name, &outline)
        });
        Arc::new(Recorder::new(Arc::clone(&self.log), false))
    }

    fn __player(&self, reuses: bool) -> Arc<dyn Hooks> {
        match &self.unknown_node {
            Some(unknown) => Arc::new(unknown.clone()),
            None => Arc::new(Playback::new(self.log.shown(), reuses)),
        }
    }
}

fn file_error(verb: &str, path: &Path) -> Error {
    let summary = format!("could not {verb} the recording {}", path.display());
    Error::of(ErrorKind::Store, summary)
}

/// It shows no entries, since they may hold prompts.
impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").finish_non_exhaustive()
    }
}
