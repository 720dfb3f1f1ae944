//! The steps before a tool runs: which one, and with what arguments.

use pocketflow::prelude::*;
use serde_json::json;

use super::job::{Job, Setback};
use crate::llm::{self, Format, Llm, Message, Request};
use crate::patterns::ask;
use crate::tools::{self, Call, Repeats, Tool};

#[derive(Action)]
pub enum Selected {
    Tool(Tool),
    NoTool,
    GiveUp,
}

pub struct Select {
    pub llm: Llm,
    pub tools: Vec<Tool>,
}

impl Select {
    fn names(&self) -> Vec<&'static str> {
        let tools = self.tools.iter().map(|tool| tool.name);
        tools.chain(["none"]).collect()
    }
}

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Select {
    /// The tools are known only at run time, so their names are a schema rather than an `Action`.
    fn prep(&self, job: &Job) -> Request {
        let tools = tools::describe(&self.tools);
        let mut messages = vec![Message::system(format!(
            "Tools:\n{tools}- none: No tool can help\n\nName the tool that fits each task, in JSON."
        ))];
        let examples = self
            .tools
            .iter()
            .flat_map(|tool| tool.examples.iter().map(|(task, _)| (*task, tool.name)));
        for (task, name) in [("Write a line of a song.", "none")]
            .into_iter()
            .chain(examples)
        {
            messages.push(Message::user(format!("Task: {task}")));
            messages.push(Message::assistant(format!(r#"{{"tool": "{name}"}}"#)));
        }
        messages.push(Message::user(job.to_string()));
        let schema = json!({
            "type": "object",
            "properties": { "tool": { "type": "string", "enum": self.names() } },
            "required": ["tool"],
            "additionalProperties": false,
        });
        self.llm.request(messages, Format::Json(schema))
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        let reply = ask::json(&self.llm, request, cx).await?;
        let names = self.names();
        match reply["tool"].as_str().filter(|name| names.contains(name)) {
            Some(name) => Ok(name.to_owned()),
            None => Err(llm::Error::Invalid {
                reply: reply.to_string(),
                reason: format!("its tool is not one of {names:?}"),
            }),
        }
    }

    fn post(&self, job: &mut Job, name: String) -> Selected {
        job.corrections = 0;
        match self.tools.iter().find(|tool| tool.name == name) {
            Some(tool) => Selected::Tool(tool.clone()),
            None if job.failures.is_empty() => Selected::NoTool,
            None => Selected::GiveUp,
        }
    }
}

#[derive(Action)]
pub enum Written {
    Call(Call),
}

pub struct WriteArguments(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl WriteArguments {
    fn prep(&self, job: &Job, tool: Tool) -> (Request, Tool) {
        let request = ask::for_arguments(&self.0, &job.to_string(), &tool);
        (request.on_try(job.repeats.attempt()), tool)
    }

    async fn exec(
        &self,
        (request, _): &(Request, Tool),
        cx: &NodeContext,
    ) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(_: &mut Job, (_, tool): (Request, Tool), arguments: String) -> Written {
        Written::Call(Call { tool, arguments })
    }
}

#[derive(Action)]
pub enum Validity {
    Valid(Call),
    Invalid(Setback),
    GiveUp(Setback),
}

pub struct Validate {
    pub max_corrections: u32,
}

#[node]
impl Validate {
    fn prep(_: &Job, call: Call) -> Call {
        call
    }

    fn post(&self, job: &mut Job, call: Call) -> Validity {
        let is_repeat = job.repeats.catches(&call.to_string());
        let problem = match call.tool.validate(&call.arguments) {
            Err(problem) => problem,
            Ok(_) if is_repeat => Repeats::WARNING.into(),
            Ok(_) => return Validity::Valid(call),
        };
        if job.corrections < self.max_corrections && !job.repeats.is_stuck() {
            Validity::Invalid(Setback { call, problem })
        } else {
            Validity::GiveUp(Setback { call, problem })
        }
    }
}

pub struct Correct(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Correct {
    fn prep(&self, job: &Job, Setback { call, problem }: Setback) -> (Request, Tool) {
        let context = format!(
            "{job}\n\nYou wrote {}, but {problem}. Correct that.",
            call.arguments
        );
        let request = ask::for_arguments(&self.0, &context, &call.tool);
        (request.on_try(job.repeats.attempt()), call.tool)
    }

    async fn exec(
        &self,
        (request, _): &(Request, Tool),
        cx: &NodeContext,
    ) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(job: &mut Job, (_, tool): (Request, Tool), arguments: String) -> Written {
        job.corrections += 1;
        Written::Call(Call { tool, arguments })
    }
}
