//! A flow with one of everything that the inspector draws. Made-up replies stand in for a model.

use std::time::Duration;

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub topic: String,
    pub pages: Vec<String>,
    pub notes: Vec<String>,
    pub draft: String,
    pub rounds: u32,
}

pub fn flow() -> impl Node<Report> {
    let write = flow! { Draft >> judge; judge - "revise" >> Draft; judge - "accept" >> return };
    flow! {
        plan >> Fetch >> Digest >> write;
        Fetch - Err >> give_up;
        write - _ >> publish;
    }
}

fn plan(report: &mut Report) {
    report.pages = (0..30)
        .map(|n| format!("{}, page {n}", report.topic))
        .collect();
}

struct Fetch;

#[node(record, batch, concurrency = 8, attempts = 6, wait = "40ms")]
impl Fetch {
    fn prep(report: &Report) -> &[String] {
        &report.pages
    }

    async fn exec(page: &str, cx: &NodeContext) -> Result<String, &'static str> {
        sleep(Duration::from_millis(if page.ends_with(" 17") {
            500
        } else {
            25
        }))
        .await;
        match page.ends_with(" 4") && cx.attempt() < 6 {
            true => Err("429 Too Many Requests"),
            false => Ok(format!("The text of {page}.")),
        }
    }

    fn post(report: &mut Report, texts: Vec<String>) {
        report.pages = texts;
    }
}

struct Digest;

#[node(batch, checkpoint, concurrency = 2)]
impl Digest {
    fn prep(report: &Report) -> Vec<String> {
        report.pages[..2].to_vec()
    }

    fn flow() -> impl Node<String> {
        flow! { clean >> shorten }
    }

    fn post(report: &mut Report, notes: Vec<String>) {
        report.notes = notes;
    }
}

fn clean(text: &mut String) {
    *text = text.replace("The text of", "Notes on");
}

async fn shorten(text: &mut String) {
    sleep(Duration::from_millis(90)).await;
    text.pop();
}

#[derive(Serialize)]
struct Message {
    role: &'static str,
    content: String,
}

struct Draft;

#[node(record)]
impl Draft {
    fn prep(report: &Report) -> Vec<Message> {
        let rules =
            "You write short, plain reports.\nUse only the notes, and say when they fall short.";
        let task = format!(
            "Write about {}.\n\nNotes:\n- {}",
            report.topic,
            report.notes.join("\n- ")
        );
        let turns = [("system", rules.to_owned()), ("user", task)];
        turns
            .map(|(role, content)| Message { role, content })
            .into()
    }

    async fn exec(_chat: &Vec<Message>, cx: &NodeContext) -> String {
        sleep(Duration::from_millis(150)).await;
        cx.spend("tokens", 420);
        "The Moon pulls harder on the near side of the Earth than on the far side. That difference \
         raises two bulges of water, and the Earth turns beneath them, so most coasts see two high tides a day. "
            .to_owned()
    }

    fn post(report: &mut Report, text: String) {
        report.rounds += 1;
        report.draft = format!("{text}This is draft {}.", report.rounds);
    }
}

#[derive(Action)]
enum Verdict {
    Revise,
    Accept,
}

fn judge(report: &mut Report) -> Verdict {
    match report.rounds {
        ..3 => Verdict::Revise,
        _ => Verdict::Accept,
    }
}

fn give_up(report: &mut Report) {
    report.draft.clear();
}

fn publish(report: &mut Report) -> Result<(), &'static str> {
    match report.topic.contains("secret") {
        true => Err("the site refused the report: 403 Forbidden"),
        false => Ok(()),
    }
}
