//! The model's parts in an iteration.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use super::prompt::Prompts;
use super::{Inquiry, Step};
use crate::llm::{self, Format, Llm, Reply, Request};
use crate::patterns::ask;
use crate::tools::{Call, Repeats, Tool};

pub struct Think(pub Llm, pub Prompts);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Think {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        let request = self.0.request(self.1.for_thought(inquiry), Format::Text);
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

/// What the model may write. Each but the last is the name of a tool.
#[derive(Action, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Calculator,
    ListFiles,
    GrepSearch,
    ReadFile,
    Answer,
}

#[derive(Action)]
pub enum Next {
    Tool(Tool),
    Answer,
}

pub struct Decide(pub Llm, pub Prompts, pub Vec<Tool>);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Decide {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        self.0
            .request(self.1.for_action(inquiry), Format::Label(Choice::LABELS))
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Choice, llm::Error> {
        ask::action(&self.0, request, cx).await
    }

    fn post(&self, inquiry: &mut Inquiry, choice: Choice) -> Next {
        // A sum or an answer that comes before the file which the thought counts on would be made up.
        let choice = match choice {
            Choice::Calculator | Choice::Answer if inquiry.thinks_of_unread_file() => {
                Choice::ReadFile
            }
            choice => choice,
        };
        let tool = self.2.iter().find(|tool| tool.name == choice.label());
        tool.cloned().map_or(Next::Answer, Next::Tool)
    }
}

#[derive(Action)]
pub enum Written {
    Call(Call),
    /// The call has failed before, and this step says so.
    Repeat(Step),
    /// The call has been made before, and no tool would give anything new.
    Known,
}

pub struct Act(pub Llm, pub Prompts);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Act {
    fn prep(&self, inquiry: &Inquiry, tool: Tool) -> (Request, Tool) {
        let format = Format::Json(tool.schema().clone());
        let request = self.0.request(self.1.for_arguments(inquiry, &tool), format);
        (request.on_try(inquiry.repeats.attempt()), tool)
    }

    async fn exec(
        &self,
        (request, _): &(Request, Tool),
        cx: &NodeContext,
    ) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(
        inquiry: &mut Inquiry,
        (_, tool): (Request, Tool),
        arguments: String,
        cx: &NodeContext,
    ) -> Result<Written, String> {
        let call = Call { tool, arguments };
        let action = call.to_string();
        cx.emit(format!("action: {action}"));
        if !inquiry.repeats.catches(&action) {
            let is_known = inquiry.steps.iter().any(|step| step.action == action);
            return Ok(if is_known {
                Written::Known
            } else {
                Written::Call(call)
            });
        }
        if inquiry.repeats.is_stuck() {
            return Err(format!(
                "the model keeps repeating a call that failed: {action}"
            ));
        }
        Ok(Written::Repeat(Step {
            thought: inquiry.thought.clone(),
            action,
            observation: format!("error: {}", Repeats::WARNING),
        }))
    }
}

pub struct Answer(pub Llm, pub Prompts);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Answer {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        self.0.request(self.1.for_answer(inquiry), Format::Text)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(inquiry: &mut Inquiry, reply: Reply, cx: &NodeContext) {
        inquiry.answer = Some(ask::read(reply, cx));
    }
}
