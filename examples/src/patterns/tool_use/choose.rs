//! The steps before a tool runs: which one, and with what arguments.

use pocketflow::prelude::*;
use serde_json::json;

use super::Job;
use crate::llm::{self, Llm, Message};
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

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Select {
    fn prep(&self, job: &Job) -> String {
        let tools = tools::describe(&self.tools);
        format!(
            "Tools:\n{tools}- none: No tool can help\n\n{job}\n\nWhich tool fits the task? Reply in JSON, with its name as \"tool\"."
        )
    }

    /// The tools are known only at run time, so their names are a schema rather than an `Action`.
    async fn exec(&self, prompt: &str, cx: &NodeContext) -> Result<Option<Tool>, llm::Error> {
        let names: Vec<&str> = self
            .tools
            .iter()
            .map(|tool| tool.name)
            .chain(["none"])
            .collect();
        let schema = json!({
            "type": "object",
            "properties": { "tool": { "type": "string", "enum": names } },
            "required": ["tool"],
            "additionalProperties": false,
        });
        let llm = self.llm.on_try(cx.attempt());
        let reply = llm.json_value(&[Message::user(prompt)], schema).await?;
        match names.iter().position(|&name| reply["tool"] == name) {
            Some(index) => Ok(self.tools.get(index).cloned()),
            None => Err(llm::Error::Invalid {
                reply: reply.to_string(),
                reason: format!("its tool is not one of {names:?}"),
            }),
        }
    }

    fn post(job: &mut Job, tool: Option<Tool>) -> Selected {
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

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl WriteArguments {
    fn prep(job: &Job) -> &Job {
        job
    }

    async fn exec(&self, job: &Job, cx: &NodeContext) -> Result<String, llm::Error> {
        ask::arguments(&self.0, &job.to_string(), &job.call().tool, cx).await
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

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Correct {
    fn prep(job: &Job) -> &Job {
        job
    }

    async fn exec(&self, job: &Job, cx: &NodeContext) -> Result<String, llm::Error> {
        let Call { tool, arguments } = job.call();
        let context = format!(
            "{job}\n\nYou wrote {arguments}, but {}. Correct that.",
            job.problem
        );
        ask::arguments(&self.0, &context, tool, cx).await
    }

    fn post(job: &mut Job, arguments: String) {
        job.corrections += 1;
        job.set_arguments(arguments);
    }
}
