//! What format 2 left on a server. Neither the fixtures nor their flow may ever change.

use std::time::Duration;

use pocketflow::__private::remote::remote;
use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use serde_json::json;
use serde_json::value::RawValue;
use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use super::simulation::{Simulation, signal};
use crate::message::Message;
use crate::record::{End, Record};
use crate::request::Request;
use crate::workflow::RunWorkflow;

/// The run's executions, oldest first. In them a timer fires and another is cancelled, a signal is
/// refused and the run resumed, and it has a `wake`, an answer, and signals early and in time.
const HISTORIES: &str = include_str!("../../tests/fixtures/format-2-histories.json");

/// The record that the last execution ended with. It has an answered question, an expired sleep, a
/// queued signal, `once` keys, and an item that waits for a signal under a deadline.
const RECORD: &str = include_str!("../../tests/fixtures/format-2-record.json");

struct Blink;

#[node(sleep = "3s")]
impl Blink {}

struct Nap;

#[node(sleep = "1d")]
impl Nap {}

struct Approve;

#[node(ask, deadline = "2d")]
impl Approve {
    fn prep(_: &Vec<String>) -> &'static str {
        "ship?"
    }

    fn post(lines: &mut Vec<String>, answer: Option<bool>) {
        lines.push(format!("approved {answer:?}"));
    }
}

struct Delivered;

#[node(signal = "delivered", deadline = "7d")]
impl Delivered {
    fn post(parcel: &mut String, place: Option<String>) -> Result<(), &'static str> {
        match place.as_deref().unwrap_or("lost") {
            "" => return Err("no place"),
            place => *parcel = format!("{parcel} {place}"),
        }
        Ok(())
    }
}

struct Ship;

#[node(batch, checkpoint, concurrency = 2)]
impl Ship {
    fn prep(_: &Vec<String>) -> Vec<String> {
        vec!["book".to_owned(), "lamp".to_owned()]
    }

    fn flow() -> impl Node<String> {
        Delivered
    }

    fn post(lines: &mut Vec<String>, parcels: Vec<String>) {
        lines.extend(parcels);
    }
}

struct Paid;

#[node(signal = "paid")]
impl Paid {
    fn post(lines: &mut Vec<String>, amount: u32) {
        lines.push(format!("paid {amount}"));
    }
}

fn flow() -> impl Node<Vec<String>> {
    flow! { Blink >> [Nap, Approve, Ship] >> Paid }
}

fn paused_run() -> Simulation {
    let stored: &RawValue = serde_json::from_str(RECORD).unwrap();
    Simulation::new(remote(flow()), Record::read(&Message::of(&stored)).unwrap())
}

async fn assert_finishes(mut simulation: Simulation, lamp: &str) {
    simulation.run().await;
    assert!(matches!(simulation.schedule.record.end, Some(End::Done(_))));
    let lines = json!(["approved Some(true)", "book porch", lamp, "paid 40"]);
    assert_eq!(simulation.state(), lines);
}

#[tokio::test]
async fn its_histories_replay() {
    let options = WorkflowReplayerOptions::new()
        .register_workflow_with_factory(|| RunWorkflow::new(remote(flow())));
    let replayer = WorkflowReplayer::new(options.unwrap().build()).unwrap();
    let histories: Vec<&RawValue> = serde_json::from_str(HISTORIES).unwrap();
    assert_eq!(histories.len(), 8);
    for history in histories {
        let history = WorkflowHistory::from_json(history.get().as_bytes()).unwrap();
        replayer.replay_workflow(history).await.unwrap();
    }
}

#[tokio::test]
async fn its_paused_run_knows_its_keys_and_finishes_on_a_signal() {
    let mut simulation = paused_run();
    let repeated = simulation.update(Request::Send(signal("delivered", "shed", Some("event-1"))));
    assert_eq!(repeated.unwrap_err().kind(), ErrorKind::AlreadyExists);
    let fresh = signal("delivered", "shed", Some("event-3"));
    simulation.update(Request::Send(fresh)).unwrap();
    assert_finishes(simulation, "lamp shed").await;
}

#[tokio::test]
async fn its_paused_run_finishes_at_its_deadline() {
    let mut simulation = paused_run();
    let due = simulation.schedule.record.wake_at().unwrap();
    assert_eq!(
        due.since(Default::default()),
        Duration::from_nanos(1_798_883_844_231_046_448)
    );
    simulation.schedule.set_time(due);
    simulation.schedule.end_gates();
    assert_finishes(simulation, "lamp lost").await;
}
