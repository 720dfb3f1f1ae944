//! The flow alone, crashed at each of its saves.

use std::fs;
use std::time::Duration;

use pocketflow::{Rehearsal, Report};
use serde_json::{Value, json};

use super::project::{Call, Project, Scripted, command, patch, read};
use crate::coder::{coding_agent, work::Work};

/// The model makes the first of `calls` whose result it has not seen. The user gives `answers` in order.
async fn rehearse(calls: Vec<Call>, answers: &[Value]) -> Report {
    let model = Scripted::with(move |_, request| {
        let texts = request.messages.iter().rev().map(|message| &message.text);
        let own = Vec::from_iter(texts.take_while(|text| !text.contains("# The task")));
        let turn = own
            .iter()
            .filter(|text| text.starts_with("Result:"))
            .count();
        let asks_for_arguments = own.first().is_some_and(|text| text.ends_with("JSON?"));
        Ok(match calls.get(turn) {
            Some((_, arguments)) if asks_for_arguments => arguments.clone(),
            Some((tool, _)) => (*tool).to_owned(),
            None => "done".to_owned(),
        })
    });
    let project = Project::new(&[]);
    let (setup, mut answers) = (project.args(&["Task"]).setup().unwrap(), answers.iter());
    let work = Work {
        task: "Task".into(),
        ..Work::default()
    };
    let report = Rehearsal::new(|| coding_agent(&model.llm(), &setup), work)
        .before_each_run(|| fs::write(project.path("a"), "old").unwrap())
        .answer_with(|_| std::future::ready(answers.next().cloned()))
        .timeout(Duration::from_secs(120))
        .await
        .unwrap();
    let end = r#"The run finishes with "done"."#;
    assert!(report.to_string().starts_with(end), "{report}");
    report
}

#[tokio::test]
async fn no_crash_changes_a_look_a_patch_or_a_refusal() {
    let calls = vec![
        read("a"),
        patch("a", "old", "new"),
        read("a"),
        command("true"),
    ];
    let report = rehearse(calls, &[json!("Yes"), json!({ "No": "not now" })]).await;
    assert!(report.faults().is_empty(), "{report}");
}

/// A command may not be safe to repeat, so the leave to run it is not saved.
#[tokio::test]
async fn the_only_thing_that_a_crash_loses_is_a_commands_approval() {
    let report = rehearse(vec![command("true")], &[json!("Yes")]).await;
    let [fault] = report.faults() else {
        panic!("{report}");
    };
    assert_eq!(fault.path, "run_command/approve", "{report}");
    assert!(fault.message.contains("was not run again"), "{report}");
}
