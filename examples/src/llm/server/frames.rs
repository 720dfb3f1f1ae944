//! Putting a reply together from the frames of its stream.

use std::mem;

use genai::chat::{ContentPart, StopReason, StreamEnd};
use serde_json::{Value, json};

use super::thinking::Thinking;
use super::{Error, Finish, Key, Protocol};
use crate::llm::ToolCall;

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
    /// A part of a reply in OpenAI's protocol.
    Part(Value),
    /// The `[DONE]` of that protocol.
    End,
    /// A frame with no data: a keep-alive, or a line such as `error: …`.
    Blank,
    /// Text in another protocol.
    Text(String),
    /// The rest of such a reply.
    Summary(Box<StreamEnd>, Protocol),
}

/// What a stream has said so far.
#[derive(Default)]
pub(super) struct Frames {
    /// The answer, without any thinking before it.
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
    pub thinking: Thinking,
    /// The `index` of each call.
    indices: Vec<Option<u64>>,
    refusal: String,
    finish_reason: Option<String>,
    began: bool,
    last_was_blank: bool,
    ended: bool,
}

impl Frames {
    pub(super) fn new(thinking: Thinking) -> Self {
        Self {
            thinking,
            ..Self::default()
        }
    }

    /// Takes in one frame, and gives the text that it adds.
    pub(super) fn read(&mut self, frame: Frame) -> &str {
        let start = self.text.len();
        self.began |= !matches!(frame, Frame::Blank);
        if !matches!(frame, Frame::End) {
            self.last_was_blank = matches!(frame, Frame::Blank);
        }
        match frame {
            Frame::Part(part) => self.read_part(&part),
            // With no finish reason, an end after an `error:` line proves nothing.
            Frame::End => self.ended = !self.last_was_blank,
            Frame::Blank => {}
            Frame::Text(text) => self.text += &self.thinking.pass(&text),
            Frame::Summary(end, protocol) => self.read_summary(*end, protocol),
        }

        if self.ended || self.finish_reason.is_some() {
            self.text += &self.thinking.end(self.is_cut_off());
        }
        &self.text[start..]
    }

    fn read_part(&mut self, part: &Value) {
        let count = |name| part["usage"][name].as_i64();
        self.count(
            count("prompt_tokens"),
            count("completion_tokens"),
            count("total_tokens"),
        );
        let choice = &part["choices"][0];
        let reason = text(&choice["finish_reason"]);
        if !reason.is_empty() {
            self.finish_reason = Some(reason.to_lowercase());
        }
        let delta = &choice["delta"];
        self.refusal += text(&delta["refusal"]);
        for fragment in list(&delta["tool_calls"]) {
            self.add_fragment(fragment);
        }
        self.text += &self.thinking.pass(text(&delta["content"]));
        for part in list(&delta["content"]) {
            self.text += &self.thinking.pass(text(&part["text"]));
        }
    }

    fn read_summary(&mut self, end: StreamEnd, protocol: Protocol) {
        let usage = end.captured_usage.unwrap_or_default();
        let [prompt, reply, total] = [
            usage.prompt_tokens,
            usage.completion_tokens,
            usage.total_tokens,
        ]
        .map(|count| count.map(i64::from));
        self.count(prompt, reply, total);
        self.finish_reason = end.captured_stop_reason.map(|reason| match reason {
            StopReason::MaxTokens(_) => "length".into(),
            StopReason::ContentFilter(_) => "content_filter".into(),
            other => other.raw().to_lowercase(),
        });
        // Gemini signs a call, and Anthropic the thoughts before the first.
        let mut thoughts = Vec::new();
        for part in end.captured_content.unwrap_or_default() {
            let ContentPart::ToolCall(call) = part else {
                thoughts.push(json!(part));
                continue;
            };
            if protocol == Protocol::Gemini {
                let signature = call.thought_signatures.into_iter().flatten().take(1);
                thoughts = Vec::from_iter(
                    signature.map(|text| json!(ContentPart::ThoughtSignature(text))),
                );
            }
            let arguments = match call.fn_arguments {
                Value::Null => String::new(),
                Value::String(malformed) => malformed,
                arguments => arguments.to_string(),
            };
            self.calls.push(ToolCall {
                thoughts: mem::take(&mut thoughts),
                ..ToolCall::new(call.call_id, call.fn_name, arguments)
            });
        }
    }

    /// Gemini counts thinking only in the total.
    fn count(&mut self, prompt: Option<i64>, reply: Option<i64>, total: Option<i64>) {
        let size = |count: Option<i64>| usize::try_from(count?).ok();
        self.prompt_tokens = size(prompt).unwrap_or(self.prompt_tokens);
        let rest = size(total).map(|total| total.saturating_sub(self.prompt_tokens));
        self.reply_tokens = size(reply).max(rest).unwrap_or(self.reply_tokens);
    }

    /// Whether the stream ended early, on what may have been an `error:` line.
    pub(super) fn may_hide_an_error(&self) -> bool {
        self.last_was_blank && self.finish_reason.is_none()
    }

    fn is_cut_off(&self) -> bool {
        matches!(
            self.finish_reason.as_deref(),
            Some("length" | "model_length" | "max_tokens")
        )
    }

    /// An `index` or `id` only tells calls apart. With neither, a name starts the next call.
    fn add_fragment(&mut self, fragment: &Value) {
        let (index, id) = (fragment["index"].as_u64(), text(&fragment["id"]));
        let name = text(&fragment["function"]["name"]);
        let known = self
            .calls
            .iter()
            .zip(&self.indices)
            .rposition(|(call, known)| match (id, index) {
                ("", None) => name.is_empty(),
                ("", _) => *known == index,
                _ => call.id == id && (index.is_none() || *known == index),
            });
        let position = known.unwrap_or_else(|| {
            self.calls.push(ToolCall::new(id, "", ""));
            self.indices.push(index);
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
            _ if self.is_cut_off() => Ok(Finish::TokenLimit),
            Some(reason) if COMPLETE.contains(&reason) => Ok(Finish::Complete),
            Some(reason) if FILTERED.iter().any(|start| reason.starts_with(start)) => {
                Err(Error::Refused("a content filter stopped it".into()))
            }
            Some(reason) => ending.and(broken(
                &key.quote(&format!("it gave up on the reply ({reason})")),
            )),
            None if self.ended && self.text.is_empty() && self.calls.is_empty() => {
                ending.and(broken("the reply ended before it began"))
            }
            None if self.ended => ending.and(Ok(Finish::Complete)),
            None if self.began && self.last_was_blank => ending.and(broken(
                "the reply stopped before its end; the server's log may say why",
            )),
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
