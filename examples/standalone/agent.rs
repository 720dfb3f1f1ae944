//! The smallest real agent: typed tools, a budget, and any OpenAI-compatible server.
//! Run it with a question, such as "How many hours are there from 2024-02-01 to 2024-03-01?".
//!
//! ```toml
//! anyhow = "1"
//! jiff = "1"
//! pocketflow = { path = "CHECKOUT/pocketflow" }
//! reqwest = { version = "0.13", features = ["json"] }
//! schemars = "1"
//! serde = { version = "1", features = ["derive"] }
//! serde_json = "1"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::env;

use anyhow::{Context, ensure};
use jiff::civil::Date;
use pocketflow::prelude::*;
use reqwest::Client;
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::{Value, json};

type Messages = Vec<Value>;

/// Multiplies two numbers.
#[derive(Deserialize, JsonSchema)]
struct Product {
    a: f64,
    b: f64,
}

/// Counts the days between two dates, which are written as 2024-12-31.
#[derive(Deserialize, JsonSchema)]
struct Period {
    from: String,
    to: String,
}

/// A tool call is a variant. Its edge carries the arguments to the one node that can take them.
#[derive(Action, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Next {
    Multiply(Product),
    CountDays(Period),
    #[serde(skip)]
    Answer,
}

fn tool<T: JsonSchema>(name: &str) -> Value {
    let schema = schema_for!(T).to_value();
    let function =
        json!({ "name": name, "description": schema["description"], "parameters": schema });
    json!({ "type": "function", "function": function })
}

struct Think(Client);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m")]
impl Think {
    fn prep(messages: &Messages) -> Value {
        let tools = [tool::<Product>("multiply"), tool::<Period>("count_days")];
        json!({ "messages": messages, "tools": tools })
    }

    async fn exec(&self, request: &Value, cx: &NodeContext) -> anyhow::Result<Value> {
        let reply = chat(&self.0, request.clone()).await?;
        cx.spend("tokens", reply["usage"]["total_tokens"].as_u64().unwrap_or(0));
        Ok(reply["choices"][0]["message"].clone())
    }

    fn post(messages: &mut Messages, mut message: Value) {
        // One call a turn. The model can ask for the others again.
        if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
            calls.truncate(1);
        }
        messages.push(message);
    }
}

fn decide(messages: &mut Messages) -> serde_json::Result<Next> {
    let call = &messages[messages.len() - 1]["tool_calls"][0]["function"];
    let Some(name) = call["name"].as_str() else {
        return Ok(Next::Answer);
    };
    let arguments: Value = serde_json::from_str(call["arguments"].as_str().unwrap_or("{}"))?;
    serde_json::from_value(json!({ name: arguments }))
}

fn multiply(messages: &mut Messages, product: Product) {
    reply_to_call(messages, product.a * product.b);
}

fn count_days(messages: &mut Messages, period: Period) -> Result<(), jiff::Error> {
    let (from, to): (Date, Date) = (period.from.parse()?, period.to.parse()?);
    reply_to_call(messages, from.duration_until(to).as_hours() / 24);
    Ok(())
}

fn report(messages: &mut Messages, error: pocketflow::Error) {
    reply_to_call(messages, error);
}

fn reply_to_call(messages: &mut Messages, result: impl ToString) {
    let id = &messages[messages.len() - 1]["tool_calls"][0]["id"];
    messages.push(json!({ "role": "tool", "tool_call_id": id, "content": result.to_string() }));
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let question = env::args().nth(1).context("usage: agent QUESTION")?;
    let think = Think(Client::new());
    let agent = flow! {
        think >> decide;
        decide - "multiply" >> multiply >> think;
        decide - "count_days" >> count_days >> think;
        decide - "answer" >> return;
        decide - Err >> report >> think;
        count_days - Err >> report;
    };
    let mut messages = vec![json!({ "role": "user", "content": question })];
    agent.run(&mut messages).budget("tokens", 20_000).max_steps(60).await?;
    let answer = messages[messages.len() - 1]["content"].as_str();
    println!("{}", answer.context("the model gave no answer")?);
    Ok(())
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
