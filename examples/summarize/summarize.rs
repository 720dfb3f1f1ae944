//! The node that writes a draft.

use pocketflow::prelude::*;
use pocketflow_examples::model::{self, Chat, Finish, Message, Reply, Settings};

use crate::job::{Draft, Job, Update};

pub struct Summarize<M> {
    pub model: M,
}

pub struct Request {
    prompt: Message,
    settings: Settings,
}

#[node]
impl<M: Chat> Summarize<M> {
    fn prep(job: &Job) -> Request {
        // Shown a text's layout, or asked for more than a sentence, a small model tends to copy.
        let text = job.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let prompt = Message::user(format!(
            "Text: \"{text}\"\n\nSummarize the main point of this text in one sentence."
        ));
        let settings = Settings {
            // The likeliest draft comes first. A retry must sample, or it would write the same.
            temperature: if job.rounds == 0 { 0.0 } else { 0.6 },
            seed: job.rounds.into(),
            // Enough for any draft within the word limit, whose words may be several tokens each.
            max_tokens: job.max_words * 2 + 16,
        };
        Request { prompt, settings }
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, model::Error> {
        let stream = |piece: &str| cx.emit(Update::Piece(piece.to_owned()));
        self.model
            .chat(
                std::slice::from_ref(&request.prompt),
                request.settings,
                stream,
            )
            .await
    }

    fn post(job: &mut Job, reply: Reply) {
        job.rounds += 1;
        job.draft = Draft {
            text: reply.text.trim().to_owned(),
            cut_off: reply.finish == Finish::TokenLimit,
        };
    }
}
