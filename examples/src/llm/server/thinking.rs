//! Leaving out the `<think>…</think>` with which a reasoning model may open its reply.

use std::mem;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(super) struct Thinking {
    stage: Stage,
    /// What may be a part of a tag, since a tag can come in several pieces.
    held: String,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thought,
    Gap,
    Answer,
}

impl Thinking {
    /// Takes in the next piece of the reply, and gives what it adds to the answer.
    pub(super) fn pass(&mut self, piece: &str) -> String {
        let (stage, held) = (&mut self.stage, &mut self.held);
        held.push_str(piece);
        if *stage == Stage::Start {
            if held.trim_start().starts_with(OPEN) {
                *stage = Stage::Thought;
            } else if !OPEN.starts_with(held.trim_start()) {
                *stage = Stage::Answer;
            }
        }
        if *stage == Stage::Thought {
            let end = held.find(CLOSE).map(|start| start + CLOSE.len());
            let tail = held.floor_char_boundary(held.len().saturating_sub(CLOSE.len()));
            held.drain(..end.unwrap_or(tail));
            if end.is_some() {
                *stage = Stage::Gap;
            }
        }
        if *stage == Stage::Gap {
            held.drain(..held.len() - held.trim_start().len());
            if !held.is_empty() {
                *stage = Stage::Answer;
            }
        }
        match stage {
            Stage::Answer => mem::take(held),
            _ => String::new(),
        }
    }

    /// Gives a whole reply that only looked like the start of a tag.
    pub(super) fn end(&mut self) -> String {
        match self.stage {
            Stage::Start => mem::take(&mut self.held),
            _ => String::new(),
        }
    }
}
