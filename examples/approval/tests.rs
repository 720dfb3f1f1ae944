//! The whole program but `main`. Each command opens the store anew, as a process would.

use std::fs::{self, DirEntry};
use std::io;

use clap::Parser;
use pocketflow::prelude::*;
use pocketflow::{Rehearsal, Store};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::Args;
use crate::desk;
use crate::flow::{Refund, refund_flow};
use crate::money::Money;

struct Office(TempDir);

impl Office {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    async fn with_a_waiting_refund() -> Self {
        let office = Self::new();
        office.run("start a 49.9 Broken").await.unwrap();
        office
    }

    /// Only a space parts the words, and `_` is one within a word.
    async fn run(&self, line: &str) -> Result<String, String> {
        let db = format!("--db={}", self.0.path().join("db").display());
        let words = line.split(' ').map(|word| word.replace('_', " "));
        let args = Args::try_parse_from(["approval".into(), db.clone()].into_iter().chain(words));
        let mut out = Vec::new();
        let args = args.map_err(|error| error.to_string())?;
        let result = desk::serve("approval", args, &mut out).await;
        let shorten = |text: String| text.replace(&format!(" {db}"), "");
        result.map_err(|error| shorten(error.to_string()))?;
        Ok(shorten(String::from_utf8(out).unwrap()))
    }

    fn cents_paid(&self) -> Vec<Value> {
        let cents = |file: io::Result<DirEntry>| {
            let order = fs::read(file.unwrap().path()).unwrap();
            serde_json::from_slice::<Value>(&order).unwrap()["cents"].take()
        };
        let files = fs::read_dir(self.0.path().join("db-payouts"));
        files.into_iter().flatten().map(cents).collect()
    }
}

#[tokio::test]
async fn a_refund_waits_and_is_paid_once_approved() {
    let office = Office::with_a_waiting_refund().await;
    assert_eq!(
        office.run("list").await.unwrap(),
        "a: 49.90, waiting for an answer\n  Reason: Broken\n  \
         Approve it: approval answer a approve\n  Reject it:  approval answer a reject\n"
    );
    assert!(office.cents_paid().is_empty());
    let report = office.run("answer a approve").await.unwrap();
    assert!(report.starts_with("a: 49.90, paid"), "{report}");
    assert_eq!(office.cents_paid(), [4990]);
    let history = office.run("history a").await.unwrap();
    let steps = history.lines().filter_map(|line| line.split("Z  ").nth(1));
    let wanted = ["triage: large", "Review: approve", "pay"];
    assert_eq!(Vec::from_iter(steps), wanted);
}

#[tokio::test]
async fn only_a_refund_under_the_limit_is_paid_without_an_answer() {
    let office = Office::new();
    office.run("start a 19.99").await.unwrap();
    office.run("start b 20").await.unwrap();
    assert_eq!(office.cents_paid(), [1999]);
}

#[tokio::test]
async fn a_second_answer_does_not_overturn_the_first() {
    let office = Office::with_a_waiting_refund().await;
    office.run("answer a reject Too_late").await.unwrap();
    let error = office.run("answer a approve").await.unwrap_err();
    assert!(error.contains("not taken\na: 49.90, rejected") && error.contains("Note: Too late"));
    assert!(office.cents_paid().is_empty());
}

#[tokio::test]
async fn unknown_and_duplicate_ids_are_refused() {
    let office = Office::with_a_waiting_refund().await;
    for words in ["answer b approve", "history b", "resume b"] {
        let error = office.run(words).await.unwrap_err();
        assert_eq!(error, "there is no refund b\n  See them all: approval list");
    }
    let error = office.run("start a 1").await.unwrap_err();
    assert!(error.starts_with("there is already a refund a"));
    assert!(office.cents_paid().is_empty());
}

#[tokio::test]
async fn bad_input_creates_no_store() {
    let office = Office::new();
    for (words, message) in [
        ("start _ 5", "cannot be blank"),
        ("start a\nb 5", "control characters"),
        ("start a -5", "a positive amount"),
        ("answer a maybe", "approve, reject"),
        ("list", "does not exist"),
    ] {
        let error = office.run(words).await.unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(fs::read_dir(office.0.path()).unwrap().count(), 0);
}

#[test]
fn amounts_are_read_to_the_cent_or_refused() {
    for (text, cents) in [
        ("0.07", 7),
        ("1.1", 110),
        ("184467440737095516.15", u64::MAX),
    ] {
        assert_eq!(text.parse(), Ok(Money { cents }));
    }
    let too_large = "184467440737095516.16";
    for text in "0.00 1. 1.005 1,50 +1 1e3 NaN"
        .split(' ')
        .chain(["", too_large])
    {
        assert!(text.parse::<Money>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn users_text_is_shown_as_text_and_quoted_in_commands() {
    let line = "start it's_$5 50 Café\n\x1b[2J\u{202e}";
    let report = Office::new().run(line).await.unwrap();
    assert!(report.contains(r"Reason: Café\n\u{1b}[2J\u{202e}"));
    assert!(report.contains(r"approval answer 'it'\''s $5' approve"));
}

#[tokio::test]
async fn a_run_that_died_after_its_answer_can_be_finished() {
    let office = Office::with_a_waiting_refund().await;
    let store = Store::open(office.0.path().join("db")).unwrap();
    let refunds = refund_flow("unused".into()).durable(store, "refunds");
    let questions = refunds.info("a").await.unwrap().questions;
    // This saves the answer and runs nothing, which is what a crash would leave.
    let answer = refunds.answer("a", &questions[0].id, json!({ "decision": "Approve" }));
    answer.enqueue().await.unwrap();

    let error = office.run("answer a reject").await.unwrap_err();
    assert!(error.ends_with("Finish it: approval resume a"), "{error}");
    for _ in 0..2 {
        office.run("resume a").await.unwrap();
        assert_eq!(office.cents_paid(), [4990]);
    }
}

#[tokio::test]
async fn a_failed_payment_is_tried_again_without_a_new_answer() {
    let office = Office::with_a_waiting_refund().await;
    let obstacle = office.0.path().join("db-payouts");
    fs::write(&obstacle, "").unwrap();
    let error = office.run("answer a approve").await.unwrap_err();
    assert!(error.ends_with("Try again: approval resume a"), "{error}");
    fs::remove_file(obstacle).unwrap();
    office.run("resume a").await.unwrap();
    assert_eq!(office.cents_paid(), [4990]);
}

#[tokio::test]
async fn no_crash_changes_how_a_refund_ends() {
    let payouts = tempfile::tempdir().unwrap();
    for (cents, decision, end) in [
        (500, "Reject", "paid"),
        (4990, "Approve", "paid"),
        (4990, "Reject", "rejected"),
    ] {
        let refund = Refund {
            id: "a".into(),
            amount: Money { cents },
            reason: None,
            note: None,
            payout: None,
        };
        let answer = |_| async move { json!({ "decision": decision, "note": "Seen" }) };
        let rehearsal = Rehearsal::new(|| refund_flow(payouts.path().into()), refund);
        let report = rehearsal.answer_with(answer).await.unwrap();
        let end = format!("The run finishes with {end:?}.");
        assert!(report.faults().is_empty(), "{report}");
        assert!(report.to_string().starts_with(&end), "{report}");
    }
}
