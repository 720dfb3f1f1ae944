//! The nodes that bring the index up to date with the folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use pocketflow::prelude::*;

use super::index::{self, Index, Key};
use super::{Inquiry, Passage, location, passage};
use crate::llm::{self, Embedder};
use crate::text::files::{self, Found};

/// How many passages are embedded between two saves.
const ROUND_PASSAGES: usize = 256;

#[derive(Action)]
pub(super) enum Freshness {
    Fresh,
    Stale,
}

impl Inquiry {
    /// The passages that have no vector yet, each text once.
    fn missing(&self) -> impl Iterator<Item = &Passage> {
        let mut seen = HashSet::new();
        self.passages.iter().filter(move |passage| {
            !self.index.vectors.contains_key(&passage.key) && seen.insert(passage.key)
        })
    }
}

/// Comes first, so that a bad place for the index is refused before the folder is read.
#[derive(Clone)]
pub(super) struct Load(pub(super) Arc<dyn Embedder>);

#[node(blocking)]
impl Load {
    fn prep(inquiry: &Inquiry) -> anyhow::Result<PathBuf> {
        location::real_index(&inquiry.index_file, &inquiry.folder)
    }

    fn exec(&self, file: &Path, cx: &NodeContext) -> anyhow::Result<Index> {
        let model = self.0.name();
        let Some(bytes) = index::read(file)? else {
            cx.emit(format!("building the index {}", file.display()));
            return Ok(Index::new(model));
        };
        Ok(Index::decode(&bytes, model).unwrap_or_else(|why| {
            cx.emit(format!("rebuilding the index {}: {why}", file.display()));
            Index::new(model)
        }))
    }

    fn post(inquiry: &mut Inquiry, index: Index) {
        inquiry.index = index;
    }
}

pub(super) struct ReadFolder;

#[node(blocking)]
impl ReadFolder {
    fn prep(inquiry: &Inquiry) -> PathBuf {
        inquiry.folder.clone()
    }

    fn exec(folder: &Path, cx: &NodeContext) -> anyhow::Result<Vec<Passage>> {
        let mut passages = Vec::new();
        files::read_all(&[folder.to_owned()], &[], |found| match found {
            Found::Text { path, text } => match passage::split(path, &text) {
                Ok(more) => passages.extend(more),
                Err(error) => cx.emit(format!("skipped {}: {error}", path.display())),
            },
            Found::FolderLink(path) => {
                cx.emit(format!("skipped {}: it links to a folder", path.display()));
            }
            Found::Problem(problem) => cx.emit(format!("skipped: {problem}")),
            Found::Excluded(_) | Found::EmptyFolder(_) => {}
        });
        ensure!(
            !passages.is_empty(),
            "the folder {} has no text to search (hidden files are skipped)",
            folder.display()
        );
        Ok(passages)
    }

    fn post(inquiry: &mut Inquiry, passages: Vec<Passage>) {
        inquiry.passages = passages;
    }
}

/// Drops the vectors of passages that are gone, and sees whether any are missing.
pub(super) fn compare(inquiry: &mut Inquiry) -> Freshness {
    let wanted: HashSet<Key> = inquiry.passages.iter().map(|passage| passage.key).collect();
    let vectors = &mut inquiry.index.vectors;
    let stored = vectors.len();
    vectors.retain(|key, _| wanted.contains(key));
    if vectors.len() == stored && stored == wanted.len() {
        Freshness::Fresh
    } else {
        Freshness::Stale
    }
}

pub(super) struct Embed(pub(super) Arc<dyn Embedder>);

#[node(batch, attempts = 3, wait = "1s", retry = llm::retry)]
impl Embed {
    fn prep(inquiry: &Inquiry) -> impl Iterator<Item = &Passage> {
        inquiry.missing().take(ROUND_PASSAGES)
    }

    async fn exec(&self, passage: &Passage) -> Result<(Key, Vec<f32>), llm::Error> {
        Ok((passage.key, self.0.embed(&passage.text).await?))
    }

    fn post(inquiry: &mut Inquiry, vectors: Vec<(Key, Vec<f32>)>) {
        inquiry.index.vectors.extend(vectors);
    }
}

pub(super) struct Save;

#[node(blocking)]
impl Save {
    fn prep(inquiry: &Inquiry) -> anyhow::Result<(PathBuf, Vec<u8>)> {
        let file = location::real_index(&inquiry.index_file, &inquiry.folder)?;
        Ok((file, inquiry.index.encode()))
    }

    fn exec((file, bytes): &(PathBuf, Vec<u8>)) -> anyhow::Result<()> {
        index::write(file, bytes)
    }

    fn post(inquiry: &mut Inquiry, cx: &NodeContext) -> Freshness {
        let (done, left) = (inquiry.index.vectors.len(), inquiry.missing().count());
        cx.emit(format!("passages indexed: {done} of {}", done + left));
        match left {
            0 => Freshness::Fresh,
            _ => Freshness::Stale,
        }
    }
}
