//! A chat that outlives its process. Each line of input is a signal to one durable run, which guards
//! what the model is sent, and folds old turns into a summary. Run it as `memory FILE`.
//!
//! ```toml
//! anyhow = "1"
//! pocketflow = { path = "CHECKOUT/pocketflow", features = ["sqlite"] }
//! reqwest = { version = "0.13", features = ["json"] }
//! serde = { version = "1", features = ["derive"] }
//! serde_json = "1"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::{env, io};

use anyhow::{Context, ensure};
use pocketflow::{Event, EventKind, Store, prelude::*};
use reqwest::Client;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MOST_BYTES: usize = 4000;
/// Past this many messages, all but the last [`KEPT`] become the summary.
const MOST_MESSAGES: usize = 8;
const KEPT: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct Talk {
    summary: String,
    recent: Vec<Value>,
}

#[derive(Action)]
enum Guard {
    Pass,
    Refuse,
}

struct Listen;

#[node(signal = "message")]
impl Listen {
    fn post(talk: &mut Talk, text: String, cx: &NodeContext) -> Guard {
        let packed = text.replace([' ', '-'], "");
        let has_card = packed.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 15);
        if has_card || text.len() > MOST_BYTES {
            cx.emit("(not sent: it is too long, or seems to hold a card number)");
            return Guard::Refuse;
        }
        talk.recent.push(json!({ "role": "user", "content": text }));
        Guard::Pass
    }
}

#[derive(Action)]
enum Length {
    Short,
    Long,
}

struct Reply<M>(M);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m")]
impl<M: Model> Reply<M> {
    fn prep(talk: &Talk) -> Vec<Value> {
        let notes = format!("Be helpful. Your notes on this chat so far: {}", talk.summary);
        [&[json!({ "role": "system", "content": notes })], &talk.recent[..]].concat()
    }

    async fn exec(&self, messages: &[Value]) -> anyhow::Result<String> {
        self.0.text(messages).await
    }

    fn post(talk: &mut Talk, reply: String, cx: &NodeContext) -> Length {
        cx.emit(&reply);
        talk.recent.push(json!({ "role": "assistant", "content": reply }));
        if talk.recent.len() > MOST_MESSAGES { Length::Long } else { Length::Short }
    }
}

struct Summarise<M>(M);

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m")]
impl<M: Model> Summarise<M> {
    fn prep(talk: &Talk) -> Vec<Value> {
        let (notes, old) = (&talk.summary, json!(talk.recent[..talk.recent.len() - KEPT]));
        let text = format!("Merge these notes and messages into short notes.\n{notes}\n{old}");
        vec![json!({ "role": "user", "content": text })]
    }

    async fn exec(&self, messages: &[Value]) -> anyhow::Result<String> {
        self.0.text(messages).await
    }

    fn post(talk: &mut Talk, summary: String) {
        talk.summary = summary;
        talk.recent.drain(..talk.recent.len() - KEPT);
    }
}

pub fn talk_flow(model: impl Model) -> impl Node<Talk> {
    let (reply, summarise) = (Reply(model.clone()), Summarise(model));
    flow! {
        Listen - "pass" >> reply - "long" >> summarise >> Listen;
        Listen - "refuse" >> Listen;
        reply - "short" >> Listen;
    }
}

fn show(event: &Event) {
    if let EventKind::Output { value, .. } = event.kind() {
        println!("{}", value.as_str().unwrap_or_default());
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let store = Store::open(env::args().nth(1).context("usage: memory FILE")?)?;
    let talks = talk_flow(Client::new()).durable(store, "talks");
    // This also answers a message that the last process did not get to.
    talks.start("talk", Talk::default()).or_resume().observe(show).await?;
    for line in io::stdin().lines() {
        talks.send("talk", "message", line?).await?;
        talks.resume("talk").observe(show).await?;
    }
    Ok(())
}

/// The server, or a stand-in in a test.
pub trait Model: Clone + Send + Sync {
    fn text(&self, messages: &[Value]) -> impl Future<Output = anyhow::Result<String>> + Send;
}

impl Model for Client {
    async fn text(&self, messages: &[Value]) -> anyhow::Result<String> {
        let reply = chat(self, json!({ "messages": messages })).await?;
        let text = reply["choices"][0]["message"]["content"].as_str();
        Ok(text.context("the reply has no text")?.to_owned())
    }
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
