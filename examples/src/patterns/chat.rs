//! A conversation, with streamed replies, that forgets its oldest turns when it must.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::Receiver;

use crate::llm::{self, Finish, Format, Llm, Message, Reply, Request};
use crate::model;

/// Answers each line until the lines end, and emits what the user should see as [`Said`].
///
/// To interrupt a reply, cancel the run, call [`Conversation::interrupt`], and run the flow again.
pub fn chat(llm: Llm) -> impl Node<Conversation> {
    let answer = Answer(llm);
    flow! {
        listen - "message" >> answer;
        listen - "end" >> return;
        answer - "replied" >> listen;
        answer - "too_long" >> forget >> answer;
        answer - "never_fits" >> listen;
    }
}

/// What the flow emits.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Said {
    /// The flow is waiting for a line.
    Ready,
    /// The next piece of a reply.
    Text(String),
    /// Something that the user should know, outside the replies.
    Note(String),
}

/// The user's lines, and what the model remembers of them.
#[derive(Debug)]
pub struct Conversation {
    /// Instructions for the model, which are never dropped.
    pub system: Option<String>,
    /// Each message with its reply, oldest first.
    pub exchanges: Vec<(String, String)>,
    /// How many messages were too long to answer even alone.
    pub refused: usize,
    lines: Receiver<String>,
    question: Option<String>,
    /// How many exchanges are left out of the prompt. They are dropped only once that has helped,
    /// so that one huge message cannot wipe out the conversation.
    left_out: usize,
}

impl Conversation {
    /// A conversation that ends when `lines` closes.
    pub fn new(lines: Receiver<String>) -> Self {
        Self {
            system: None,
            exchanges: Vec::new(),
            refused: 0,
            lines,
            question: None,
            left_out: 0,
        }
    }

    /// Whether a message is waiting for its reply.
    pub fn is_answering(&self) -> bool {
        self.question.is_some()
    }

    /// Takes what the user saw as the reply, and gives the notes to show them.
    pub fn interrupt(&mut self, seen: &str) -> Vec<String> {
        if seen.trim().is_empty() {
            // Many servers refuse an empty reply, or two messages in a row.
            self.question = None;
            return vec!["interrupted before the reply began, so that message is forgotten".into()];
        }
        let dropped = self.record(seen.to_owned());
        ["interrupted".into()].into_iter().chain(dropped).collect()
    }

    /// Ends an exchange, and says what was dropped to make room for it.
    fn record(&mut self, reply: String) -> Option<String> {
        let question = self.question.take()?;
        let dropped: Vec<_> = self.exchanges.drain(..self.left_out).collect();
        self.exchanges.push((question, reply));
        let what = match &dropped[..] {
            [] => return None,
            [(only, _)] => format!("the oldest message and its reply: {}", opening(only)),
            [(first, _), .., (last, _)] => format!(
                "the oldest {} messages and their replies, from {} to {}",
                dropped.len(),
                opening(first),
                opening(last)
            ),
        };
        Some(format!(
            "the conversation outgrew the model's context; dropped {what}"
        ))
    }
}

fn opening(message: &str) -> String {
    match message.char_indices().nth(40) {
        Some((end, _)) => format!("\"{}…\"", &message[..end]),
        None => format!("\"{message}\""),
    }
}

#[derive(Action)]
enum Heard {
    Message,
    End,
}

async fn listen(conversation: &mut Conversation, cx: &NodeContext) -> Heard {
    loop {
        cx.emit(Said::Ready);
        let Some(line) = conversation.lines.recv().await else {
            return Heard::End;
        };
        if !line.trim().is_empty() {
            conversation.question = Some(line.trim().to_owned());
            conversation.left_out = 0;
            return Heard::Message;
        }
    }
}

#[derive(Action)]
enum Answered {
    Replied,
    TooLong,
    NeverFits,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Attempt {
    Reply {
        reply: Reply,
        /// It is not recorded, so it is false in a replay, where no pieces are streamed.
        #[serde(skip)]
        was_shown: bool,
    },
    TooLong(String),
}

struct Answer(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Answer {
    fn prep(&self, conversation: &Conversation) -> Request {
        let mut messages = Vec::from_iter(conversation.system.iter().map(Message::system));
        for (question, reply) in &conversation.exchanges[conversation.left_out..] {
            messages.extend([Message::user(question), Message::assistant(reply)]);
        }
        messages.extend(conversation.question.iter().map(Message::user));
        self.0.request(messages, Format::Text)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Attempt, llm::Error> {
        let show = |piece: &str| cx.emit(Said::Text(piece.to_owned()));
        let request = request.on_try(cx.attempt());
        match self.0.paid_by(cx).send_streaming(request, show).await {
            Ok(reply) if reply.text.trim().is_empty() => {
                Err(llm::Error::invalid(reply.text, "it is blank"))
            }
            Ok(reply) => Ok(Attempt::Reply {
                reply,
                was_shown: true,
            }),
            Err(error) if is_too_long(&error) => Ok(Attempt::TooLong(error.to_string())),
            Err(error) => Err(error),
        }
    }

    fn post(conversation: &mut Conversation, attempt: Attempt, cx: &NodeContext) -> Answered {
        let note = |note| cx.emit(Said::Note(note));
        match attempt {
            Attempt::Reply { reply, was_shown } => {
                if !was_shown {
                    cx.emit(Said::Text(reply.text.clone()));
                }
                if reply.finish == Finish::TokenLimit {
                    note("the reply was cut off; raise --max-tokens".into());
                }
                if let Some(dropped) = conversation.record(reply.text) {
                    note(dropped);
                }
                Answered::Replied
            }
            Attempt::TooLong(_) if conversation.left_out < conversation.exchanges.len() => {
                Answered::TooLong
            }
            Attempt::TooLong(error) => {
                note(format!(
                    "that message was not answered; shorten it, or lower --max-tokens: {error}"
                ));
                conversation.question = None;
                conversation.refused += 1;
                Answered::NeverFits
            }
        }
    }
}

/// Servers share no code for a prompt that is too long, so their words have to tell.
fn is_too_long(error: &llm::Error) -> bool {
    const SIGNS: [&str; 6] = [
        "context length",
        "context size",
        "context window",
        "too long",
        "too many tokens",
        "maximum number of tokens",
    ];
    match error {
        llm::Error::Embedded(model::Error::PromptTooLong { .. })
        | llm::Error::Status { status: 413, .. } => true,
        llm::Error::Status {
            status: 400 | 422 | 500,
            message,
            ..
        } => {
            let message = message.to_lowercase().replace('_', " ");
            SIGNS.iter().any(|sign| message.contains(sign))
        }
        _ => false,
    }
}

/// Doubles what is left out, since each try may cost a request.
fn forget(conversation: &mut Conversation) {
    conversation.left_out = (conversation.left_out * 2).clamp(1, conversation.exchanges.len());
}
