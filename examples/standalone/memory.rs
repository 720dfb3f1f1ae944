//! A chat that outlives its process. Each line of input is a signal to one durable run, which guards
//! what the model is sent, and folds old turns into a summary. Run it as `memory FILE`.
//!
//! ```toml
//! anyhow = "1"
//! genai = "0.7.2"
//! pocketflow = { path = "CHECKOUT/pocketflow", features = ["sqlite"] }
//! serde = { version = "1", features = ["derive"] }
//! serde_json = "1"
//! thiserror = "2"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::{env, io, time::Duration};

use anyhow::{Context, ensure};
use genai::chat::{ReasoningEffort::Budget, *};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, adapter::AdapterKind};
use pocketflow::{Event, EventKind, Retry, Store, prelude::*};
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

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m", retry = retry)]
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

#[node(attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m", retry = retry)]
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
    let talks = talk_flow(Client::new()?).durable(store, "talks");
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
        let messages = messages.iter().map(|message| {
            let text = message["content"].as_str().unwrap_or_default();
            match message["role"].as_str() {
                Some("system") => ChatMessage::system(text),
                Some("assistant") => ChatMessage::assistant(text),
                _ => ChatMessage::user(text),
            }
        });
        let text = chat(self, ChatRequest::new(messages.collect())).await?;
        ensure!(!text.is_empty(), "the reply has no text");
        Ok(text)
    }
}

/// Asks the server that the `LLM_*` variables name, for a whole reply without its thoughts.
async fn chat(client: &Client, request: ChatRequest) -> anyhow::Result<String> {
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
    let options = ChatOptions { reasoning_effort, ..Default::default() };
    let reply = client.exec_chat(target, request, Some(&options)).await;
    let reply = reply.map_err(|error| explain(&error, &key))?;
    let reason = reply.stop_reason.as_ref().context("the reply has no end")?;
    ensure!(matches!(reason, StopReason::Completed(_)), "the reply is not whole: {reason}");
    let text = reply.texts().concat();
    Ok(text.split_once("</think>").map_or(&*text, |(_, answer)| answer).trim().to_owned())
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
