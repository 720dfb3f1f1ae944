//! The flow of the stopped chats. It stands for a user's program, so it never changes.

use pocketflow::prelude::*;
use pocketflow::{Durable, Limit, Store};

use super::work::Services;

pub type Lines = Vec<String>;

struct Listen;

#[node(signal = "message")]
impl Listen {
    fn post(lines: &mut Lines, text: String) -> Result<(), &'static str> {
        if text.is_empty() {
            return Err("say something");
        }
        lines.push(text);
        Ok(())
    }
}

/// Its items name the `build`, so another build's `prep` gives other ones.
struct Reply {
    services: Services,
    model: Limit,
    build: &'static str,
}

#[node(batch, permit = self.model.acquire(cx))]
impl Reply {
    fn prep(&self, _: &Lines) -> [String; 2] {
        ["draft", "check"].map(|verb| format!("{} {verb}", self.build))
    }
    async fn exec(&self, work: &str, cx: &NodeContext) -> Result<String, String> {
        cx.emit(work);
        self.services.call(work.into(), cx).await
    }
    fn post(lines: &mut Lines, replies: Vec<String>) {
        lines.push(replies.join(", "));
    }
}

fn close(lines: &mut Lines, farewell: String) {
    lines.push(farewell);
}

pub fn chats(store: &Store, services: &Services, build: &'static str) -> Durable<Lines> {
    let reply = Reply {
        services: services.clone(),
        model: store.limit("model").at_once(1),
        build,
    };
    let flow = flow! { Listen >> reply; reply - _ >> Listen; Listen - Signal("close") >> close };
    flow.durable(store.clone(), "chats")
}
