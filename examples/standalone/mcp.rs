//! An agent whose tools come from an MCP server. It asks you before any call that the server does
//! not mark as read-only. Run it as `mcp TASK SERVER [ARGUMENT…]`.
//!
//! ```toml
//! anyhow = "1"
//! genai = "0.7.2"
//! pocketflow = { path = "CHECKOUT/pocketflow" }
//! rmcp = { version = "3", default-features = false, features = ["client", "transport-child-process"] }
//! serde_json = "1"
//! thiserror = "2"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::{collections::VecDeque, env, io, time::Duration};

use anyhow::{Context, ensure};
use genai::chat::{ReasoningEffort::Budget, *};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, adapter::AdapterKind};
use pocketflow::{Question, Retry, prelude::*};
use rmcp::model::{CallToolRequestParams as Call, Tool as McpTool};
use rmcp::{Peer, RoleClient, ServiceExt, transport::TokioChildProcess};
use serde_json::{Value, json};
use tokio::time::timeout;

struct Job {
    server: Peer<RoleClient>,
    /// Each tool, and what the model calls it.
    tools: Vec<(McpTool, String)>,
    messages: Vec<ChatMessage>,
    /// The calls of the model's last turn that have no result yet.
    calls: VecDeque<ToolCall>,
    answer: Option<String>,
}

/// Models' servers take only 64 letters, digits, `_` and `-`. The number keeps changed names apart.
fn alias(number: usize, name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain == name && name.len() <= 64 { plain } else { format!("t{number}_{plain:.56}") }
}

/// A whole reply's text, without its thoughts, and all its content.
type Turn = (String, MessageContent);

struct Think(Client);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m", retry = retry)]
impl Think {
    fn prep(job: &Job) -> ChatRequest {
        ChatRequest::new(job.messages.clone()).with_tools(job.tools.iter().map(|(tool, alias)| {
            let description = tool.description.as_deref().unwrap_or_default();
            Tool::new(alias.clone())
                .with_description(description)
                .with_schema(json!(tool.input_schema))
        }))
    }

    async fn exec(&self, request: &ChatRequest) -> anyhow::Result<Turn> {
        chat(&self.0, request.clone()).await
    }

    fn post(job: &mut Job, (text, content): Turn) {
        job.calls = content.tool_calls().into_iter().cloned().collect();
        job.answer = job.calls.is_empty().then_some(text);
        job.messages.push(turn(content));
    }
}

#[derive(Action)]
enum Next {
    Run(Call),
    Ask(Call),
    Think,
    Done,
}

fn decide(job: &mut Job) -> anyhow::Result<Next> {
    let Some(call) = job.calls.front() else {
        return Ok(if job.answer.is_some() { Next::Done } else { Next::Think });
    };
    let tool = job.tools.iter().find(|(_, alias)| *alias == call.fn_name);
    let (tool, _) = tool.context("there is no such tool")?;
    let arguments = match arguments(call).trim() {
        "" => Default::default(),
        text => serde_json::from_str(text).context("the arguments are no JSON object")?,
    };
    let call = Call::new(tool.name.clone()).with_arguments(arguments);
    Ok(match tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) {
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
    ensure!(result.is_error != Some(true), "the tool gave an error: {}", json!(result.content));
    report(job, json!(result.content));
    Ok(())
}

fn report(job: &mut Job, result: impl ToString) {
    if let Some(call) = job.calls.pop_front() {
        job.messages.push(ToolResponse::from_tool_call(&call, result.to_string()).into());
    }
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

    let think = Think(Client::new()?);
    let agent = flow! {
        think >> decide - "done" >> return;
        decide - "think" >> think;
        decide - "run" >> run >> decide;
        decide - "ask" >> Approve - "run" >> run;
        Approve - "refuse" >> decide;
        decide - Err >> failed >> decide;
        run - Err >> failed;
    };
    let tools = server.list_all_tools().await?.into_iter().enumerate();
    let mut job = Job {
        server: server.peer().clone(),
        tools: tools.map(|(number, tool)| (tool.clone(), alias(number, &tool.name))).collect(),
        messages: vec![ChatMessage::user(task)],
        calls: VecDeque::new(),
        answer: None,
    };
    agent.run(&mut job).answer_with(ask_user).max_steps(150).await?;
    println!("{}", job.answer.unwrap_or_default());
    Ok(server.cancel().await.map(drop)?)
}

/// Asks the server that the `LLM_*` variables name.
async fn chat(client: &Client, request: ChatRequest) -> anyhow::Result<Turn> {
    let get = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let need = |name| get(name).ok_or_else(|| Failure(format!("{name} is not set"), Retry::Never));
    let protocol = get("LLM_PROTOCOL").unwrap_or("openai".into());
    let protocol = AdapterKind::from_lower_str(&protocol).context("LLM_PROTOCOL is unknown")?;
    let key = get("LLM_API_KEY").unwrap_or("none-is-set".into());
    let target = ServiceTarget {
        endpoint: Endpoint::from_owned(format!("{}/", need("LLM_BASE_URL")?.trim_end_matches('/'))),
        auth: AuthData::from_single(&key),
        model: ModelIden::new(protocol, need("LLM_MODEL")?),
    };
    // This sends nothing, and keeps the client from cutting `-medium` off a model's name.
    let reasoning_effort = (protocol == AdapterKind::OpenAI).then_some(Budget(0));
    let options =
        ChatOptions { reasoning_effort, ..Default::default() }.with_capture_raw_body(true);
    let (content, reason) = match client.exec_chat(target, request, Some(&options)).await {
        Ok(reply) => (reply.content, reply.stop_reason),
        Err(error) => salvage(&error).ok_or_else(|| explain(&error, &key))?,
    };
    let reason = reason.context("the reply has no end")?;
    let is_whole = matches!(reason, StopReason::Completed(_) | StopReason::ToolCall(_));
    ensure!(is_whole, "the reply is not whole: {reason}");
    let text = content.texts().concat();
    let answer = text.split_once("</think>").map_or(&*text, |(_, answer)| answer);
    Ok((answer.trim().to_owned(), content))
}

/// The client refuses a reply whose arguments are no JSON, but the model can mend those if it is told.
fn salvage(error: &genai::Error) -> Option<(MessageContent, Option<StopReason>)> {
    let genai::Error::ChatResponseGeneration { response_body: body, .. } = error else {
        return None;
    };
    let choice = &body["choices"][0];
    let calls = choice["message"]["tool_calls"].as_array()?.iter().map(|call| ToolCall {
        call_id: call["id"].as_str().unwrap_or_default().into(),
        fn_name: call["function"]["name"].as_str().unwrap_or_default().into(),
        fn_arguments: call["function"]["arguments"].clone(),
        thought_signatures: None,
    });
    let reason = choice["finish_reason"].as_str().map(|reason| reason.to_owned().into());
    Some((Vec::from_iter(calls).into(), reason))
}

/// The arguments as the model wrote them.
fn arguments(call: &ToolCall) -> String {
    match &call.fn_arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        object => object.to_string(),
    }
}

/// The model's turn. Servers refuse a history whose arguments are no object, so those become `{}`.
fn turn(mut content: MessageContent) -> ChatMessage {
    for part in content.iter_mut() {
        if let ContentPart::ToolCall(call) = part {
            call.fn_arguments =
                Value::Object(serde_json::from_str(&arguments(call)).unwrap_or_default());
        }
    }
    ChatMessage::assistant(content)
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Failure(String, Retry);

/// The server's own words, without the key. Only a busy or broken server is asked again.
fn explain(error: &genai::Error, key: &str) -> Failure {
    let pause = error.headers().and_then(|all| all.get("retry-after")?.to_str().ok()?.parse().ok());
    let retry = match error.status().map(u16::from) {
        Some(400..=407 | 410..=428 | 430..=499 | 501) => Retry::Never,
        _ => pause.map_or(Retry::Backoff, |s: u64| Retry::After(Duration::from_secs(s.min(60)))),
    };
    Failure(error.to_string().replace(key, "[LLM_API_KEY]"), retry)
}

fn retry(error: &anyhow::Error) -> Retry {
    error.downcast_ref().map_or(Retry::Backoff, |Failure(_, retry)| *retry)
}
