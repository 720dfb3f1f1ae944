//! The node that has the model write a draft.

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Finish, Llm, Message, Reply};

use crate::task::{Task, Text};

const INSTRUCTIONS: &str = "Write a short, polite reply to the user's message.";
const REJECTED: &str = "That reply was rejected. Write a different one to my first message.";

/// Emits its progress as [`Text`].
pub struct Draft(pub Llm);

pub struct Prompt {
    messages: Vec<Message>,
    rejections: u32,
}

// The pauses add up to about 15 seconds, which outlasts a restart of the model's server.
#[node(attempts = 5, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Draft {
    fn prep(task: &Task) -> Prompt {
        let mut messages = vec![Message::system(INSTRUCTIONS), Message::user(&task.data)];
        if task.rejections > 0 {
            messages.extend([Message::assistant(&task.draft), Message::user(REJECTED)]);
        }
        Prompt {
            messages,
            rejections: task.rejections,
        }
    }

    async fn exec(&self, prompt: &Prompt, cx: &NodeContext) -> Result<Reply, llm::Error> {
        cx.emit(Text::blank());
        // Without a new seed, the model could answer a rejection with the same words.
        let llm = self.0.paid_by(cx).on_try(prompt.rejections + cx.attempt());
        let show = |piece: &str| cx.emit(Text::Token(piece.to_owned()));
        let reply = llm.stream(&prompt.messages, show).await?;
        if reply.text.trim().is_empty() {
            return Err(llm::Error::Invalid {
                reply: reply.text,
                reason: "it is blank".into(),
            });
        }
        Ok(reply)
    }

    fn post(task: &mut Task, reply: Reply) {
        task.draft = reply.text.trim().to_owned();
        task.cut_short = reply.finish == Finish::TokenLimit;
    }
}
