//! The scoring itself, on a scripted model.

use crate::run::Bench;
use crate::task::{self, Task};

#[allow(dead_code, reason = "other tests use the rest")]
#[path = "../tests/patterns/scripted.rs"]
mod scripted;

async fn score(start: &str, replies: &[&str]) -> Result<(), String> {
    let tasks = task::read(task::TUNED).unwrap();
    let task = tasks
        .iter()
        .find(|task| task.input.starts_with(start))
        .unwrap();
    let bench = Bench::new(scripted::Scripted::new(replies).llm(), false).unwrap();
    task.check(&bench.run(task).await.map_err(|error| error.to_string())?)
}

#[test]
fn no_task_is_passed_by_repeating_it_or_by_doing_nothing() {
    for task in task::read(&[task::TUNED, task::UNTUNED].concat()).unwrap() {
        let Task { input, files, .. } = &task;
        let files = files.iter().map(|(name, text)| format!("[{name}]\n{text}"));
        for output in ["", input, &String::from_iter(files)] {
            assert!(
                task.check(output).unwrap_err().starts_with("it gave"),
                "{input}"
            );
        }
    }
}

#[tokio::test]
async fn a_right_sum_passes_only_if_it_comes_from_the_tool() {
    let call = [
        r#"{"tool":"calculator"}"#,
        r#"{"expression":"1847*392"}"#,
        "yes",
    ];
    assert_eq!(score("Calculate 1847", &call).await, Ok(()));
    assert!(
        score("Calculate 1847", &[r#"{"tool":"none"}"#, "724024"])
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_patch_is_applied_and_a_command_is_not_run() {
    let patch = r#"{"path":"hi.sh","old_text":"Helo","new_text":"Hello"}"#;
    let command = r#"{"command":"echo > hi.sh"}"#;
    let replies = [
        "read_file",
        r#"{"path":"hi.sh"}"#,
        "patch_file",
        patch,
        "run_command",
        command,
        "done",
        "Fixed.",
    ];
    assert_eq!(score("Fix the typo", &replies).await, Ok(()));
    assert!(score("Fix the typo", &["done", "Fixed."]).await.is_err());
}
