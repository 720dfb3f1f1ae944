//! The node that writes a draft.

use std::slice;
use std::time::Duration;

use pocketflow::{Retry, prelude::*};
use pocketflow_examples::model::{self, Chat, Finish, Message, Reply, Settings, TOKENS};

use crate::job::{Document, Draft, Update};

/// Only a server's failure may pass by itself.
pub fn retry(error: &model::Error) -> Retry {
    match error {
        model::Error::Server { retry, .. } => match retry {
            Retry::Backoff => Retry::After(Duration::from_secs(2)),
            other => *other,
        },
        _ => Retry::Never,
    }
}

pub struct Summarize<M>(pub M);

#[node(attempts = 3, retry = retry)]
impl<M: Chat> Summarize<M> {
    fn prep(document: &Document) -> Request {
        // Enough for any draft within the word limit, whose words may be several tokens each.
        let max_tokens = document.max_words * 2 + 16;
        Request::new(&document.parts.concat(), document.rounds, max_tokens)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, model::Error> {
        let stream = |piece: &str| cx.emit(Update::Piece(piece.to_owned()));
        request.send(&self.0, cx, stream).await
    }

    fn post(document: &mut Document, reply: Reply) {
        document.rounds += 1;
        document.draft = Draft {
            text: reply.text.trim().to_owned(),
            cut_off: reply.finish == Finish::TokenLimit,
        };
    }
}

/// Asks for one sentence about a text.
pub struct Request {
    prompt: Message,
    settings: Settings,
}

impl Request {
    pub fn new(text: &str, earlier_tries: u32, max_tokens: usize) -> Self {
        // Shown a text's layout, or asked for more than a sentence, a small model tends to copy.
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let prompt = Message::user(format!(
            "Text: \"{text}\"\n\nSummarize the main point of this text in one sentence."
        ));
        let settings = Settings {
            // The likeliest draft comes first. A retry must sample, or it would write the same.
            temperature: if earlier_tries == 0 { 0.0 } else { 0.6 },
            seed: earlier_tries.into(),
            max_tokens,
        };
        Self { prompt, settings }
    }

    pub async fn send(
        &self,
        model: &impl Chat,
        cx: &NodeContext,
        on_text: impl FnMut(&str) + Send,
    ) -> Result<Reply, model::Error> {
        let messages = slice::from_ref(&self.prompt);
        let reply = model.chat(messages, self.settings, on_text).await?;
        cx.spend(TOKENS, reply.tokens());
        Ok(reply)
    }
}
