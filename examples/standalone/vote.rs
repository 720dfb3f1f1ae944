//! Asks a model the same question five times, under one quota, and prints the answer that most
//! samples give. Run it as `vote QUESTION`. The quota holds within this process only.
//!
//! ```toml
//! anyhow = "1"
//! governor = { version = "0.10", default-features = false, features = ["std"] }
//! pocketflow = { path = "CHECKOUT/pocketflow" }
//! reqwest = { version = "0.13", features = ["json"] }
//! serde_json = "1"
//! tokio = { version = "1", features = ["macros", "rt-multi-thread", "signal"] }
//! ```

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroU32;

use anyhow::{Context, ensure};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use pocketflow::prelude::*;
use reqwest::Client;
use serde_json::{Value, json};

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
#[node(batch, concurrency = SAMPLES, keep_going, permit = self.quota.until_ready(), attempts = 3, wait = "1s", backoff = 2.0, timeout = "2m")]
impl Sample {
    fn prep(poll: &Poll) -> Vec<Value> {
        let text = format!("{}\nThink briefly. End with a line \"Answer: …\".", poll.question);
        vec![json!({ "messages": [{ "role": "user", "content": text }] }); SAMPLES]
    }

    async fn exec(&self, request: &Value) -> anyhow::Result<String> {
        let reply = chat(&self.client, request.clone()).await?;
        let text = reply["choices"][0]["message"]["content"].as_str();
        let text = text.unwrap_or_default().to_lowercase();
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
    Sample { client: Client::new(), quota }.run(&mut poll).await?;

    let majority = poll.votes.iter().find(|&(_, votes)| votes * 2 > SAMPLES);
    let (answer, votes) =
        majority.with_context(|| format!("there is no majority: {:?}", poll.votes))?;
    println!("{answer} ({votes} of {SAMPLES})");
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
