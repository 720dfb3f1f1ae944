//! The smallest real agent: typed tools, a budget, and a model on any of the usual servers.
//! Run it with a question, such as "How many hours are there from 2024-02-01 to 2024-03-01?".
//!
//! ```toml
//! anyhow = "1"
//! genai = "0.7.2"
//! jiff = "1"
//! pocketflow = { path = "CHECKOUT/pocketflow", features = ["tools"] }
//! schemars = "1"
//! serde = { version = "1", features = ["derive"] }
//! serde_json = "1"
//! thiserror = "2"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::{collections::VecDeque, env, time::Duration};

use anyhow::{Context, ensure};
use genai::chat::{ReasoningEffort::Budget, *};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, adapter::AdapterKind};
use jiff::civil::Date;
use pocketflow::{Retry, prelude::*};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default)]
struct Talk {
    messages: Vec<ChatMessage>,
    /// The calls of the model's last turn that have no result yet.
    calls: VecDeque<ToolCall>,
    answer: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Product {
    a: f64,
    b: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Period {
    from: String,
    to: String,
}

/// A tool is a variant. Its edge carries the arguments to the one node that can take them.
#[derive(Action, Tools)]
enum Next {
    /// Multiplies two numbers.
    Multiply(Product),
    /// Counts the days between two dates, which are written as 2024-12-31.
    CountDays(Period),
    #[tool(skip)]
    Think,
    #[tool(skip)]
    Answer,
}

/// A whole reply's text, without its thoughts, and all its content.
type Turn = (String, MessageContent);

struct Think(Client);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m", retry = retry)]
impl Think {
    fn prep(talk: &Talk) -> ChatRequest {
        ChatRequest::new(talk.messages.clone()).with_tools(Next::tools().into_iter().map(|tool| {
            Tool::new(tool.name).with_description(tool.description).with_schema(tool.parameters)
        }))
    }

    async fn exec(&self, request: &ChatRequest, cx: &NodeContext) -> anyhow::Result<Turn> {
        chat(&self.0, request.clone(), cx).await
    }

    fn post(talk: &mut Talk, (text, content): Turn) {
        talk.calls = content.tool_calls().into_iter().cloned().collect();
        talk.answer = talk.calls.is_empty().then_some(text);
        talk.messages.push(turn(content));
    }
}

fn decide(talk: &mut Talk) -> anyhow::Result<Next> {
    Ok(match talk.calls.front() {
        Some(call) => Next::from_call(&call.fn_name, &arguments(call))?,
        None if talk.answer.is_some() => Next::Answer,
        None => Next::Think,
    })
}

fn multiply(talk: &mut Talk, product: Product) {
    reply_to_call(talk, product.a * product.b);
}

fn count_days(talk: &mut Talk, period: Period) -> Result<(), jiff::Error> {
    let (from, to): (Date, Date) = (period.from.parse()?, period.to.parse()?);
    reply_to_call(talk, from.duration_until(to).as_hours() / 24);
    Ok(())
}

fn report(talk: &mut Talk, error: pocketflow::Error) {
    reply_to_call(talk, error);
}

fn reply_to_call(talk: &mut Talk, result: impl ToString) {
    if let Some(call) = talk.calls.pop_front() {
        talk.messages.push(ToolResponse::from_tool_call(&call, result.to_string()).into());
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let question = env::args().nth(1).context("usage: agent QUESTION")?;
    let think = Think(Client::new()?);
    let agent = flow! {
        think >> decide;
        decide - "multiply" >> multiply >> decide;
        decide - "count_days" >> count_days >> decide;
        decide - "think" >> think;
        decide - "answer" >> return;
        decide - Err >> report >> decide;
        count_days - Err >> report;
    };
    let mut talk = Talk { messages: vec![ChatMessage::user(question)], ..Talk::default() };
    agent.run(&mut talk).budget("tokens", 20_000).max_steps(100).await?;
    let answer = talk.answer.filter(|answer| !answer.is_empty());
    println!("{}", answer.context("the model gave no answer")?);
    Ok(())
}

/// Asks the server that the `LLM_*` variables name.
async fn chat(client: &Client, request: ChatRequest, cx: &NodeContext) -> anyhow::Result<Turn> {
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
    let (content, reason, tokens) = match client.exec_chat(target, request, Some(&options)).await {
        Ok(reply) => (reply.content, reply.stop_reason, reply.usage.total_tokens),
        Err(error) => salvage(&error).ok_or_else(|| explain(&error, &key))?,
    };
    cx.spend("tokens", tokens.unwrap_or(0).unsigned_abs().into());
    let reason = reason.context("the reply has no end")?;
    let is_whole = matches!(reason, StopReason::Completed(_) | StopReason::ToolCall(_));
    ensure!(is_whole, "the reply is not whole: {reason}");
    let text = content.texts().concat();
    let answer = text.split_once("</think>").map_or(&*text, |(_, answer)| answer);
    Ok((answer.trim().to_owned(), content))
}

/// The client refuses a reply whose arguments are no JSON, but the model can mend those if it is told.
fn salvage(error: &genai::Error) -> Option<(MessageContent, Option<StopReason>, Option<i32>)> {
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
    let tokens = serde_json::from_value(body["usage"]["total_tokens"].clone()).ok();
    let reason = choice["finish_reason"].as_str().map(|reason| reason.to_owned().into());
    Some((Vec::from_iter(calls).into(), reason, tokens))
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
