use std::sync::{Arc, Mutex};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Error, Recording};

pub type Words = Vec<String>;

pub fn words(text: &str) -> Words {
    text.split_whitespace().map(String::from).collect()
}

/// Never gives the same reply twice. A prompt with "bad" always fails, and one with "flaky" at first.
#[derive(Clone, Default)]
pub struct Model(Arc<Mutex<Words>>);

impl Model {
    pub async fn ask(&self, prompt: &str, cx: &NodeContext) -> Result<String, String> {
        let number = {
            let mut prompts = self.0.lock().unwrap();
            prompts.push(prompt.to_owned());
            prompts.len()
        };
        let seconds = if prompt.contains("slow") { 9 } else { 1 };
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        cx.spend("tokens", 10);
        match prompt.contains("bad") || (prompt.contains("flaky") && cx.attempt() == 1) {
            true => Err("refused".to_owned()),
            false => Ok(format!("reply{number}")),
        }
    }

    pub fn prompts(&self) -> Words {
        self.0.lock().unwrap().clone()
    }
}

/// Asks about the last word.
pub struct Ask(pub Model);

#[node(record, attempts = 2, wait = "5s")]
impl Ask {
    fn prep(words: &Words) -> &str {
        words.last().unwrap()
    }
    async fn exec(&self, prompt: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.ask(prompt, cx).await
    }
    fn post(words: &mut Words, reply: String) {
        words.push(reply);
    }
}

pub struct Covered(pub Model);

#[node(record)]
impl Covered {
    fn prep(words: &Words) -> &str {
        words.last().unwrap()
    }
    async fn exec(&self, prompt: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.ask(prompt, cx).await
    }
    async fn fallback(&self, _: &str, _: Error, cx: &NodeContext) -> Result<String, String> {
        self.0.ask("spare", cx).await
    }
    fn post(words: &mut Words, reply: String) {
        words.push(reply);
    }
}

/// Puts its reply after each word.
pub struct AskAll(pub Model);

#[node(record, batch, concurrency = 2)]
impl AskAll {
    fn prep(words: &Words) -> Words {
        words.clone()
    }
    async fn exec(&self, prompt: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.ask(prompt, cx).await
    }
    fn post(words: &mut Words, prompts: Words, replies: Words) {
        *words = std::iter::zip(prompts, replies)
            .map(|(prompt, reply)| format!("{prompt}={reply}"))
            .collect();
    }
}

pub struct Confirm;

#[node(ask, deadline = "1h")]
impl Confirm {
    fn prep(words: &Words) -> String {
        words.join(" ")
    }
    fn post(words: &mut Words, answer: Option<String>) {
        words.push(answer.unwrap_or("missed".into()));
    }
}

pub struct Nap;

#[node(sleep = "3d")]
impl Nap {}

/// The recording of `flow` on `text`, and the state that it left.
pub async fn record(flow: &impl Node<Words>, text: &str) -> (Recording, Words) {
    let (recording, mut state) = (Recording::new(), words(text));
    let run = flow.run(&mut state).answer_with(async |_| "yes");
    let _ = run.record(&recording).await;
    (recording, state)
}

/// Each entry as its path, try, input, output, error and action.
pub fn lines(recording: &Recording) -> Vec<String> {
    let line = |entry: pocketflow::Entry| {
        let parts = [
            entry.input.map(|input| format!(" <{input}")),
            entry.output.map(|output| format!(" >{output}")),
            entry.error.map(|error| format!(" !{error}")),
            entry.action.map(|action| format!(" -{action}")),
        ];
        let parts: String = parts.into_iter().flatten().collect();
        format!("{}#{}{}", entry.path, entry.attempt, parts.replace('"', ""))
    };
    recording.entries().into_iter().map(line).collect()
}
