use std::sync::mpsc;

use pocketflow::prelude::*;
use pocketflow_examples::llm::Format;
use pocketflow_examples::patterns::reflection::{Outcome, Work, reflection};

use crate::patterns::agents::assert_told;
use crate::patterns::replay::replayed;
use crate::patterns::scripted::Scripted;

#[tokio::test]
async fn a_revision_sees_the_draft_and_its_critique_and_is_judged_too() {
    let model = Scripted::new(&["Shut", "When?", "revise", "Shut today", "Good", "approve"]);
    let (flow, work) = (|llm| reflection(llm, 1), || Work::new("Write a notice"));
    let draft = replayed(model.clone(), flow, work, |work| work.draft).await;
    assert_eq!(draft, "Shut today");
    for text in ["Write a notice", "Shut", "When?"] {
        assert_told(&model, 3, text);
    }
    assert_told(&model, 4, "Shut today");
    let labels = Format::Label(&["approve", "revise"]);
    assert_eq!(model.requests()[5].format, labels);
}

#[tokio::test]
async fn the_last_whole_draft_is_kept_however_the_loop_ends() {
    use Outcome::{Approved, OutOfRevisions};
    for (replies, limit, end, last) in [
        ("One Fine approve", 2, Ok(Approved), "One"),
        ("One Bad revise Two Fine approve", 1, Ok(Approved), "Two"),
        ("One Bad revise", 0, Ok(OutOfRevisions), "One"),
        (
            "One Bad revise Two Bad revise",
            1,
            Ok(OutOfRevisions),
            "Two",
        ),
        ("One Bad revise \n \n \n", 1, Err(3), "One"),
    ] {
        let model = Scripted::new(&Vec::from_iter(replies.split(' ')));
        let mut work = Work::new("Write");
        let outcome = reflection(model.llm(), limit).run(&mut work).await;
        assert_eq!(outcome.map_err(|error| error.attempts()), end);
        assert_eq!(work.draft, last);
    }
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
    let notes = events.try_iter().filter(|line| line.contains("cut off"));
    assert_eq!(notes.count(), 1);
}
