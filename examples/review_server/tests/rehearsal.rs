//! The flow alone, crashed at each of its saves.

use pocketflow::{Question, Rehearsal};

use super::scripted::Scripted;
use crate::{Task, review_flow};

#[tokio::test]
async fn no_crash_changes_a_task_that_is_rejected_and_then_approved() {
    let model = Scripted::with(|_, request| match request.messages.len() {
        2 => Ok("No.".into()),
        _ => Ok("Gladly.".into()),
    });
    let task = Task {
        data: "May I come?".into(),
        ..Task::default()
    };
    let verdict = |question: Question| async move {
        match question.value.as_str() {
            Some("No.") => "rejected",
            _ => "approved",
        }
    };
    let rehearsal = Rehearsal::new(|| review_flow(model.llm()), task);
    let report = rehearsal.answer_with(verdict).await.unwrap();
    assert!(report.faults().is_empty(), "{report}");
    assert!(report.to_string().starts_with("The run finishes."));
    assert!(report.untaken_edges().is_empty(), "{report}");
}
