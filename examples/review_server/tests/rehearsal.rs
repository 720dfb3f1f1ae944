//! The flow alone, crashed at each of its saves.

use pocketflow::Rehearsal;

use super::scripted::Scripted;
use crate::review::Verdict;
use crate::{Draft, Task, review_flow};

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
    let report = Rehearsal::new(|| review_flow(Draft(model.llm())), task)
        .answer_with(|question| async move {
            if question.value == "No." {
                Verdict::Rejected
            } else {
                Verdict::Approved
            }
        })
        .await
        .unwrap();
    assert!(report.faults().is_empty(), "{report}");
    assert!(
        report.to_string().starts_with("The run finishes."),
        "{report}"
    );
    assert!(report.untaken_edges().is_empty(), "{report}");
}
