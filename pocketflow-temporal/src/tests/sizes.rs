//! What one workflow task sends to the server stays within the server's limit.

use pocketflow::__private::remote::remote;
use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use prost::Message as _;
use serde_json::json;
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::query::v1::WorkflowQueryResult;
use temporalio_common::protos::temporal::api::update::v1::{Acceptance, Input, Rejection};
use temporalio_common::protos::temporal::api::workflowservice::v1::RespondWorkflowTaskCompletedRequest as Completion;
use temporalio_common::protos::temporal::api::{protocol, update};
use temporalio_common::protos::utilities::pack_any;

use super::simulation::Simulation;
use crate::completion::fit;
use crate::gate::Answer;
use crate::message::{Id, MAX_BYTES, Message};
use crate::record::Record;
use crate::request::Request;

const SERVER_LIMIT: usize = 4 << 20;

fn payloads(bytes: usize) -> Option<Payloads> {
    let payloads = vec![Payload {
        data: vec![b'x'; bytes],
        ..Default::default()
    }];
    Some(Payloads { payloads })
}

/// A completion that accepts one update and rejects nine. `bytes` is the size of their copies.
fn with_updates(bytes: Option<usize>) -> Completion {
    let request = bytes.map(|bytes| update::v1::Request {
        input: Some(Input {
            args: payloads(bytes),
            ..Default::default()
        }),
        ..Default::default()
    });
    let acceptance = Acceptance {
        accepted_request_message_id: "first".into(),
        accepted_request_sequencing_event_id: 7,
        accepted_request: request.clone(),
    };
    let rejection = Rejection {
        rejected_request_message_id: "later".into(),
        rejected_request_sequencing_event_id: 7,
        rejected_request: request,
        failure: Some(Failure {
            message: "too late".into(),
            ..Default::default()
        }),
    };
    let url = |name| format!("type.googleapis.com/temporal.api.update.v1.{name}");
    let mut bodies = vec![pack_any(url("Rejection"), &rejection).unwrap(); 9];
    bodies.push(pack_any(url("Acceptance"), &acceptance).unwrap());
    let message = |body| protocol::v1::Message {
        body: Some(body),
        ..Default::default()
    };
    Completion {
        messages: bodies.into_iter().map(message).collect(),
        ..Default::default()
    }
}

#[test]
fn only_a_completion_that_is_too_large_loses_its_copies_of_updates() {
    for (bytes, left) in [(400_000, Some(400_000)), (420_000, None), (MAX_BYTES, None)] {
        let mut completion = with_updates(Some(bytes));
        fit(&mut completion);
        assert!(completion == with_updates(left), "{bytes}");
        assert!(completion.encoded_len() < SERVER_LIMIT);
    }
}

#[test]
fn a_completion_keeps_the_replies_to_queries_that_fit() {
    let mut completion = with_updates(Some(MAX_BYTES));
    for (id, bytes) in [
        ("a", 10),
        ("b", 1_500_000),
        ("c", 1_600_000),
        ("d", 1_700_000),
    ] {
        let reply = WorkflowQueryResult {
            answer: payloads(bytes),
            ..Default::default()
        };
        completion.query_results.insert(id.into(), reply);
    }
    fit(&mut completion);
    let mut kept = Vec::from_iter(completion.query_results.keys());
    kept.sort();
    assert_eq!(kept, ["a", "b", "c"]);
    assert!(completion.encoded_len() < SERVER_LIMIT);
}

struct Sign;

#[node(ask)]
impl Sign {
    fn prep(_: &String) -> &'static str {
        "sign"
    }

    fn post(text: &mut String, signature: String) {
        *text = signature.len().to_string();
    }
}

/// Asks for this many signatures at once.
struct Each(usize);

#[node(batch, checkpoint, concurrency = 500)]
impl Each {
    fn prep(&self, _: &String) -> Vec<String> {
        vec![String::new(); self.0]
    }

    fn flow() -> impl Node<String> {
        Sign
    }

    fn post(text: &mut String, lengths: Vec<String>) {
        *text = lengths.join(" ");
    }
}

async fn asking(items: usize) -> (Simulation, Vec<String>) {
    let record = Record::new(Id(1), (&json!("")).into());
    let mut simulation = Simulation::new(remote(Each(items)), record);
    simulation.run().await;
    let mut questions = simulation.schedule.record.questions().unwrap();
    questions.sort_by_key(|question| question.path.to_string());
    (
        simulation,
        questions.into_iter().map(|asked| asked.id).collect(),
    )
}

fn answer(question: &str, bytes: usize) -> Request {
    let (ticket, value) = (Id::random(), (&json!("x".repeat(bytes))).into());
    Request::Answer {
        question: question.to_owned(),
        answer: Answer { ticket, value },
    }
}

#[tokio::test]
async fn an_answer_that_has_no_room_beside_another_is_refused_and_can_be_sent_again() {
    let (mut simulation, questions) = asking(2).await;
    simulation.update(answer(&questions[0], 1_500_000)).unwrap();
    let fault = simulation
        .update(answer(&questions[1], 1_400_000))
        .unwrap_err();
    assert_eq!(
        (fault.kind(), &*fault.path),
        (ErrorKind::Store, "Each[1]/Sign")
    );
    simulation.run().await;
    simulation.update(answer(&questions[1], 1_400_000)).unwrap();
    simulation.run().await;
    assert_eq!(simulation.state(), "1500000 1400000");
}

#[tokio::test]
async fn tasks_that_are_too_large_together_start_in_turns_unless_an_old_history_is_replayed() {
    const ITEMS: usize = 100;
    for (may_hold_back, turns) in [(true, 2), (false, 1)] {
        let (mut simulation, questions) = asking(ITEMS).await;
        for question in &questions {
            simulation.update(answer(question, 19_300)).unwrap();
        }
        let mut started = 0;
        for turn in 1..=turns {
            let handout = (simulation.schedule).hand_out(|_, _| String::new(), || may_hold_back);
            assert_eq!(handout.has_more, turn < turns);
            let bytes = Message::of(&handout.tasks).len();
            assert!(bytes <= MAX_BYTES || !may_hold_back, "{bytes}");
            started += handout.tasks.len();
            simulation.in_flight.extend(handout.tasks);
        }
        assert_eq!(started, ITEMS);
        simulation.run().await;
        assert_eq!(simulation.state(), ["19300"; ITEMS].join(" "));
    }
}
