//! An agent whose tools come from an MCP server. It asks you before any call that the server does
//! not mark as read-only. Run it as `mcp TASK SERVER [ARGUMENT…]`.
//!
//! ```toml
//! anyhow = "1"
//! pocketflow = { path = "CHECKOUT/pocketflow" }
//! reqwest = { version = "0.13", features = ["json"] }
//! rmcp = { version = "3", default-features = false, features = ["client", "transport-child-process"] }
//! serde_json = "1"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::{env, io, time::Duration};

use anyhow::{Context, ensure};
use pocketflow::{Question, prelude::*};
use reqwest::Client;
use rmcp::model::{CallToolRequestParams as Call, Tool};
use rmcp::{Peer, RoleClient, ServiceExt, transport::TokioChildProcess};
use serde_json::{Value, json};
use tokio::time::timeout;

struct Job {
    server: Peer<RoleClient>,
    tools: Vec<Tool>,
    messages: Vec<Value>,
    last: Value,
}

struct Think(Client);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m")]
impl Think {
    fn prep(job: &Job) -> Value {
        let tools =
            job.tools.iter().map(|Tool { name, description, input_schema: input, .. }| {
                let tool = json!({ "name": name, "description": description, "parameters": input });
                json!({ "type": "function", "function": tool })
            });
        json!({ "messages": job.messages, "tools": Vec::from_iter(tools) })
    }

    async fn exec(&self, request: &Value) -> anyhow::Result<Value> {
        Ok(chat(&self.0, request.clone()).await?["choices"][0]["message"].take())
    }

    fn post(job: &mut Job, mut message: Value) {
        if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
            calls.truncate(1); // The model can ask for the others again.
        }
        job.last = message.clone();
        job.messages.push(message);
    }
}

#[derive(Action)]
enum Next {
    Run(Call),
    Ask(Call),
    Done,
}

fn decide(job: &mut Job) -> anyhow::Result<Next> {
    let call = &job.last["tool_calls"][0]["function"];
    let Some(name) = call["name"].as_str() else {
        return Ok(Next::Done);
    };
    let tool = job.tools.iter().find(|tool| tool.name == name);
    let hints = &tool.context("there is no such tool")?.annotations;
    let arguments = serde_json::from_str(call["arguments"].as_str().unwrap_or("{}"))?;
    let call = Call::new(name.to_owned()).with_arguments(arguments);
    Ok(match hints.as_ref().and_then(|hints| hints.read_only_hint) {
        Some(true) => Next::Run(call),
        _ => Next::Ask(call),
    })
}

#[derive(Action)]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
enum Verdict {
    Run(Call),
    Refuse,
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(_: &Job, call: Call) -> Call {
        call
    }

    fn post(job: &mut Job, call: Call, approved: bool) -> Verdict {
        if approved {
            return Verdict::Run(call);
        }
        report(job, "the user refused this call");
        Verdict::Refuse
    }
}

async fn run(job: &mut Job, call: Call) -> anyhow::Result<()> {
    let result = timeout(Duration::from_secs(60), job.server.call_tool(call)).await??;
    report(job, json!(result.content));
    Ok(())
}

fn report(job: &mut Job, result: impl ToString) {
    let id = &job.last["tool_calls"][0]["id"];
    let message = json!({ "role": "tool", "tool_call_id": id, "content": result.to_string() });
    job.messages.push(message);
}

fn failed(job: &mut Job, error: pocketflow::Error) {
    report(job, error)
}

async fn ask_user(question: Question) -> bool {
    eprint!("Call {}? [y/N] ", question.value);
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
    matches!(line, Ok(Some(Ok(line))) if line.trim() == "y")
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut args = env::args().skip(1);
    let (task, program) = args.next().zip(args.next()).context("usage: mcp TASK SERVER…")?;
    let mut command = tokio::process::Command::new(program);
    command.args(args).env_remove("LLM_API_KEY");
    let server = ().serve(TokioChildProcess::new(command).context("cannot start SERVER")?).await?;

    let think = Think(Client::new());
    let agent = flow! {
        think >> decide - "done" >> return;
        decide - "run" >> run >> think;
        decide - "ask" >> Approve - "run" >> run;
        Approve - "refuse" >> think;
        decide - Err >> failed >> think;
        run - Err >> failed;
    };
    let tools = server.list_all_tools().await?;
    let last = json!({ "role": "user", "content": task });
    let mut job = Job { server: server.peer().clone(), tools, messages: vec![last.clone()], last };
    agent.run(&mut job).answer_with(ask_user).max_steps(100).await?;
    println!("{}", job.last["content"].as_str().unwrap_or_default());
    Ok(server.cancel().await.map(drop)?)
}

/// Posts to the OpenAI-compatible server that the `LLM_*` variables name.
async fn chat(client: &Client, mut body: Value) -> anyhow::Result<Value> {
    let setting = |name| env::var(name).with_context(|| format!("{name} is not set"));
    body["model"] = setting("LLM_MODEL")?.into();
    let base = setting("LLM_BASE_URL")?;
    let mut request = client.post(format!("{}/chat/completions", base.trim_end_matches('/')));
    if let Ok(key) = env::var("LLM_API_KEY") {
        request = request.bearer_auth(key);
    }
    let response = request.json(&body).send().await?.error_for_status()?;
    let reply: Value = response.json().await?;
    let reason = &reply["choices"][0]["finish_reason"];
    ensure!(reason == "stop" || reason == "tool_calls", "the reply is not whole: {reason}");
    Ok(reply)
}
