//! Putting a reply together from the frames of its stream.

use serde_json::Value;

use super::thinking::Thinking;
use super::{Error, Finish, Key};

/// Servers make up reasons of their own for half a reply, so only these count as a whole one.
const COMPLETE: [&str; 8] = [
    "stop",
    "stop_sequence",
    "end_turn",
    "eos",
    "eos_token",
    "tool_calls",
    "tool_use",
    "function_call",
];

const FILTERED: [&str; 4] = ["content_filter", "safety", "recitation", "refusal"];

pub(super) enum Frame {
    Part(Value),
    End,
}

/// What a stream has said so far.
#[derive(Default)]
pub(super) struct Frames {
    /// The answer, without any thinking before it.
    pub text: String,
    pub calls: Vec<Call>,
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
    thinking: Thinking,
    refusal: String,
    finish_reason: Option<String>,
    began: bool,
    ended: bool,
}

/// A call of a tool.
#[derive(Default)]
pub(super) struct Call {
    pub name: String,
    pub arguments: String,
    index: Option<u64>,
    id: String,
}

impl Frames {
    /// Takes in one frame, and gives the text that it adds.
    pub(super) fn read(&mut self, frame: Frame) -> &str {
        self.began = true;
        let frame = match frame {
            Frame::Part(part) => part,
            Frame::End => {
                self.ended = true;
                Value::Null
            }
        };
        if let Some(tokens) = frame["usage"]["prompt_tokens"].as_u64() {
            self.prompt_tokens = tokens as usize;
        }
        if let Some(tokens) = frame["usage"]["completion_tokens"].as_u64() {
            self.reply_tokens = tokens as usize;
        }

        let choice = &frame["choices"][0];
        let reason = text(&choice["finish_reason"]);
        if !reason.is_empty() {
            self.finish_reason = Some(reason.to_lowercase());
        }
        let delta = &choice["delta"];
        self.refusal += text(&delta["refusal"]);
        for fragment in list(&delta["tool_calls"]) {
            self.add_fragment(fragment);
        }
        let start = self.text.len();
        self.text += &self.thinking.pass(text(&delta["content"]));
        for part in list(&delta["content"]) {
            self.text += &self.thinking.pass(text(&part["text"]));
        }
        if self.ended || self.finish_reason.is_some() {
            self.text += &self.thinking.end();
        }
        &self.text[start..]
    }

    /// An `index` or `id` only tells calls apart. With neither, a name starts the next call.
    fn add_fragment(&mut self, fragment: &Value) {
        let (index, id) = (fragment["index"].as_u64(), text(&fragment["id"]));
        let name = text(&fragment["function"]["name"]);
        let known = self.calls.iter().rposition(|call| match (id, index) {
            ("", None) => name.is_empty(),
            ("", _) => call.index == index,
            _ => call.id == id && (index.is_none() || call.index == index),
        });
        let position = known.unwrap_or_else(|| {
            self.calls.push(Call {
                index,
                id: id.to_owned(),
                ..Call::default()
            });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.name.is_empty() {
            call.name = name.to_owned();
        }
        match &fragment["function"]["arguments"] {
            whole @ Value::Object(_) => call.arguments = whole.to_string(),
            piece => call.arguments += text(piece),
        }
    }

    /// Why the reply ended, given how its stream did.
    pub(super) fn finish(&self, ending: Result<(), Error>, key: &Key) -> Result<Finish, Error> {
        let broken = |cause: &str| Err(Error::Broken(cause.to_owned()));
        if !self.refusal.is_empty() {
            return Err(Error::Refused(key.quote(&self.refusal)));
        }
        // After a finish reason the reply is whole, whatever becomes of the connection.
        match self.finish_reason.as_deref() {
            Some("length" | "model_length" | "max_tokens") => Ok(Finish::TokenLimit),
            Some(reason) if COMPLETE.contains(&reason) => Ok(Finish::Complete),
            Some(reason) if FILTERED.iter().any(|start| reason.starts_with(start)) => {
                Err(Error::Refused("a content filter stopped it".into()))
            }
            Some(reason) => ending.and(broken(
                &key.quote(&format!("it gave up on the reply ({reason})")),
            )),
            None if self.ended => ending.and(Ok(Finish::Complete)),
            None if self.began => ending.and(broken("the reply stopped before its end")),
            None => ending.and(broken(
                "it sent no stream of chat events; check that LLM_BASE_URL is the root of its API",
            )),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
