//! What it costs to save a long conversation. `docs/performance.md` has the method.

use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use pocketflow::prelude::*;
use pocketflow::{Outcome, Store};
use serde::{Deserialize, Serialize};

use crate::counter::text;
use crate::folders;
use crate::report::Row;
use crate::sample::{self, medians};

const TIMED_STEPS: usize = 100;
const WRITTEN_STEPS: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
struct Chat {
    steps_left: usize,
    messages: Vec<Message>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Message {
    role: String,
    content: String,
}

impl Chat {
    fn new(messages: usize, steps_left: usize) -> Self {
        let messages = (0..messages).map(Message::numbered).collect();
        Self {
            steps_left,
            messages,
        }
    }
}

impl Message {
    fn numbered(number: usize) -> Self {
        let role = ["user", "assistant"][number % 2].to_owned();
        Self {
            role,
            content: text(number as u64 + 1),
        }
    }
}

#[derive(Action)]
enum Turn {
    Again,
    Stop,
}

fn speak(chat: &mut Chat) -> Turn {
    chat.messages.push(Message::numbered(chat.messages.len()));
    chat.steps_left -= 1;
    if chat.steps_left > 0 {
        Turn::Again
    } else {
        Turn::Stop
    }
}

fn conversation() -> impl Node<Chat> {
    flow! { speak - "again" >> speak }
}

struct AsSubFlow;

#[node(checkpoint)]
impl AsSubFlow {
    fn prep(chat: &Chat) -> Chat {
        chat.clone()
    }

    fn flow() -> impl Node<Chat> {
        conversation()
    }

    fn post(chat: &mut Chat, ended: Chat) {
        *chat = ended;
    }
}

pub fn measure() -> Result<Vec<Row>> {
    Ok(vec![step_cpu()?, bytes_written()?])
}

/// What `meter` gains while `flow` runs on `chat` in a new store, which is then closed.
fn cost(
    flow: impl Node<Chat> + 'static,
    chat: Chat,
    meter: impl Fn() -> Result<f64>,
) -> Result<f64> {
    let (folder, expected) = (folders::in_memory()?, chat.messages.len() + chat.steps_left);
    let (runtime, store) = (
        sample::runtime()?,
        Store::open(folder.path().join("runs.db"))?,
    );
    let (chats, before) = (flow.durable(store, "chats"), meter()?);
    let outcome = runtime.block_on(chats.start("chat", chat))?;
    drop(chats);
    let cost = meter()? - before;
    ensure!(matches!(outcome, Outcome::Finished { state, .. } if state.messages.len() == expected));
    Ok(cost)
}

fn step_cpu() -> Result<Row> {
    let cpu = || Ok(ProcessTime::now().as_duration().as_secs_f64() * 1e6);
    let chat = |steps| Chat::new(1000 - TIMED_STEPS / 2, steps);
    let costs = medians(2, |contender| {
        if contender == 0 {
            // The first step is taken off, and with it the start, which saves the whole state.
            let [long, short] =
                [TIMED_STEPS + 1, 1].map(|steps| cost(conversation(), chat(steps), cpu));
            return Ok((long? - short?) / TIMED_STEPS as f64);
        }
        let (chat, before) = (Chat::new(1000, 0), cpu()?);
        for _ in 0..TIMED_STEPS {
            black_box(serde_json::to_vec(&chat)?);
        }
        Ok((cpu()? - before) / TIMED_STEPS as f64)
    })?;
    let (step, to_vec) = (costs[0], costs[1]);
    Ok(Row {
        work: "CPU of a durable step that adds a message to a 1 MB chat".into(),
        measured: format!(
            "{:.1}× one `serde_json::to_vec`: {step:.0} µs against {to_vec:.0}",
            step / to_vec
        ),
        target: "At most 4×".into(),
        met: step <= 4.0 * to_vec,
    })
}

fn bytes_written() -> Result<Row> {
    let written = || {
        let counts = std::fs::read_to_string("/proc/self/io")?;
        let bytes = counts.lines().find_map(|line| line.strip_prefix("wchar: "));
        Ok(bytes
            .context("Linux gives no count of written bytes")?
            .parse::<f64>()?
            / 1e6)
    };
    let top = cost(conversation(), Chat::new(0, WRITTEN_STEPS), written)?;
    let inner = cost(AsSubFlow, Chat::new(0, WRITTEN_STEPS), written)?;
    Ok(Row {
        work: "Bytes written by a 500-step chat as a `checkpoint` sub-flow".into(),
        measured: format!(
            "{:.1}× those at the top level: {inner:.1} MB against {top:.1}",
            inner / top
        ),
        target: "At most 2×".into(),
        met: inner <= 2.0 * top,
    })
}
