use pocketflow::prelude::*;
use pocketflow_examples::patterns::react_reflection::react_reflection;
use pocketflow_examples::patterns::reflection::{Outcome, Work};

use crate::patterns::agents::{assert_told, costs};
use crate::patterns::scripted::Scripted;

const READ: &[&str] = &["Read.", "read_file", r#"{"path":"costs.txt"}"#];
const LIST: &[&str] = &["Look.", "list_files", "{}"];
const WRONG: &[&str] = &["Done.", "answer", "It is 90.", "Count the stairs", "revise"];
const RIGHT: &[&str] = &["Done.", "answer", "It is 240.", "Fine", "approve"];

/// Runs with two iterations and one revision.
async fn run(replies: &[&[&str]]) -> (Result<Outcome, pocketflow::Error>, Work, Scripted) {
    let (_dir, folder) = costs();
    let model = Scripted::new(&replies.concat());
    let mut work = Work::new("What is the total?");
    let outcome = react_reflection(model.llm(), folder, 2, 1)
        .run(&mut work)
        .await;
    (outcome, work, model)
}

#[tokio::test]
async fn the_critic_sees_the_evidence_and_starts_a_new_inquiry() {
    let (outcome, work, model) = run(&[READ, WRONG, READ, RIGHT]).await;
    assert_eq!(
        (outcome.unwrap(), work.draft.as_str()),
        (Outcome::Approved, "It is 240.")
    );
    assert_told(&model, 6, "2: Stairs: 150");
    assert_told(&model, 8, "Count the stairs");
}

#[tokio::test]
async fn revisions_end() {
    let (outcome, work, _) = run(&[WRONG, WRONG]).await;
    assert_eq!(
        (outcome.unwrap(), work.draft.as_str()),
        (Outcome::OutOfRevisions, "It is 90.")
    );
}

#[tokio::test]
async fn running_out_of_iterations_keeps_the_earlier_answer_or_else_the_steps() {
    let (outcome, work, _) = run(&[WRONG, READ, LIST]).await;
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .contains("--max-iterations 2")
    );
    assert_eq!(work.draft, "It is 90.");

    let (outcome, work, _) = run(&[READ, LIST]).await;
    assert!(outcome.is_err() && work.draft.contains("Observation: 1: Roof: 90"));
}

#[tokio::test]
async fn a_failure_of_the_model_inside_keeps_the_steps() {
    let (outcome, work, _) = run(&[READ, &["", "", ""]]).await;
    assert!(outcome.unwrap_err().to_string().contains("draft/think"));
    assert!(work.draft.contains("Observation: 1: Roof: 90"));
}
