use std::sync::mpsc;

use pocketflow::prelude::*;
use pocketflow_examples::patterns::reflection::{Outcome, Work, reflection};

use crate::patterns::agents::assert_told;
use crate::patterns::scripted::Scripted;

async fn run(
    replies: &[&str],
    max_revisions: u32,
) -> (Result<Outcome, pocketflow::Error>, Work, Scripted) {
    let model = Scripted::new(replies);
    let mut work = Work::new("Write a notice");
    let outcome = reflection(model.llm(), max_revisions).run(&mut work).await;
    (outcome, work, model)
}

#[tokio::test]
async fn a_good_draft_is_not_revised() {
    let (outcome, work, _) = run(&["Closed today", "Fine", "approve"], 2).await;
    assert_eq!((outcome.unwrap(), work.revisions), (Outcome::Approved, 0));
    assert_eq!(work.draft, "Closed today");
}

#[tokio::test]
async fn a_revision_sees_the_draft_and_its_critique_and_is_judged_too() {
    let (outcome, work, model) = run(
        &[
            "Closed",
            "Say when",
            "revise",
            "Closed today",
            "Fine",
            "approve",
        ],
        1,
    )
    .await;
    assert_eq!(
        (outcome.unwrap(), work.draft.as_str()),
        (Outcome::Approved, "Closed today")
    );
    for text in ["Write a notice", "Closed", "Say when"] {
        assert_told(&model, 3, text);
    }
    assert_told(&model, 4, "Closed today");
}

#[tokio::test]
async fn the_limit_ends_the_loop_and_keeps_the_last_draft() {
    for (limit, last) in [(0, "One"), (1, "Two")] {
        let (outcome, work, _) =
            run(&["One", "Bad", "revise", "Two", "Bad", "revise"], limit).await;
        assert_eq!(
            (outcome.unwrap(), work.draft.as_str()),
            (Outcome::OutOfRevisions, last)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_blank_revision_does_not_replace_the_draft() {
    let (outcome, work, _) = run(&["One", "Bad", "revise", "", "", ""], 1).await;
    assert_eq!(
        (outcome.unwrap_err().attempts(), work.draft.as_str()),
        (3, "One")
    );
}

#[tokio::test]
async fn a_draft_that_was_cut_off_is_reported() {
    let mut llm = Scripted::new(&["Closed today", "Fine", "approve"]).llm();
    llm.settings.max_tokens = 1;
    let (sender, events) = mpsc::channel();
    reflection(llm, 0)
        .run(&mut Work::new("Write"))
        .observe(move |event| sender.send(event.to_string()).unwrap())
        .await
        .unwrap();
    assert_eq!(
        events
            .try_iter()
            .filter(|line| line.contains("cut off"))
            .count(),
        1
    );
}
