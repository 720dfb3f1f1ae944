//! Leaving out the `<think>…</think>` with which a reasoning model may open its reply.
//!
//! Some servers put the opening tag in the prompt. That shows only at the closing one, so the first
//! such reply has streamed its thoughts by then. Later ones are held back until that tag.

use std::mem;

use crate::llm::read;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(super) struct Thinking {
    stage: Stage,
    /// What may be a part of a tag, since a tag can come in several pieces.
    held: String,
    /// Whether the last reply began with thoughts that had no opening tag.
    expects_no_opening: bool,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thought,
    Unopened,
    Gap,
    Answer,
    /// No thoughts were seen.
    Plain,
}

impl Thinking {
    pub(super) fn new(expects_no_opening: bool) -> Self {
        Self {
            expects_no_opening,
            ..Self::default()
        }
    }

    /// Cuts any thoughts that were passed on off the whole `text`, and tells whether the next reply
    /// is likely to lack its opening tag.
    pub(super) fn trim(&self, text: &mut String) -> bool {
        match self.stage {
            Stage::Plain if read::json(text).is_err() => {
                let Some(end) = unopened_end(text) else {
                    return false;
                };
                *text = text[end..].trim_start().to_owned();
                true
            }
            Stage::Plain => false,
            _ => self.expects_no_opening,
        }
    }

    /// Takes in the next piece of the reply, and gives what it adds to the answer.
    pub(super) fn pass(&mut self, piece: &str) -> String {
        let (stage, held) = (&mut self.stage, &mut self.held);
        held.push_str(piece);
        if *stage == Stage::Start {
            if held.trim_start().starts_with(OPEN) {
                *stage = Stage::Thought;
            } else if !OPEN.starts_with(held.trim_start()) {
                *stage = match self.expects_no_opening {
                    true => Stage::Unopened,
                    false => Stage::Plain,
                };
            }
        }
        if *stage == Stage::Unopened
            && let Some(end) = held.find(CLOSE)
        {
            held.drain(..end + CLOSE.len());
            *stage = Stage::Gap;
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
            Stage::Answer | Stage::Plain => mem::take(held),
            _ => String::new(),
        }
    }

    /// Gives a reply that was held back, but had no thoughts after all.
    pub(super) fn end(&mut self, is_cut_off: bool) -> String {
        match self.stage {
            Stage::Unopened if is_cut_off => String::new(),
            Stage::Start | Stage::Unopened => {
                self.stage = Stage::Plain;
                mem::take(&mut self.held)
            }
            _ => String::new(),
        }
    }
}

/// Where thoughts with no opening tag end. A tag after a space or a quote is only being talked about.
fn unopened_end(text: &str) -> Option<usize> {
    let (before, _) = text.split_once(CLOSE)?;
    let is_mention = before.contains(OPEN) || before.ends_with([' ', '`', '"', '\'']);
    (!is_mention).then_some(before.len() + CLOSE.len())
}
