use std::fs;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use pocketflow_examples::llm;

use super::project::*;
use crate::coder::program;

async fn crash(project: &Project, model: &Scripted, cue: &'static str) {
    let user = User::crashing_on(cue);
    let run = project.run(&["--yes", "Task"], model, &user);
    assert!(AssertUnwindSafe(run).catch_unwind().await.is_err());
}

#[tokio::test]
async fn an_interrupted_command_is_stopped_and_not_run_again() {
    let project = Project::new(&[("pid", "")]);
    let model = model(&[command("echo ran >>log; sleep 100 & echo $! >pid; wait")]);
    let interrupt = async {
        until(|| project.read("pid").ends_with('\n')).await;
    };
    let (args, llm) = (project.args(&["--yes", "Task"]), model.llm());
    let error = program::run(&args, &llm, User::typing(&[]), interrupt)
        .await
        .unwrap_err();
    has(error.to_string(), "--resume");
    child_ends(&project).await;

    let user = User::typing(&[]);
    project
        .run(&["--yes", "--resume"], &model, &user)
        .await
        .unwrap();
    assert_eq!(project.read("log"), "ran\n");
    has(user.screen(), "was not run again");
    has(last_result(&model), "was not run again");
}

#[tokio::test]
async fn a_command_that_ended_just_before_a_crash_is_not_run_again() {
    let (project, model) = (Project::new(&[]), model(&[command("echo ran >>log")]));
    crash(&project, &model, "exit status").await;
    let user = User::typing(&[]);
    project
        .run(&["--yes", "--resume"], &model, &user)
        .await
        .unwrap();
    assert_eq!(project.read("log"), "ran\n");
    has(user.screen(), "was not run again");
}

#[tokio::test]
async fn a_patch_written_just_before_a_crash_is_not_applied_twice() {
    // The old text is still there afterwards, so a repeat would find it.
    let (project, model) = (
        Project::new(&[("a", "one")]),
        model(&[patch("a", "one", "one more")]),
    );
    crash(&project, &model, "wrote").await;
    assert_eq!(project.read("a"), "one more");
    let user = User::typing(&[]);
    project.run(&["--resume"], &model, &user).await.unwrap();
    assert_eq!(project.read("a"), "one more");
    has(user.screen(), "already has this patch");
    assert_eq!(last_result(&model), "patched \"a\"");
}

#[tokio::test]
async fn a_file_that_changed_while_the_run_was_stopped_is_refused() {
    let (project, model) = (
        Project::new(&[("a", "old")]),
        model(&[patch("a", "old", "new")]),
    );
    project
        .run(&["Task"], &model, &User::typing(&[]))
        .await
        .unwrap_err();
    fs::write(project.path("a"), "old, and mine").unwrap();
    project
        .run(&["--resume", "--yes"], &model, &User::typing(&[]))
        .await
        .unwrap();
    has(last_result(&model), "changed after the diff");
    assert_eq!(project.read("a"), "old, and mine");
}

#[tokio::test]
async fn a_failed_model_call_loses_no_turns_and_does_not_keep_yes() {
    let (project, user) = (Project::new(&[]), User::typing(&[]));
    let failing = Scripted::with(|number, _| match number {
        0 => Ok("run_command".into()),
        1 => Ok(command("echo ran | tee -a log").1),
        _ => Err(llm::Error::Refused("no".into())),
    });
    has(
        project
            .run(&["--yes", "Task"], &failing, &user)
            .await
            .unwrap_err(),
        "--resume",
    );
    let model = model(&[command("echo again >>log")]);
    has(
        project.run(&["--resume"], &model, &user).await.unwrap_err(),
        "not approved",
    );
    has(last_prompt(&model), "exit status: 0\nran");
    assert_eq!(project.read("log"), "ran\n");
}

#[tokio::test]
async fn an_unfinished_task_is_dropped_only_on_request() {
    let (project, user) = (Project::new(&[]), User::typing(&[]));
    let silent = Scripted::new(&[]);
    has(
        project
            .run(&["--resume"], &silent, &user)
            .await
            .unwrap_err(),
        "no task to resume",
    );
    project
        .run(&["First"], &model(&[command("true")]), &user)
        .await
        .unwrap_err();
    has(
        project.run(&["Second"], &silent, &user).await.unwrap_err(),
        "unfinished task",
    );
    project
        .run(&["--discard", "Second"], &model(&[]), &user)
        .await
        .unwrap();
    assert_eq!(
        project.run(&["--resume"], &silent, &user).await.unwrap(),
        "Finished."
    );
}
