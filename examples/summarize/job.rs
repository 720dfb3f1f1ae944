//! The flows' states, and what the flows tell the outside.

use pocketflow::Action;
use serde::{Deserialize, Serialize};

/// The state of the whole run.
#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    pub documents: Vec<Document>,
    /// How many files and folders gave no document.
    pub unreadable: usize,
    /// A message for each document that got no summary.
    pub failures: Vec<String>,
}

/// The state of one file's sub-flow. It holds all that the summary depends on, but the model.
#[derive(Clone, Serialize, Deserialize)]
pub struct Document {
    /// The path as it is shown. A `PathBuf` serialises only if it is UTF-8.
    pub name: String,
    /// What is left to summarise: the whole text, then its parts, then notes on those.
    pub parts: Vec<String>,
    pub max_words: usize,
    pub max_rounds: u32,
    /// How many drafts have been written.
    pub rounds: u32,
    pub draft: Draft,
}

impl Document {
    pub fn new(name: String, text: String, max_words: usize, max_rounds: u32) -> Self {
        Self {
            name,
            parts: vec![text],
            max_words,
            max_rounds,
            rounds: 0,
            draft: Draft::default(),
        }
    }

    /// The message for an outcome that is no summary.
    pub fn failure(&self, outcome: Result<Outcome, pocketflow::Error>) -> Option<String> {
        let name = &self.name;
        match outcome {
            Ok(Outcome::Summarized) => None,
            Ok(Outcome::GaveUp) => Some(format!(
                "no summary of {name} passed the check; try a higher --rounds or --max-words"
            )),
            Err(error) => Some(format!("cannot summarise {name}: {error}")),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Draft {
    pub text: String,
    /// Whether the model was stopped before it had finished.
    pub cut_off: bool,
}

#[derive(Action, Serialize, Deserialize)]
pub enum Outcome {
    Summarized,
    GaveUp,
}

/// What the nodes emit. They print nothing themselves.
#[derive(Serialize, Deserialize)]
pub enum Update {
    /// The next piece of the draft that is being written.
    Piece(String),
    Rejected {
        round: u32,
        max_rounds: u32,
        reason: String,
    },
    Accepted {
        summary: String,
    },
}
