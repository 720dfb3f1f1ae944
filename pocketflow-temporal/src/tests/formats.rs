//! Which format and which keys a run has.

use pocketflow::__private::remote::{KeyScheme, remote};
use pocketflow::prelude::*;
use serde_json::{Value, json};

use super::simulation::Simulation;
use crate::message::{Id, Json, Message};
use crate::record::Record;

/// Checks the format of each task of a run, and of the record after it. That number is all that an
/// older worker goes by.
async fn assert_keeps(record: Record, format: u32, key_scheme: KeyScheme) {
    let format_of = |message: Message| message.read::<Value>().unwrap()["format"].take();
    let (first, second) = (|_: &mut ()| {}, |_: &mut ()| {});
    let mut simulation = Simulation::new(remote(flow! { first >> second }), record);
    for _ in 0..2 {
        simulation.hand_out();
        let task = &simulation.in_flight[0].1;
        assert_eq!(format_of(Message::of(task)), format);
        let assignment = task.assignment(&[], "run", None).unwrap();
        assert_eq!(assignment.key_scheme, key_scheme);
        simulation.finish(0).await;
        assert_eq!(format_of(Message::of(&simulation.schedule.record)), format);
    }
}

#[tokio::test]
async fn a_new_run_has_format_3_and_its_keys() {
    assert_keeps(Record::new(Id(0), Json::default()), 3, KeyScheme::V3).await;
}

#[tokio::test]
async fn an_older_run_keeps_its_format_and_its_keys() {
    for (format, key_scheme) in [(1, KeyScheme::V1), (2, KeyScheme::V2)] {
        let mut stored = json!(Record::new(Id(0), Json::default()));
        stored["format"] = json!(format);
        let record = Record::read(&Message::of(&stored)).unwrap();
        assert_keeps(record, format, key_scheme).await;
    }
}
