//! What format 1 left on a server. Neither the fixtures nor their flow may ever change.

use pocketflow::__private::remote::remote;
use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use serde_json::json;
use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use super::simulation::Simulation;
use crate::gate::Answer;
use crate::message::{Id, Message};
use crate::record::{End, Record};
use crate::request::Request;
use crate::workflow::RunWorkflow;

/// The run's first execution, up to its pause, and its second, which takes one answer.
const HISTORIES: [&str; 2] = [
    include_str!("../../tests/fixtures/format-1-start.json"),
    include_str!("../../tests/fixtures/format-1-answer.json"),
];

/// The record that the second execution ended with.
const RECORD: &str = include_str!("../../tests/fixtures/format-1-record.json");

struct Halve;

#[node(batch, checkpoint, keep_going)]
impl Halve {
    fn prep(_: &Vec<String>) -> Vec<u32> {
        vec![4, 3]
    }

    fn exec(number: &u32) -> Result<u32, &'static str> {
        if number.is_multiple_of(2) {
            Ok(number / 2)
        } else {
            Err("odd")
        }
    }

    fn post(lines: &mut Vec<String>, halves: Vec<Result<u32, Error>>) {
        lines.push(format!("{halves:?}"));
    }
}

struct Name;

#[node(ask)]
impl Name {
    fn prep(text: &String) -> &str {
        text
    }

    fn post(text: &mut String, name: String) {
        text.push_str(&name);
    }
}

struct Greet;

#[node(batch, checkpoint, concurrency = 2)]
impl Greet {
    fn prep(_: &Vec<String>) -> Vec<String> {
        vec!["hello".to_owned(); 2]
    }

    fn flow() -> impl Node<String> {
        let space = |text: &mut String| text.push(' ');
        flow! { space >> Name }
    }

    fn post(lines: &mut Vec<String>, greetings: Vec<String>) {
        lines.extend(greetings);
    }
}

fn flow() -> impl Node<Vec<String>> {
    let begin = |lines: &mut Vec<String>| lines.push("begun".to_owned());
    flow! { begin >> [Halve, Greet] }
}

#[tokio::test]
async fn its_histories_replay() {
    let options = WorkflowReplayerOptions::new()
        .register_workflow_with_factory(|| RunWorkflow::new(remote(flow())));
    let replayer = WorkflowReplayer::new(options.unwrap().build()).unwrap();
    for history in HISTORIES {
        replayer
            .replay_workflow(WorkflowHistory::from_json(history.as_bytes()).unwrap())
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn its_paused_run_finishes_with_no_work_repeated() {
    let record = Record::read(&Message::of(
        &serde_json::from_str::<serde_json::Value>(RECORD).unwrap(),
    ))
    .unwrap();
    let question = record.questions().unwrap().remove(0);
    assert_eq!(
        (question.path.as_str(), &question.value),
        ("Greet[1]/Name", &json!("hello "))
    );

    let mut simulation = Simulation::new(remote(flow()), record);
    let answer = Answer {
        ticket: Id(0),
        value: (&json!("moon")).into(),
    };
    simulation.schedule.request(Request::Answer {
        question: question.id,
        answer,
    });
    for label in ["Greet[1]/Name", "[Halve, Greet]"] {
        simulation.hand_out();
        assert!(
            simulation
                .in_flight
                .iter()
                .map(|(_, task)| &task.label)
                .eq([label])
        );
        simulation.finish(0).await;
    }
    let record = &simulation.schedule.record;
    assert!(matches!(record.end, Some(End::Done(_))));
    assert_eq!(
        record.own_frame().snapshot.state.value().unwrap(),
        json!([
            "begun",
            "[Ok(2), Err(Failed: `Halve[1]` failed in exec: odd)]",
            "hello world",
            "hello moon"
        ])
    );
}

#[test]
fn a_later_format_is_refused_by_its_number() {
    let error = Record::read(&Message::of(&json!({ "format": 4 })))
        .err()
        .unwrap();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    assert_eq!(
        error.to_string(),
        "the stored run has format 4, and this build reads formats 1 to 3"
    );
}
