//! What the two flags do when a run, an input or a file is not as it should be.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pocketflow::{Error, ErrorKind};
use pocketflow_examples::llm::{self, Llm};
use pocketflow_examples::patterns::reflection::{Work, reflection};
use pocketflow_examples::runner::Runner;
use tempfile::TempDir;

use super::{parse, runner};
use crate::patterns::scripted::Scripted;

/// Gives the draft so far and the error.
async fn fail(runner: &Runner, llm: Llm, task: &str) -> (String, Error) {
    let mut work = Work::new(task);
    let result = runner.run(&reflection(llm, 0), &mut work).await;
    (work.draft, result.unwrap_err())
}

/// Records a run whose model writes a draft, and then refuses.
async fn record_refusal(dir: &TempDir) -> PathBuf {
    let model = Scripted::with(|number, _| match number {
        0 => Ok("One.".into()),
        _ => Err(llm::Error::Refused("not today".into())),
    });
    let file = dir.path().join("run.jsonl");
    let runner = runner("--record", &file);
    let (_, error) = fail(&runner, model.llm(), "Count").await;
    assert_eq!(runner.end(Err(error.into())), ExitCode::FAILURE);
    file
}

#[tokio::test]
async fn a_run_that_fails_is_saved_and_fails_again() {
    let dir = TempDir::new().unwrap();
    let runner = runner("--replay", &record_refusal(&dir).await);
    let (draft, error) = fail(&runner, runner.llm().unwrap(), "Count").await;
    assert_eq!(draft, "One.");
    assert!(error.to_string().contains("not today"), "{error}");
}

#[tokio::test]
async fn a_changed_prompt_or_setting_is_noticed() {
    let dir = TempDir::new().unwrap();
    let runner = runner("--replay", &record_refusal(&dir).await);
    for (task, max_tokens, place) in [
        ("Spell", 256, "input.messages[0].text"),
        ("Count", 8, "input.settings.max_tokens"),
    ] {
        let mut llm = runner.llm().unwrap();
        llm.settings.max_tokens = max_tokens;
        let (_, error) = fail(&runner, llm, task).await;
        assert_eq!(error.kind(), ErrorKind::NotRecorded);
        assert!(error.to_string().contains(place), "{error}");
    }
}

#[test]
fn a_program_that_runs_nothing_keeps_the_earlier_file() {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("run.jsonl");
    fs::write(&file, "earlier").unwrap();
    assert_eq!(runner("--record", &file).end(Ok(())), ExitCode::SUCCESS);
    assert_eq!(fs::read_to_string(file).unwrap(), "earlier");
}

#[tokio::test]
async fn a_recording_that_cannot_be_saved_fails_the_program() {
    let dir = TempDir::new().unwrap();
    let runner = runner("--record", &dir.path().join("run.jsonl"));
    let flow = reflection(Scripted::new(&["One.", "Fine.", "approve"]).llm(), 0);
    runner.run(&flow, &mut Work::new("Count")).await.unwrap();
    dir.close().unwrap();
    assert_eq!(runner.end(Ok(())), ExitCode::FAILURE);
}

#[tokio::test]
async fn a_wrong_file_is_refused_before_the_run() {
    let dir = TempDir::new().unwrap();
    let (good, notes) = (record_refusal(&dir).await, dir.path().join("notes.txt"));
    fs::write(&notes, "Buy milk").unwrap();
    let (record, replay) = (Path::new("--record"), Path::new("--replay"));
    let lost = dir.path().join("gone/run.jsonl");
    let cases: [(&[&Path], _); 5] = [
        (&[record, &lost], "its folder does not exist"),
        (&[record, dir.path()], "it is not a plain file"),
        (&[replay, &lost], "could not load the recording"),
        (&[replay, &notes], "line 1"),
        (&[replay, &good, record, &good], "cannot be used with"),
    ];
    for (args, cause) in cases {
        let args = Vec::from_iter(args.iter().map(|arg| arg.as_os_str()));
        let error = parse(&args).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
