//! The flow: the model drafts a reply, and a gate shows it to a person.

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Finish, Format, Llm, Message, Reply, Request};
use serde::{Deserialize, Serialize};

use crate::task::{Task, Text};

pub fn review_flow(llm: Llm) -> impl Node<Task> {
    let draft = Draft(llm);
    flow! {
        draft >> Review; // The run pauses here until someone answers.
        Review - "rejected" >> draft;
        Review - "approved" >> return;
    }
}

const INSTRUCTIONS: &str = "Write a short, polite reply to the user's message.";
const REJECTED: &str = "That reply was rejected. Write a different one to my first message.";

/// Emits its progress as [`Text`].
struct Draft(Llm);

// The pauses add up to about 15 seconds, which outlasts a restart of the model's server.
#[node(attempts = 5, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Draft {
    fn prep(&self, task: &Task) -> Request {
        let mut messages = vec![Message::system(INSTRUCTIONS), Message::user(&task.data)];
        if task.rejections > 0 {
            messages.extend([Message::assistant(&task.draft), Message::user(REJECTED)]);
        }
        // Without a new seed, the model could answer a rejection with the same words.
        let request = self.0.request(messages, Format::Text);
        request.on_try(task.rejections + 1)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        cx.emit(Text::blank());
        let (llm, request) = (self.0.paid_by(cx), request.on_try(cx.attempt()));
        let show = |piece: &str| cx.emit(Text::Token(piece.to_owned()));
        let reply = llm.send_streaming(request, show).await?;
        if reply.text.trim().is_empty() {
            return Err(llm::Error::invalid(reply.text, "it is blank"));
        }
        Ok(reply)
    }

    fn post(task: &mut Task, reply: Reply) {
        task.draft = reply.text.trim().to_owned();
        task.cut_short = reply.finish == Finish::TokenLimit;
    }
}

#[derive(Action, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    Rejected,
}

struct Review;

#[node(ask)]
impl Review {
    fn prep(task: &Task) -> String {
        task.draft.clone()
    }

    fn post(task: &mut Task, verdict: Verdict) -> Verdict {
        if verdict == Verdict::Rejected {
            task.rejections += 1;
        }
        verdict
    }
}
