//! The steps before a tool runs: which one, and with what arguments.

use pocketflow::prelude::*;
use serde_json::json;

use super::Job;
use crate::llm::{self, Llm, Request};
use crate::patterns::ask;
use crate::tools::{self, Call, Tool};

#[derive(Action)]
pub enum Selected {
    Tool,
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
        let prompt = format!(
            "Tools:\n{tools}- none: No tool can help\n\n{job}\n\nWhich tool fits the task? Reply in JSON, with its name as \"tool\"."
        );
        let schema = json!({
            "type": "object",
            "properties": { "tool": { "type": "string", "enum": self.names() } },
            "required": ["tool"],
            "additionalProperties": false,
        });
        ask::for_json(&self.llm, prompt, schema)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        let reply = self.llm.send_for_json(request.on_try(cx.attempt())).await?;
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
        let tool = self.tools.iter().find(|tool| tool.name == name).cloned();
        job.corrections = 0;
        job.call = tool.map(|tool| Call {
            tool,
            arguments: String::new(),
        });
        match job.call {
            Some(_) => Selected::Tool,
            None if job.failures.is_empty() => Selected::NoTool,
            None => Selected::GiveUp,
        }
    }
}

pub struct WriteArguments(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl WriteArguments {
    fn prep(&self, job: &Job) -> Request {
        ask::for_arguments(&self.0, &job.to_string(), &job.call().tool)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(job: &mut Job, arguments: String) {
        job.set_arguments(arguments);
    }
}

#[derive(Action)]
pub enum Validity {
    Valid,
    Invalid,
    GiveUp,
}

pub fn validate(job: &mut Job, max_corrections: u32) -> Validity {
    let Err(problem) = job.call().tool.validate(&job.call().arguments) else {
        return Validity::Valid;
    };
    job.problem = problem;
    if job.corrections < max_corrections {
        Validity::Invalid
    } else {
        Validity::GiveUp
    }
}

pub struct Correct(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Correct {
    fn prep(&self, job: &Job) -> Request {
        let Call { tool, arguments } = job.call();
        let context = format!(
            "{job}\n\nYou wrote {arguments}, but {}. Correct that.",
            job.problem
        );
        ask::for_arguments(&self.0, &context, tool)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(job: &mut Job, arguments: String) {
        job.corrections += 1;
        job.set_arguments(arguments);
    }
}
