//! A run of format 2, from the release at commit b5639d6, and one of format 3. Each went through a
//! development server, and was stopped in every kind of place. Every later release must replay its
//! histories, and finish it from each of those places, with the same keys for the work that had
//! begun, and without repeating saved work.
//!
//! The flow and the checks of its work are those of the stopped runs on SQLite and Postgres.

#[path = "../../../tests/tests/stores/stopped_runs/flow.rs"]
mod flow;
#[expect(dead_code, reason = "some of its checks are for the other stores")]
#[path = "../../../tests/tests/stores/stopped_runs/work.rs"]
mod work;

use pocketflow::__private::remote::remote;
use pocketflow::ErrorKind;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use self::flow::flow;
use self::work::{Services, StoppedRun};
use super::simulation::{Simulation, signal};
use crate::gate::Answer;
use crate::message::{Id, Message};
use crate::record::{End, PieceAddress, Record, read_versioned};
use crate::request::Request;
use crate::task::Task;
use crate::workflow::RunWorkflow;

/// Each run's executions, oldest first, with the worker's identity replaced. In one, the worker dies
/// and another takes up its items. Format 3 leaves out five, to keep its file small.
const HISTORIES: [(&str, usize); 2] = [
    (
        include_str!("../../tests/fixtures/stopped-run-histories.json"),
        18,
    ),
    (
        include_str!("../../tests/fixtures/format-3-histories.json"),
        13,
    ),
];

const STOPS: [&str; 2] = [
    include_str!("../../tests/fixtures/stopped-run-stops.json"),
    include_str!("../../tests/fixtures/format-3-stops.json"),
];

/// The server holds a record only for a run that is at rest, so a working run was cancelled.
#[derive(Deserialize)]
struct Stop {
    place: String,
    record: Box<RawValue>,
    /// The inputs of the activities that were in flight.
    tasks: Vec<Box<RawValue>>,
    run: StoppedRun,
}

#[tokio::test]
async fn its_histories_replay() {
    let options = WorkflowReplayerOptions::new()
        .register_workflow_with_factory(|| RunWorkflow::new(remote(flow(&Services::default()))));
    let replayer = WorkflowReplayer::new(options.unwrap().build()).unwrap();
    for (json, count) in HISTORIES {
        let histories: Vec<&RawValue> = serde_json::from_str(json).unwrap();
        assert_eq!(histories.len(), count);
        for history in histories {
            let history = WorkflowHistory::from_json(history.get().as_bytes()).unwrap();
            replayer.replay_workflow(history).await.unwrap();
        }
    }
}

#[tokio::test]
async fn it_finishes_from_each_stop_when_it_is_resumed() {
    for stop in stops() {
        let services = Services::default();
        finish(resumed(&stop, &services), &stop, &services).await;
    }
}

/// This is what a worker meets when it replaces one of the release in the middle of a step.
#[tokio::test]
async fn it_finishes_from_the_tasks_that_were_in_flight() {
    for stop in stops().iter().filter(|stop| !stop.tasks.is_empty()) {
        let services = Services::default();
        let mut simulation = resumed(stop, &services);
        simulation.hand_out();
        for task in &stop.tasks {
            let task: Task = read_versioned(&Message::of(task)).unwrap();
            let piece = task.route.last().map(|(address, _)| address);
            let key = piece.map_or(simulation.schedule.record.key, PieceAddress::key);
            let same = (simulation.in_flight.iter_mut()).find(|handed_out| handed_out.0 == key);
            same.expect("the same task is handed out again").1 = task;
        }
        finish(simulation, stop, &services).await;
    }
}

fn stops() -> Vec<Stop> {
    let read = |json| {
        let stops: Vec<Stop> = serde_json::from_str(json).unwrap();
        assert_eq!(stops.len(), 18);
        stops
    };
    STOPS.into_iter().flat_map(read).collect()
}

/// The simulation's clock stands at 1970, so no deadline passes.
fn resumed(stop: &Stop, services: &Services) -> Simulation {
    let record = Record::read(&Message::of(&stop.record)).unwrap();
    // A test that fails shows this.
    println!("format {}, {}", json!(record.format), stop.place);
    let mut simulation = Simulation::new(remote(flow(services)), record);
    simulation.update(Request::Resume).unwrap();
    simulation
}

async fn finish(mut simulation: Simulation, stop: &Stop, services: &Services) {
    for (key, place) in stop.run.signals() {
        let sent = simulation.update(Request::Send(signal("scanned", place, Some(key))));
        let refusal = (place != key).then_some(ErrorKind::AlreadyExists);
        assert_eq!(sent.err().map(|fault| fault.kind()), refusal);
    }
    loop {
        simulation.run().await;
        let (record, ticket) = (&simulation.schedule.record, Id::random());
        if let Some(end) = &record.end {
            assert_eq!(*end, End::Done("default".into()));
            break;
        }
        let request = match record.questions().unwrap().first() {
            Some(question) => {
                let value = (&json!(services.answer(&stop.run.id, question))).into();
                Request::Answer {
                    question: question.id.clone(),
                    answer: Answer { ticket, value },
                }
            }
            None => Request::Wake { ticket },
        };
        simulation.update(request).unwrap();
    }
    assert_eq!(simulation.state(), json!({ "log": stop.run.final_log() }));
    services.assert_did_the_rest(&stop.run);
}
