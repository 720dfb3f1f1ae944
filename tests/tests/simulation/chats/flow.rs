//! The chat. Each entry of its state is also emitted, piece by piece, by the work that makes it.

use std::sync::{Arc, Mutex};

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error, ErrorKind};
use pocketflow_tests::Random;

pub type Chat = Vec<String>;

/// How many tool calls may be in flight.
pub const AT_ONCE: usize = 2;

/// What is outside the run, and so outlives its workers.
#[derive(Clone)]
pub struct World {
    random: Arc<Mutex<Random>>,
    /// The tool calls that have returned.
    pub returned: Arc<Mutex<Vec<String>>>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Arc::new(Mutex::new(Random::new(seed))),
            returned: Arc::default(),
        }
    }

    fn below(&self, bound: usize) -> usize {
        self.random.lock().unwrap().below(bound)
    }

    /// Most waits are over at once. The others are long enough for a signal to come.
    async fn wait(&self) {
        match self.below(3) {
            0 => tokio::time::sleep(std::time::Duration::from_millis(2)).await,
            _ => tokio::task::yield_now().await,
        }
    }
}

fn hear(chat: &mut Chat, text: String, cx: &NodeContext) {
    cx.emit(&text);
    chat.push(text);
}

struct Listen;

#[node(signal = "message")]
impl Listen {
    fn post(chat: &mut Chat, text: String, cx: &NodeContext) {
        hear(chat, text, cx);
    }
}

struct Think(World);

#[node(attempts = 50)]
impl Think {
    async fn exec(&self, cx: &NodeContext) -> Result<String, &'static str> {
        let mut reply = String::new();
        for _ in 0..3 {
            let word = format!("word {};", self.0.below(1000));
            cx.emit(&word);
            reply += &word;
            self.0.wait().await;
        }
        (self.0.below(4) > 0).then_some(reply).ok_or("overloaded")
    }

    fn post(chat: &mut Chat, reply: String) {
        chat.push(reply);
    }
}

struct Tools(World);

#[node(batch, keep_going, concurrency = AT_ONCE)]
impl Tools {
    fn prep(chat: &Chat) -> Vec<String> {
        Vec::from_iter((0..3).map(|call| format!("tool {} {call};", chat.len())))
    }

    async fn exec(&self, call: &str, cx: &NodeContext) -> String {
        cx.emit(call);
        self.0.wait().await;
        self.0.returned.lock().unwrap().push(call.to_owned());
        call.to_owned()
    }

    fn post(chat: &mut Chat, results: Vec<Result<String, Error>>) {
        for result in results {
            let interrupted = |error: Error| assert_eq!(error.kind(), ErrorKind::Interrupted);
            chat.push(result.map_err(interrupted).unwrap_or_default());
        }
    }
}

/// The edges for a stop leave either each node of the agent, or the agent as a whole.
pub fn flow(world: &World, is_nested: bool) -> BoxNode<Chat> {
    let (think, tools, stop) = (Think(world.clone()), Tools(world.clone()), hear);
    if is_nested {
        let agent = flow! { think >> tools; think - Signal("message") >> hear - _ >> think };
        return flow! {
            Listen >> agent - _ >> Listen;
            agent - Signal("stop") >> stop >> Listen;
            Listen - Signal("stop") >> stop;
        }
        .boxed();
    }
    flow! {
        Listen >> think >> tools - _ >> Listen;
        think - Signal("message") >> hear >> think;
        tools - Signal("message") >> hear;
        think - Signal("stop") >> stop >> Listen;
        tools - Signal("stop") >> stop;
        Listen - Signal("stop") >> stop;
    }
    .boxed()
}
