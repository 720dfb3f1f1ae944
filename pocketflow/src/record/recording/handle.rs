//! `Recording`, which users make, save, load and look into.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::draft::{Draft, Json};
use super::entry::Entry;
use super::file;
use super::sheet::Sheet;
use crate::base::{Error, ErrorKind, NodePath};

/// A flow's graph, and an [`Entry`] for every try, item and wait of a run. Clones share it.
///
/// Fill one with [`record`](crate::Run::record), and use it with [`replay`](crate::Run::replay) or
/// [`reuse`](crate::Run::reuse). It holds the inputs and outputs of `record` nodes, and all
/// questions and answers, so treat it as you treat prompts and personal data.
#[derive(Clone, Default)]
pub struct Recording {
    graph: Arc<OnceLock<Json>>,
    sheet: Arc<Sheet>,
}

impl Recording {
    /// An empty recording.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn of(graph: Option<Json>, entries: impl IntoIterator<Item = Draft>) -> Self {
        Self {
            graph: Arc::new(graph.map_or_else(OnceLock::new, OnceLock::from)),
            sheet: Arc::new(Sheet::of(entries)),
        }
    }

    /// Reads a file that [`save`](Self::save) wrote. One that is cut, damaged or of a newer format
    /// gives `Store`, with the number of the line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| file_error("load", path).because(cause))?;
        let read =
            file::from_bytes(&bytes).map_err(|cause| file_error("load", path).because(cause));
        read.map(|(graph, entries)| Self::of(graph, entries))
    }

    /// Writes it as JSON Lines, to a file that only its owner can read. Any file there is replaced.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        file::write_privately(path, &self.to_text())
            .map_err(|cause| file_error("save", path).because(cause))
    }

    /// Its entries so far, in order of beginning.
    pub fn entries(&self) -> Vec<Entry> {
        self.drafts().into_iter().map(Entry::of).collect()
    }

    /// A copy with no entries of `node` or inside it, so that [`reuse`](crate::Run::reuse) makes
    /// those calls again. `node` is a name, or a path without indices such as `Review/Polish`.
    #[must_use = "only the copy lacks the node"]
    pub fn without(&self, node: impl AsRef<str>) -> Self {
        let node = NodePath::from_stored(node.as_ref());
        let unwanted = Vec::from_iter(node.names());
        let is_kept = |draft: &Draft| {
            let path = NodePath::from_stored(draft.path());
            let names = Vec::from_iter(path.names());
            !names
                .windows(unwanted.len().max(1))
                .any(|part| part == unwanted)
        };
        Self::of(
            self.graph.get().cloned(),
            self.drafts().into_iter().filter(is_kept),
        )
    }

    pub(crate) fn to_text(&self) -> String {
        file::to_text(self.graph.get(), self.drafts())
    }

    #[cfg(feature = "__inspect")]
    pub(crate) fn graph(&self) -> Option<&Json> {
        self.graph.get()
    }

    pub(crate) fn drafts(&self) -> Vec<Draft> {
        self.sheet.shown()
    }

    /// Where a run of the flow with this `graph` writes. Of several flows, the first gives the graph.
    pub(crate) fn sheet_for(&self, graph: impl FnOnce() -> Json) -> Arc<Sheet> {
        self.graph.get_or_init(graph);
        Arc::clone(&self.sheet)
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
