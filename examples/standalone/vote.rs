//! Asks a model the same question five times, under one quota, and prints the answer that most
//! samples give. Run it as `vote QUESTION`. The quota holds within this process only.
//!
//! ```toml
//! anyhow = "1"
//! genai = "0.7.2"
//! governor = { version = "0.10", default-features = false, features = ["std"] }
//! pocketflow = { path = "CHECKOUT/pocketflow" }
//! thiserror = "2"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, ensure};
use genai::chat::{ReasoningEffort::Budget, *};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, adapter::AdapterKind};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use pocketflow::{Retry, prelude::*};

const SAMPLES: usize = 5;
const CALLS_A_SECOND: NonZeroU32 = NonZeroU32::new(2).unwrap();

struct Poll {
    question: String,
    votes: BTreeMap<String, usize>,
}

struct Sample {
    client: Client,
    quota: DefaultDirectRateLimiter,
}

// Every try waits for the quota, so retries cannot go over it either.
#[node(batch, concurrency = SAMPLES, keep_going, permit = self.quota.until_ready(), attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m", retry = retry)]
impl Sample {
    fn prep(poll: &Poll) -> Vec<String> {
        let text = format!("{}\nThink briefly. End with a line \"Answer: …\".", poll.question);
        vec![text; SAMPLES]
    }

    async fn exec(&self, question: &str) -> anyhow::Result<String> {
        let text = chat(&self.client, ChatRequest::from_user(question)).await?.to_lowercase();
        let (_, answer) = text.rsplit_once("answer:").context("the reply has no answer")?;
        let answer =
            answer.trim_start_matches([' ', '*', '\n']).trim_end_matches([' ', '*', '\n', '.']);
        ensure!(!answer.is_empty(), "the answer is blank");
        Ok(answer.to_owned())
    }

    fn post(poll: &mut Poll, samples: Vec<Result<String, pocketflow::Error>>) {
        for sample in samples {
            match sample {
                Ok(answer) => *poll.votes.entry(answer).or_default() += 1,
                Err(error) => eprintln!("a sample is lost: {error}"),
            }
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let question = env::args().nth(1).context("usage: vote QUESTION")?;
    let quota = RateLimiter::direct(Quota::per_second(CALLS_A_SECOND));
    let mut poll = Poll { question, votes: BTreeMap::new() };
    Sample { client: Client::new()?, quota }.run(&mut poll).await?;

    let majority = poll.votes.iter().find(|&(_, votes)| votes * 2 > SAMPLES);
    let (answer, votes) =
        majority.with_context(|| format!("there is no majority: {:?}", poll.votes))?;
    println!("{answer} ({votes} of {SAMPLES})");
    Ok(())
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
