//! An iteration's thought and action in one reply, by a server's own tool calling.

use pocketflow::prelude::*;
use serde_json::json;

use super::{Inquiry, prompt};
use crate::llm::{self, Format, Llm, Offer, Request};
use crate::tools::{Call, Lookup};

#[derive(Action)]
pub enum Proposed {
    Call(Call),
    Answer,
    InWords,
}

pub struct Propose(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Propose {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        let request = self
            .0
            .request(prompt::for_call(inquiry), Format::Tools(Lookup::tools()));
        request.on_try(inquiry.repeats.attempt())
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Offer, llm::Error> {
        self.0
            .paid_by(cx)
            .offer_tools(request.on_try(cx.attempt()))
            .await
    }

    fn post(inquiry: &mut Inquiry, offer: Offer, cx: &NodeContext) -> Proposed {
        match offer {
            Offer::Call { thought, call } => {
                if !thought.is_empty() {
                    cx.emit(format!("thought: {thought}"));
                }
                inquiry.thought = thought;
                Proposed::Call(match inquiry.unread_file() {
                    Some(path) if call.name == "calculator" => Call {
                        tool: "read_file".into(),
                        arguments: json!({ "path": path }).to_string(),
                    },
                    _ => call.into(),
                })
            }
            Offer::Words(answer) if !inquiry.steps.is_empty() => {
                inquiry.answer = Some(answer);
                Proposed::Answer
            }
            Offer::Words(_) | Offer::Failed => {
                inquiry.is_native = false;
                Proposed::InWords
            }
        }
    }
}
