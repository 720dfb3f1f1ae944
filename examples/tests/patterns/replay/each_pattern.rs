//! Each pattern does and says the same in a replay, with no model. Some check that in their own tests.

use std::fmt::Debug;
use std::process::ExitCode;
use std::sync::mpsc;

use pocketflow::{EventKind, prelude::*};
use pocketflow_examples::llm::{Format, Llm};
use pocketflow_examples::patterns::chat::chat;
use pocketflow_examples::patterns::multi_agent::{Team, multi_agent};
use pocketflow_examples::patterns::plan_execute::{Project, plan_execute, plan_execute_with_tools};
use pocketflow_examples::patterns::react::{Inquiry, react};
use pocketflow_examples::patterns::react_reflection::react_reflection;
use pocketflow_examples::patterns::reflection::Work;
use pocketflow_examples::patterns::tool_use::{Job, Limits, tool_use};
use tempfile::TempDir;

use super::runner;
use crate::patterns::agents::costs;
use crate::patterns::chat::conversation;
use crate::patterns::scripted::Scripted;

/// Records a run and replays it. Both must emit the same, and give the same `result`.
pub async fn replayed<S: Send, A: Debug, N: Node<S, A>, R: Debug + PartialEq>(
    model: Scripted,
    flow: impl Fn(Llm) -> N,
    state: impl Fn() -> S,
    result: impl Fn(S) -> R,
) -> R {
    let dir = TempDir::new().unwrap();
    let mut runs = Vec::new();
    for flag in ["--record", "--replay"] {
        let runner = runner(flag, &dir.path().join("run.jsonl"));
        let flow = flow(match runner.is_replay() {
            true => runner.llm().unwrap(),
            false => model.llm(),
        });
        let (mut state, (sender, emitted)) = (state(), mpsc::channel());
        let run = runner.run(&flow, &mut state).observe(move |event| {
            if let EventKind::Output { value, .. } = event.kind() {
                sender.send(value.to_string()).unwrap();
            }
        });
        let action = format!("{:?}", run.await.unwrap());
        assert_eq!(runner.end(Ok(())), ExitCode::SUCCESS);
        runs.push((result(state), action, Vec::from_iter(emitted.try_iter())));
    }
    assert_eq!(runs[0], runs[1]);
    runs.remove(1).0
}

#[tokio::test]
async fn react_replays_a_failed_tool_and_a_reply_that_was_cut_off() {
    let (_dir, folder) = costs();
    let endless = "Hm. ".repeat(300);
    let read = [&endless, "read_file", r#"{"path":"gone.txt"}"#];
    let model = Scripted::new(&[read, ["I give up.", "answer", "No idea."]].concat());
    let flow = |llm| react(llm, folder.clone(), 2);
    let steps = replayed(
        model,
        flow,
        || Inquiry::new("Total?"),
        |inquiry| inquiry.steps,
    )
    .await;
    assert!(steps[0].observation.contains("gone.txt"), "{steps:?}");
}

#[tokio::test]
async fn react_reflection_replays_its_sub_flow() {
    let (_dir, folder) = costs();
    let model = Scripted::new(&["I know.", "answer", "240.", "Fine.", "approve"]);
    let flow = |llm| react_reflection(llm, folder.clone(), 1, 0);
    let draft = replayed(model, flow, || Work::new("Total?"), |work| work.draft).await;
    assert_eq!(draft, "240.");
}

const CALCULATOR: &str = r#"{"tool":"calculator"}"#;
const SUM: &str = r#"{"expression":"90+150"}"#;

#[tokio::test]
async fn tool_use_replays_a_correction_and_a_failed_tool() {
    let broken = r#"{"expression":"90+"}"#;
    let model = Scripted::new(&[CALCULATOR, "{}", broken, CALCULATOR, SUM, "yes"]);
    let flow = |llm| tool_use(llm, costs().1, Limits::default());
    let result = |job: Job| (job.result.unwrap(), job.failures);
    let (result, failures) = replayed(model, flow, || Job::new("Add"), result).await;
    assert_eq!((result.as_str(), failures.len()), ("240", 1));
}

#[tokio::test]
async fn plan_execute_replays_with_and_without_tools() {
    let (plan, project) = (r#"{"steps":["Add"]}"#, || Project::new("Total"));
    let model = Scripted::new(&[plan, "241", "It is 241."]);
    let flow = |llm| plan_execute(llm, 1);
    let results = replayed(model, flow, project, |done| done.results).await;
    assert_eq!(results, ["241"]);

    let model = Scripted::new(&[plan, CALCULATOR, SUM, "yes", "It is 240."]);
    let flow = |llm| plan_execute_with_tools(llm, 1, costs().1, Limits::default());
    let results = replayed(model, flow, project, |done| done.results).await;
    assert_eq!(results, ["240"]);
}

#[tokio::test]
async fn chat_shows_each_replayed_reply_once() {
    let conversation = || conversation(&["Hello", "Bye"]);
    let model = Scripted::new(&["Hi.", "Farewell."]);
    let exchanges = replayed(model, chat, conversation, |talk| talk.exchanges).await;
    assert_eq!(exchanges[1], ("Bye".into(), "Farewell.".into()));
}

#[tokio::test]
async fn multi_agent_replays_both_agents() {
    let model = Scripted::with(|number, request| match request.format {
        Format::Label(_) => Ok("no".into()),
        _ => Ok(format!("Reply {number}.")),
    });
    let work = |team: Team| {
        let tasks = team.tasks().into_iter();
        Vec::from_iter(tasks.map(|task| (task.answer, task.feedback)))
    };
    let team = || Team::new(["A?", "B?"]);
    let work = replayed(model, |llm| multi_agent(llm, 1), team, work).await;
    assert_eq!((work[0].1.len(), work[1].1.len()), (1, 1));
}
