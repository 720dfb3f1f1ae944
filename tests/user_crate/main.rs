//! A strict user's program. The library is `renamed`, and `facade` re-exports it.

#![deny(warnings, missing_docs, missing_debug_implementations, unused_qualifications, rust_2018_idioms)]
#![deny(clippy::pedantic)]
#![forbid(unsafe_code)]

use renamed::prelude::*;
use renamed::{Error, Retry};

/// The state.
#[derive(Debug, Default)]
pub struct Essay {
    draft: String,
    rounds: u32,
}

/// The action.
#[derive(Action, Debug)]
#[action(crate = facade::workflows)]
pub enum Verdict {
    /// Go round again.
    Retry,
    /// Stop.
    Accept,
}

/// A node with every phase.
#[derive(Debug)]
pub struct Write {
    attempts: u8,
}

fn policy(_: &std::io::Error) -> Retry {
    Retry::Backoff
}

#[node(crate = renamed, attempts = self.attempts, wait = "1ms", backoff = 2.0, timeout = "1m", retry = policy)]
impl Write {
    fn prep(essay: &Essay) -> &str {
        &essay.draft
    }

    async fn exec(draft: &str, cx: &NodeContext) -> std::io::Result<String> {
        std::future::ready(Ok(format!("{draft}{}", cx.attempt()))).await
    }

    fn fallback(draft: &str, error: Error) -> String {
        drop(error);
        draft.to_owned()
    }

    fn post(essay: &mut Essay, draft: String) {
        essay.draft = draft;
        essay.rounds += 1;
    }
}

#[derive(Clone)]
struct Count(usize);

#[node(crate = renamed, batch, concurrency = self.0, blocking, keep_going, checkpoint, timeout = "1m")]
impl Count {
    fn prep(essay: &Essay) -> Vec<String> {
        vec![essay.draft.clone()]
    }

    fn exec(&self, text: &str, cx: &NodeContext) -> usize {
        text.len() + self.0 + usize::from(cx.is_cancelled())
    }

    fn post(essay: &mut Essay, texts: Vec<String>, counts: Vec<Result<usize, Error>>) {
        essay.draft = texts.into_iter().take(counts.into_iter().flatten().count()).collect();
    }
}

struct Aside;

#[node(crate = renamed, checkpoint)]
impl Aside {
    fn flow() -> impl Node<()> {
        Idle
    }
}

struct Confirm;

#[node(crate = renamed, ask)]
impl Confirm {
    fn prep(essay: &Essay) -> &str {
        &essay.draft
    }

    fn post(essay: &mut Essay, rounds: u32) {
        essay.rounds += rounds;
    }
}

struct Idle;

#[node(crate = facade::workflows)]
impl Idle {
    fn exec() {}
}

#[node(crate = renamed)]
fn review(essay: &mut Essay) -> Verdict {
    if essay.rounds < 3 { Verdict::Retry } else { Verdict::Accept }
}

/// An action with data.
#[derive(Action, Debug)]
#[action(crate = facade::workflows)]
pub enum Tool {
    /// Look for a word.
    Find(String),
    /// Add rounds.
    Add(u32),
    /// Do nothing.
    Rest,
}

/// An action whose every variant has data.
#[derive(Action, Debug)]
#[action(crate = renamed)]
pub enum Report {
    /// What went wrong.
    Trouble(Error),
}

fn choose(essay: &mut Essay) -> Tool {
    Tool::Find(essay.draft.clone())
}

struct Find;

#[node(crate = renamed, attempts = 2, permit = std::future::ready(()))]
impl Find {
    fn prep(_: &Essay, word: String) -> String {
        word
    }

    fn exec(word: &str) -> Result<(), String> {
        Err(format!("no {word}"))
    }
}

#[node(crate = renamed)]
fn report(_: &mut Essay, error: Error) -> Report {
    Report::Trouble(error)
}

fn add(essay: &mut Essay, rounds: u32) {
    essay.rounds += rounds;
}

struct Endless;

#[node(crate = renamed)]
impl Endless {
    fn prep(_: &Essay) -> Essay {
        Essay::default()
    }

    fn flow() -> renamed::BoxNode<Essay> {
        Endless.boxed()
    }
}

fn main() -> Result<(), Error> {
    // This crate has no feature on, so recursion has only the thread's own stack.
    let too_deep = Endless.run(&mut Essay::default()).blocking().unwrap_err().to_string();
    assert!(too_deep.ends_with("the feature `deep-recursion` allows more"), "{too_deep}");

    let count = Count(2);
    let write = Write { attempts: 2 };
    let writing = flow! { crate = renamed; write >> review; review - "retry" >> write };
    let flow = flow! { crate = facade::workflows; [Idle, count, Aside] >> Confirm >> writing >> return Verdict::Accept };
    let mut essay = Essay::default();
    flow.run(&mut essay).answer_with(|_| async { 1 }).blocking()?;
    let count_tries = |_: &mut Essay, error: Error| Tool::Add(error.attempts());
    let tools = flow! {
        crate = facade::workflows;
        choose - "find" >> Find - Err >> report - "trouble" >> count_tries - "add" >> add - Err >> return;
        choose - _ >> return;
        count_tries - "find" | "rest" >> return;
    };
    tools.run(&mut essay).blocking()?;
    println!("{} rounds", essay.rounds);
    Ok(())
}
