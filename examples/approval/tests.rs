//! The whole program but `main`. Each command opens the store anew, as a process would.

use std::fs;

use clap::Parser;
use pocketflow::prelude::*;
use pocketflow::{Rehearsal, Status, Store};
use tempfile::TempDir;

use crate::cli::Args;
use crate::money::Money;
use crate::refund::Refund;
use crate::review::{Answer, Decision};
use crate::{desk, refund_flow};

struct Office(TempDir);

impl Office {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    async fn with_a_waiting_refund() -> Self {
        let office = Self::new();
        office.run(&["start", "a", "49.9", "Broken"]).await.unwrap();
        office
    }

    async fn run(&self, words: &[&str]) -> Result<String, String> {
        let db = format!("--db={}", self.0.path().join("db").display());
        let args = Args::try_parse_from(["approval", &db].iter().chain(words));
        let mut out = Vec::new();
        let result = desk::serve(
            "approval",
            args.map_err(|error| error.to_string())?,
            &mut out,
        )
        .await;
        let shorten = |text: String| text.replace(&format!(" {db}"), "");
        result.map_err(|error| shorten(error.to_string()))?;
        Ok(shorten(String::from_utf8(out).unwrap()))
    }

    fn cents_paid(&self) -> Vec<u64> {
        let files = fs::read_dir(self.0.path().join("db-payouts"))
            .into_iter()
            .flatten();
        files
            .map(|file| fs::read(file.unwrap().path()).unwrap())
            .map(|order| serde_json::from_slice::<serde_json::Value>(&order).unwrap())
            .map(|order| order["cents"].as_u64().unwrap())
            .collect()
    }
}

#[tokio::test]
async fn a_refund_waits_and_is_paid_once_approved() {
    let office = Office::with_a_waiting_refund().await;
    assert_eq!(
        office.run(&["list"]).await.unwrap(),
        "a: 49.90, waiting for an answer\n  Reason: Broken\n  \
         Approve it: approval answer a approve\n  Reject it:  approval answer a reject\n"
    );
    assert!(office.cents_paid().is_empty());
    let report = office.run(&["answer", "a", "approve"]).await.unwrap();
    assert!(report.starts_with("a: 49.90, paid"), "{report}");
    assert_eq!(office.cents_paid(), [4990]);
    let history = office.run(&["history", "a"]).await.unwrap();
    let steps = history
        .lines()
        .filter_map(|line| Some(line.split_once("Z  ")?.1));
    assert_eq!(
        steps.collect::<Vec<_>>(),
        ["triage: large", "Review: approve", "pay"]
    );
}

#[tokio::test]
async fn only_a_refund_under_the_limit_is_paid_without_an_answer() {
    let office = Office::new();
    office.run(&["start", "a", "19.99"]).await.unwrap();
    office.run(&["start", "b", "20"]).await.unwrap();
    assert_eq!(office.cents_paid(), [1999]);
}

#[tokio::test]
async fn a_second_answer_does_not_overturn_the_first() {
    let office = Office::with_a_waiting_refund().await;
    office
        .run(&["answer", "a", "reject", "Too late"])
        .await
        .unwrap();
    let error = office.run(&["answer", "a", "approve"]).await.unwrap_err();
    assert!(error.contains("not taken\na: 49.90, rejected") && error.contains("Note: Too late"));
    assert!(office.cents_paid().is_empty());
}

#[tokio::test]
async fn unknown_and_duplicate_ids_are_refused() {
    let office = Office::with_a_waiting_refund().await;
    for words in [
        &["answer", "b", "approve"][..],
        &["history", "b"],
        &["resume", "b"],
    ] {
        let error = office.run(words).await.unwrap_err();
        assert_eq!(error, "there is no refund b\n  See them all: approval list");
    }
    let error = office.run(&["start", "a", "1"]).await.unwrap_err();
    assert!(error.starts_with("there is already a refund a"));
    assert!(office.cents_paid().is_empty());
}

#[tokio::test]
async fn bad_input_creates_no_store() {
    let office = Office::new();
    for (words, message) in [
        (&["start", " ", "5"][..], "cannot be blank"),
        (&["start", "a\nb", "5"], "control characters"),
        (&["start", "a", "-5"], "a positive amount"),
        (&["answer", "a", "maybe"], "approve, reject"),
        (&["list"], "does not exist"),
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
    for text in [
        "",
        "0.00",
        "1.",
        "1.005",
        "1,50",
        "+1",
        "1e3",
        "NaN",
        "184467440737095516.16",
    ] {
        assert!(text.parse::<Money>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn users_text_is_shown_as_text_and_quoted_in_commands() {
    let words = ["start", "it's $5", "50", "Café\n\x1b[2J\u{202e}"];
    let report = Office::new().run(&words).await.unwrap();
    assert!(
        report.contains(r"Reason: Café\n\u{1b}[2J\u{202e}"),
        "{report}"
    );
    assert!(
        report.contains(r"approval answer 'it'\''s $5' approve"),
        "{report}"
    );
}

#[tokio::test]
async fn a_run_that_died_after_its_answer_can_be_finished() {
    let office = Office::with_a_waiting_refund().await;
    let store = Store::open(office.0.path().join("db")).unwrap();
    let refunds = refund_flow("unused".into()).durable(store, "refunds");
    let Status::Paused { questions, .. } = refunds.status("a").await.unwrap() else {
        panic!("the refund is not waiting");
    };
    // This saves the answer and runs nothing, which is what a crash would leave.
    let answer = Answer {
        decision: Decision::Approve,
        note: None,
    };
    refunds
        .answer("a", &questions[0].id, answer)
        .enqueue()
        .await
        .unwrap();

    let error = office.run(&["answer", "a", "reject"]).await.unwrap_err();
    assert!(error.ends_with("Finish it: approval resume a"), "{error}");
    for _ in 0..2 {
        office.run(&["resume", "a"]).await.unwrap();
        assert_eq!(office.cents_paid(), [4990]);
    }
}

#[tokio::test]
async fn a_failed_payment_is_tried_again_without_a_new_answer() {
    let office = Office::with_a_waiting_refund().await;
    let obstacle = office.0.path().join("db-payouts");
    fs::write(&obstacle, "").unwrap();
    let error = office.run(&["answer", "a", "approve"]).await.unwrap_err();
    assert!(error.ends_with("Try again: approval resume a"), "{error}");
    fs::remove_file(obstacle).unwrap();
    office.run(&["resume", "a"]).await.unwrap();
    assert_eq!(office.cents_paid(), [4990]);
}

#[tokio::test]
async fn no_crash_changes_how_a_refund_ends() {
    let payouts = tempfile::tempdir().unwrap();
    for (cents, decision, end) in [
        (500, Decision::Reject, "paid"),
        (4990, Decision::Approve, "paid"),
        (4990, Decision::Reject, "rejected"),
    ] {
        let refund = Refund {
            id: "a".into(),
            amount: Money { cents },
            reason: None,
            note: None,
            payout: None,
        };
        let report = Rehearsal::new(|| refund_flow(payouts.path().into()), refund)
            .answer_with(|_| async move {
                Answer {
                    decision,
                    note: Some("Seen".into()),
                }
            })
            .await
            .unwrap();
        let end = format!("The run finishes with {end:?}.");
        assert!(report.faults().is_empty(), "{report}");
        assert!(report.to_string().starts_with(&end), "{report}");
    }
}
