//! The steps before a tool runs: which one, and with what arguments.

use pocketflow::{Tool, prelude::*};
use serde_json::json;

use super::job::{Job, Setback};
use crate::llm::{self, Format, Llm, Message, Request};
use crate::patterns::ask;
use crate::tools::{self, Call, Lookup, Repeats};

/// A tool, a task that it fits, and the arguments to write. These teach a small model most.
const EXAMPLES: [[&str; 3]; 5] = [
    [
        "calculator",
        "Five pens cost 2.40 each. How much is that in all?",
        r#"{"expression": "5 * 2.40"}"#,
    ],
    [
        "calculator",
        "What is a tenth of the square root of 81?",
        r#"{"expression": "sqrt(81) / 10"}"#,
    ],
    ["list_files", "What is in my folder?", r#"{"path": "."}"#],
    [
        "grep_search",
        "Where do my notes talk about a dentist?",
        r#"{"pattern": "dentist", "path": "."}"#,
    ],
    [
        "read_file",
        "What does plans.md say?",
        r#"{"path": "plans.md"}"#,
    ],
];

fn names() -> Vec<&'static str> {
    [Lookup::LABELS, &["none"]].concat()
}

fn for_arguments(llm: &Llm, job: &Job, context: String, tool: &Tool) -> Request {
    let instructions = format!(
        "{}Write its arguments for each task, as JSON.",
        tools::manual(tool)
    );
    let examples = EXAMPLES.iter().filter(|[name, ..]| *name == tool.name);
    let turns =
        examples.flat_map(|&[_, task, arguments]| [format!("Task: {task}"), arguments.into()]);
    let messages = Message::dialogue(&instructions, turns.chain([context]));
    llm.request(messages, tools::arguments_of(tool))
        .on_try(job.repeats.attempt())
}

#[derive(Action)]
pub enum Selected {
    Tool(Tool),
    NoTool,
    GiveUp,
}

pub struct Select(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Select {
    fn prep(&self, job: &Job) -> Request {
        let tools = tools::describe(&Lookup::tools());
        let instructions = format!(
            "Tools:\n{tools}- none: No tool can help\n\nName the tool that fits each task, in JSON."
        );
        let examples = [["none", "Write a line of a song.", ""]]
            .into_iter()
            .chain(EXAMPLES);
        let turns = examples.flat_map(|[name, task, _]| {
            [format!("Task: {task}"), format!(r#"{{"tool": "{name}"}}"#)]
        });
        let messages = Message::dialogue(&instructions, turns.chain([job.to_string()]));
        let schema = json!({
            "type": "object",
            "properties": { "tool": { "type": "string", "enum": names() } },
            "required": ["tool"],
            "additionalProperties": false,
        });
        self.0.request(messages, Format::Json(schema))
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        let reply = ask::json(&self.0, &ask::as_shown(&self.0, request, cx), cx).await?;
        let names = names();
        match reply["tool"].as_str().filter(|name| names.contains(name)) {
            Some(name) => Ok(name.to_owned()),
            None => Err(llm::Error::Invalid {
                reply: reply.to_string(),
                reason: format!("its tool is not one of {names:?}"),
            }),
        }
    }

    fn post(job: &mut Job, name: String) -> Selected {
        job.corrections = 0;
        match Lookup::tools().into_iter().find(|tool| tool.name == name) {
            Some(tool) => Selected::Tool(tool),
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
    fn prep(&self, job: &Job, tool: Tool) -> (Request, String) {
        (
            for_arguments(&self.0, job, job.to_string(), &tool),
            tool.name,
        )
    }

    async fn exec(
        &self,
        (request, _): &(Request, String),
        cx: &NodeContext,
    ) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(_: &mut Job, (_, tool): (Request, String), arguments: String) -> Written {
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
        let problem = match call.read::<Lookup>() {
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
    fn prep(&self, job: &Job, Setback { call, problem }: Setback) -> (Request, String) {
        let context = format!(
            "{job}\n\nYou wrote {}, but {problem}. Correct that.",
            call.arguments
        );
        let tool = Lookup::tools()
            .into_iter()
            .find(|tool| tool.name == call.tool);
        let tool = tool.expect("`select` chose it");
        (for_arguments(&self.0, job, context, &tool), call.tool)
    }

    async fn exec(
        &self,
        (request, _): &(Request, String),
        cx: &NodeContext,
    ) -> Result<String, llm::Error> {
        ask::arguments(&self.0, request, cx).await
    }

    fn post(job: &mut Job, (_, tool): (Request, String), arguments: String) -> Written {
        job.corrections += 1;
        Written::Call(Call { tool, arguments })
    }
}
