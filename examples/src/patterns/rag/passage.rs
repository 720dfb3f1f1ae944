//! Cuts a file into passages that know their lines.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::index::Key;
use crate::model::{self, chunks};

/// About a paragraph. The vector of a longer passage blurs its topics.
const MAX_CHARACTERS: usize = 500;

/// A piece of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Passage {
    /// The file, starting with the folder as it was given.
    pub file: PathBuf,
    /// The line on which the text begins, from 1.
    pub first_line: usize,
    /// The line on which it ends.
    pub last_line: usize,
    /// The text, without the white space around it.
    pub text: String,
    /// Only a search needs it, and a replay makes none.
    #[serde(skip)]
    pub(super) key: Key,
}

impl Passage {
    /// `file:3-7`, or `file:3` for one line.
    pub fn citation(&self) -> String {
        let start = format!("{}:{}", self.file.display(), self.first_line);
        if self.last_line == self.first_line {
            start
        } else {
            format!("{start}-{}", self.last_line)
        }
    }
}

/// Everything in the text but white space is in exactly one passage.
pub(super) fn split(file: &Path, text: &str) -> Result<Vec<Passage>, model::Error> {
    let breaks = |text: &str| text.matches('\n').count();
    let mut passages = Vec::new();
    let mut line = 1;
    for range in chunks::split(text, MAX_CHARACTERS, |chunk| Ok(chunk.chars().count()))? {
        let chunk = &text[range];
        let text = chunk.trim();
        if !text.is_empty() {
            let first_line = line + breaks(chunk) - breaks(chunk.trim_start());
            passages.push(Passage {
                file: file.to_owned(),
                first_line,
                last_line: first_line + breaks(text),
                text: text.to_owned(),
                key: Sha256::digest(text).into(),
            });
        }
        line += breaks(chunk);
    }
    Ok(passages)
}
