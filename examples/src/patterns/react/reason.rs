//! The model's parts in an iteration, each asked for in words.

use std::sync::LazyLock;

use pocketflow::{Tool, prelude::*};

use super::{Inquiry, prompt};
use crate::llm::{self, Format, Llm, Reply, Request};
use crate::patterns::ask;
use crate::tools::{self, Call, Lookup};

static CHOICES: LazyLock<Vec<&str>> = LazyLock::new(|| [Lookup::LABELS, &["answer"]].concat());

pub struct Think(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Think {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        let request = self.0.request(prompt::for_thought(inquiry), Format::Text);
        request.on_try(inquiry.repeats.attempt())
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(inquiry: &mut Inquiry, reply: Reply, cx: &NodeContext) {
        inquiry.thought = ask::read(reply, cx);
        cx.emit(format!("thought: {}", inquiry.thought));
    }
}

#[derive(Action)]
pub enum Next {
    Tool(Tool),
    Answer,
}

pub struct Decide(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Decide {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        self.0
            .request(prompt::for_action(inquiry), Format::Label(&CHOICES))
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        Ok(ask::label(&self.0, request, &CHOICES, cx).await?.into())
    }

    fn post(inquiry: &mut Inquiry, choice: String) -> Next {
        let name = match choice.as_str() {
            "calculator" | "answer" if inquiry.unread_file().is_some() => "read_file",
            name => name,
        };
        let tool = Lookup::tools().into_iter().find(|tool| tool.name == name);
        tool.map_or(Next::Answer, Next::Tool)
    }
}

#[derive(Action)]
pub enum Written {
    Call(Call),
}

pub struct Act(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Act {
    fn prep(&self, inquiry: &Inquiry, tool: Tool) -> (Request, String) {
        let messages = prompt::for_arguments(inquiry, &tool.name);
        let request = self.0.request(messages, tools::arguments_of(&tool));
        (request.on_try(inquiry.repeats.attempt()), tool.name)
    }

    async fn exec(
        &self,
        (request, _): &(Request, String),
        cx: &NodeContext,
    ) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(_: &mut Inquiry, (_, tool): (Request, String), arguments: String) -> Written {
        Written::Call(Call { tool, arguments })
    }
}

pub struct Answer(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Answer {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        self.0.request(prompt::for_answer(inquiry), Format::Text)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(inquiry: &mut Inquiry, reply: Reply, cx: &NodeContext) {
        inquiry.answer = Some(ask::read(reply, cx));
    }
}
