//! The node that has the model write a draft.

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Finish, Llm, Message, Reply};
use tokio::sync::Semaphore;

use crate::task::{Task, Text, Update};

const INSTRUCTIONS: &str = "Write a short, polite reply to the user's message.";
const REJECTED: &str = "That reply was rejected. Write a different one to my first message.";

/// Emits its progress as [`Update`]s.
pub struct Draft {
    llm: Llm,
    /// Every run shares this node, so this bounds the calls of the whole server.
    turns: Semaphore,
}

impl Draft {
    pub fn new(llm: Llm, calls_at_once: u16) -> Self {
        let turns = Semaphore::new(calls_at_once.into());
        Self { llm, turns }
    }
}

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
        let _turn = match self.turns.try_acquire() {
            Ok(turn) => turn,
            Err(_) => {
                cx.emit(Update::Pending);
                self.turns.acquire().await.expect("it is never closed")
            }
        };
        cx.emit(Update::blank_draft());
        // Without a new seed, the model could answer a rejection with the same words.
        let llm = self
            .llm
            .paid_by(cx)
            .on_try(prompt.rejections + cx.attempt());
        let show = |piece: &str| cx.emit(Update::Running(Text::Token(piece.to_owned())));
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
