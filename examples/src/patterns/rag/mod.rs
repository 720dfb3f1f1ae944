//! Answers a question from the files in a folder, and cites the lines that the model was given.

mod ask;
mod index;
mod location;
mod passage;
mod refresh;

use std::path::PathBuf;
use std::sync::Arc;

use pocketflow::prelude::*;

use self::ask::{Answer, ExtractQuery, Retrieve};
use self::index::Index;
pub use self::location::default_index;
pub use self::passage::Passage;
use self::refresh::{Embed, Load, ReadFolder, Save, compare};
use crate::llm::{Embedder, Llm};

/// Brings the index up to date, then answers from the `passages` that are nearest in meaning.
///
/// The nodes emit notes for the user, as strings: skipped files, progress and the query.
pub fn rag(llm: Llm, embedder: Arc<dyn Embedder>, passages: usize) -> impl Node<Inquiry> {
    let index = refresh_index(embedder.clone());
    let extract_query = ExtractQuery(llm.clone());
    let retrieve = Retrieve { embedder, passages };
    let answer = Answer(llm);
    flow! { index >> extract_query >> retrieve >> answer }
}

/// The same for a replay, whose recording holds what the search found. It leaves the index alone.
pub fn rag_without_index(
    llm: Llm,
    embedder: Arc<dyn Embedder>,
    passages: usize,
) -> impl Node<Inquiry> {
    let extract_query = ExtractQuery(llm.clone());
    let retrieve = Retrieve { embedder, passages };
    let answer = Answer(llm);
    flow! { extract_query >> retrieve >> answer }
}

/// Embeds the passages that the index lacks. Each round saves some, so a run that is stopped keeps
/// its work, and the loop ends when none is left.
pub fn refresh_index(embedder: Arc<dyn Embedder>) -> impl Node<Inquiry> {
    let load = Load(embedder.clone());
    let read_folder = ReadFolder;
    let embed = Embed(embedder);
    let save = Save;
    flow! {
        load >> read_folder >> compare;
        compare - "stale" >> embed >> save;
        compare - "fresh" >> return;
        save - "stale" >> embed;
        save - "fresh" >> return;
    }
}

/// A question about a folder, and what has been found so far.
#[derive(Default)]
pub struct Inquiry {
    folder: PathBuf,
    index_file: PathBuf,
    question: String,
    passages: Vec<Passage>,
    index: Index,
    /// What the model chose to search for. It may be empty.
    pub query: String,
    /// The passages that the model is given, the nearest first.
    pub sources: Vec<Passage>,
    /// The model's answer, which is incomplete if the run failed.
    pub answer: String,
}

impl Inquiry {
    /// The folder's index is kept in `index_file`, which must be outside it.
    pub fn new(
        question: impl Into<String>,
        folder: impl Into<PathBuf>,
        index_file: impl Into<PathBuf>,
    ) -> Self {
        Self {
            question: question.into(),
            folder: folder.into(),
            index_file: index_file.into(),
            ..Self::default()
        }
    }
}
