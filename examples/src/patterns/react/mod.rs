//! Thought, action, observation, until the model can answer.

mod inquiry;

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::inquiry::{Inquiry, Step};
use super::ask;
use crate::llm::{self, Llm, Reply, Request};
use crate::tools::{self, Call, Folder, Tool, clip};

/// Answers a question with a calculator and the files in `folder`.
///
/// An iteration is one thought and its action, and the answer is an action too. There is at least
/// one, and at most `max_iterations`.
pub fn react(llm: Llm, folder: Folder, max_iterations: u32) -> impl Node<Inquiry, Outcome> {
    let tools = tools::all(&folder);
    let think = Think {
        llm: llm.clone(),
        tools: tools.clone(),
    };
    let decide = Decide {
        llm: llm.clone(),
        tools,
    };
    let act = Act(llm.clone());
    let observe = Observe { max_iterations };
    let answer = Answer(llm);
    flow! {
        think >> decide;
        decide - "calculator" | "list_files" | "grep_search" | "read_file" >> act >> observe;
        decide - "answer" >> answer >> return Outcome::Answered;
        observe - "go_on" >> think;
        observe - "limit" >> return Outcome::OutOfIterations;
    }
}

/// How the flow ended.
#[derive(Action, Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// [`Inquiry::answer`] is set.
    Answered,
    /// The model still wanted a tool in its last iteration.
    OutOfIterations,
}

struct Think {
    llm: Llm,
    tools: Vec<Tool>,
}

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Think {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        let prompt = format!(
            "Tools:\n{}\n{}\nIn one or two sentences, what is known, and what should be done next?",
            tools::describe(&self.tools),
            inquiry.history()
        );
        ask::for_text(&self.llm, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.llm, request, cx).await
    }

    fn post(inquiry: &mut Inquiry, reply: Reply, cx: &NodeContext) {
        inquiry.thought = ask::read(reply, cx);
        cx.emit(format!("thought: {}", inquiry.thought));
    }
}

/// The model's choices are this node's edges. Each but the last is the name of a tool.
#[derive(Action, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Next {
    Calculator,
    ListFiles,
    GrepSearch,
    ReadFile,
    Answer,
}

struct Decide {
    llm: Llm,
    tools: Vec<Tool>,
}

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Decide {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        let prompt = format!(
            "Actions:\n{}- answer: Gives the final answer, once it is known\n\n{}\n\nReply with the name of the next action.",
            tools::describe(&self.tools),
            inquiry.history_and_thought()
        );
        ask::for_action::<Next>(&self.llm, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Next, llm::Error> {
        self.llm.send_for_action(request.on_try(cx.attempt())).await
    }

    fn post(&self, inquiry: &mut Inquiry, next: Next) -> Next {
        let tool = self.tools.iter().find(|tool| tool.name == next.label());
        inquiry.call = tool.map(|tool| Call {
            tool: tool.clone(),
            arguments: String::new(),
        });
        next
    }
}

struct Act(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Act {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        let call = inquiry.call.as_ref().expect("`decide` chose a tool");
        ask::for_arguments(&self.0, &inquiry.history_and_thought(), &call.tool)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(inquiry: &mut Inquiry, arguments: String, cx: &NodeContext) {
        let call = inquiry.call.as_mut().expect("`decide` chose a tool");
        call.arguments = arguments;
        cx.emit(format!("action: {call}"));
    }
}

#[derive(Action)]
enum Budget {
    GoOn,
    Limit,
}

struct Observe {
    max_iterations: u32,
}

#[node(record, blocking, timeout = "30s")]
impl Observe {
    fn prep(inquiry: &Inquiry) -> Call {
        inquiry.call.clone().expect("`decide` chose a tool")
    }

    fn exec(call: &Call, cx: &NodeContext) -> Result<String, String> {
        call.run(cx)
    }

    /// A failure becomes text here rather than in `post`, since a replayed error has no `source`.
    fn fallback(error: pocketflow::Error) -> String {
        format!("error: {}", tools::failure(&error))
    }

    fn post(
        &self,
        inquiry: &mut Inquiry,
        call: Call,
        observation: String,
        cx: &NodeContext,
    ) -> Budget {
        cx.emit(format!("observation: {}", clip(&observation, 300)));
        inquiry.steps.push(Step {
            thought: std::mem::take(&mut inquiry.thought),
            action: call.to_string(),
            observation,
        });
        if inquiry.steps.len() < self.max_iterations as usize {
            Budget::GoOn
        } else {
            Budget::Limit
        }
    }
}

struct Answer(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Answer {
    fn prep(&self, inquiry: &Inquiry) -> Request {
        let prompt = format!(
            "{}\n\nNow answer the question.",
            inquiry.history_and_thought()
        );
        ask::for_text(&self.0, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(inquiry: &mut Inquiry, reply: Reply, cx: &NodeContext) {
        inquiry.answer = Some(ask::read(reply, cx));
    }
}
