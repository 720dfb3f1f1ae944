//! The flow's state, and what the flow tells the outside.

use pocketflow::Action;
use serde::{Deserialize, Serialize};

pub struct Job {
    pub text: String,
    pub max_words: usize,
    pub max_rounds: u32,
    /// How many drafts have been written.
    pub rounds: u32,
    pub draft: Draft,
}

impl Job {
    pub fn new(text: String, max_words: usize, max_rounds: u32) -> Self {
        Self {
            text,
            max_words,
            max_rounds,
            rounds: 0,
            draft: Draft::default(),
        }
    }
}

#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// Whether the model was stopped before it had finished.
    pub cut_off: bool,
}

#[derive(Action)]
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
