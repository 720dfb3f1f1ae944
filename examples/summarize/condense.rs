//! Map-reduce: each part becomes a note, and the notes are joined into fewer parts.

use anyhow::ensure;
use pocketflow::{Retry, prelude::*};
use pocketflow_examples::model::{self, Chat};

use crate::job::Document;
use crate::split::PART_TOKENS;
use crate::summarize::{self, Request};

/// Notes are joined by count, not by length, so the loop ends whatever the model writes.
const NOTES_PER_PART: usize = 10;
const NOTE_TOKENS: usize = PART_TOKENS / NOTES_PER_PART;

#[derive(Action)]
pub enum Length {
    Short,
    Long,
}

pub fn measure(document: &mut Document) -> Length {
    if document.parts.len() > 1 {
        Length::Long
    } else {
        Length::Short
    }
}

fn retry(error: &anyhow::Error) -> Retry {
    match error.downcast_ref() {
        Some(error @ model::Error::Server { .. }) => summarize::retry(error),
        _ => Retry::Backoff,
    }
}

pub struct Condense<M>(pub M);

#[node(batch, checkpoint, attempts = 3, retry = retry)]
impl<M: Chat> Condense<M> {
    fn prep(document: &Document) -> Vec<String> {
        document.parts.clone()
    }

    async fn exec(&self, part: &str, cx: &NodeContext) -> anyhow::Result<String> {
        let request = Request::new(part, cx.attempt() - 1, NOTE_TOKENS);
        let reply = request.send(&self.0, cx, |_| {}).await?;
        // An empty note would leave its part out of the summary unnoticed.
        ensure!(
            reply.text.contains(char::is_alphanumeric),
            "the model wrote nothing about this part"
        );
        Ok(reply.text.trim().to_owned())
    }

    fn post(document: &mut Document, notes: Vec<String>) {
        // Even groups, so that a last note on its own does not count as much as ten others.
        let group_size = notes.len().div_ceil(notes.len().div_ceil(NOTES_PER_PART));
        let groups = notes.chunks(group_size);
        document.parts = groups.map(|group| group.join("\n")).collect();
    }
}
