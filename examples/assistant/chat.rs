//! The flow of a conversation.

use pocketflow::prelude::*;
use pocketflow::{Error, Limit};
use pocketflow_examples::llm::{self, Finish, Format, Llm, Message, Reply, Request, Role};

use crate::state::{Chat, Told};
use crate::tools::{Act, Call};

const INSTRUCTIONS: &str = "You are a helpful assistant. Call a tool when the user's request needs one, and otherwise reply briefly.";
const REMEMBERED_TURNS: usize = 10;
const MAX_ROUNDS: u32 = 8;

pub fn flow(think: Think, act: Act) -> impl Node<Chat> {
    flow! {
        Listen >> think;
        think - "calls" >> act >> think;
        think - "replied" >> Listen;
        think - Err >> apologise >> Listen;

        think - Signal("message") >> hear >> think;
        act - Signal("message") >> hear;
        think - Signal("stop") >> stop >> Listen;
        act - Signal("stop") >> stop;
        Listen - Signal("stop") >> Listen; // A late stop does nothing.
    }
}

struct Listen;

#[node(signal = "message")]
impl Listen {
    fn post(chat: &mut Chat, text: String, cx: &NodeContext) {
        hear(chat, text, cx);
    }
}

fn hear(chat: &mut Chat, text: String, cx: &NodeContext) {
    cx.emit(Told::User(&text));
    chat.messages.push(Message::user(text));
    chat.rounds = 0;
    let places = chat.messages.iter().enumerate().rev();
    let mut turns = places.filter(|(_, message)| message.role == Role::User);
    if let Some((oldest, _)) = turns.nth(REMEMBERED_TURNS - 1) {
        chat.messages.drain(..oldest);
    }
}

fn stop(_: &mut Chat, cx: &NodeContext) {
    cx.emit(Told::Stopped);
}

fn apologise(_: &mut Chat, error: Error, cx: &NodeContext) {
    cx.emit(Told::Failed(&error.to_string()));
}

#[derive(Action)]
pub enum Turn {
    Calls,
    Replied,
}

pub struct Think {
    pub llm: Llm,
    pub limit: Limit,
}

// The pauses add up to about 15 seconds, which outlasts a restart of the model's server.
#[node(attempts = 5, wait = "1s", backoff = 2.0, retry = llm::retry, permit = self.limit.acquire(cx))]
impl Think {
    fn prep(&self, chat: &Chat) -> Request {
        let messages = [&[Message::system(INSTRUCTIONS)], &chat.messages[..]].concat();
        self.llm.request(messages, Format::Tools(Call::tools()))
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        cx.emit(Told::Thinking);
        let show = |piece: &str| cx.emit(Told::Token(piece));
        let llm = self.llm.paid_by(cx);
        llm.send_streaming(request.on_try(cx.attempt()), show).await
    }

    fn post(chat: &mut Chat, reply: Reply, cx: &NodeContext) -> Result<Turn, String> {
        if reply.calls.is_empty() {
            let is_cut_short = reply.finish == Finish::TokenLimit;
            if reply.text.trim().is_empty() {
                return Err("the model's reply is blank".into());
            }
            cx.emit(Told::Replied { is_cut_short });
            chat.messages.push(reply.into());
            return Ok(Turn::Replied);
        }
        chat.rounds += 1;
        if chat.rounds > MAX_ROUNDS {
            return Err(format!(
                "the model still wants tools after {MAX_ROUNDS} rounds"
            ));
        }
        cx.emit(Told::Calls(&reply.calls));
        // A signal may come before the calls begin, so this is not yet part of the conversation.
        chat.turn = Some(reply.into());
        Ok(Turn::Calls)
    }
}
