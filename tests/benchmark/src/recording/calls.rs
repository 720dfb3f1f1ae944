//! A loop of calls to a model that costs nothing. Each prompt is the reply before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::counter;

#[derive(Serialize, Deserialize)]
pub struct Talk {
    pub calls_left: usize,
    pub last_reply: String,
}

impl Talk {
    pub fn new(calls: usize) -> Self {
        Self {
            calls_left: calls,
            last_reply: String::new(),
        }
    }
}

/// Its replies are written beforehand, so that writing them does not hide the library's cost.
pub struct Model {
    replies: Vec<String>,
    calls: AtomicUsize,
}

impl Model {
    /// It has `count` different replies of `bytes` letters.
    pub fn new(count: usize, bytes: usize) -> Arc<Self> {
        let reply = |seed| counter::letters(seed, bytes);
        Arc::new(Self {
            replies: (0..count as u64).map(reply).collect(),
            calls: AtomicUsize::new(0),
        })
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }

    pub fn reply(&self) -> String {
        self.replies[self.calls.fetch_add(1, Relaxed) % self.replies.len()].clone()
    }
}

#[derive(Action)]
pub enum Next {
    Again,
    Done,
}

struct Ask(Arc<Model>);

#[node(record)]
impl Ask {
    fn prep(talk: &Talk) -> &str {
        &talk.last_reply
    }

    async fn exec(&self, _: &str) -> String {
        self.0.reply()
    }

    fn post(talk: &mut Talk, reply: String) -> Next {
        talk.last_reply = reply;
        talk.calls_left -= 1;
        match talk.calls_left {
            0 => Next::Done,
            _ => Next::Again,
        }
    }
}

pub fn flow(model: &Arc<Model>) -> impl Node<Talk> + use<> {
    let ask = Ask(Arc::clone(model));
    flow! { ask - "again" >> ask }
}
