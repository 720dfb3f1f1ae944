//! Sleeps, deadlines and signals, in orders that a server gives only by chance.

use std::time::Duration;

use pocketflow::__private::remote::remote;
use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use serde_json::json;

use super::random::Random;
use super::simulation::{Simulation, signal};
use crate::fault::Fault;
use crate::gate::Answer;
use crate::message::{Id, MAX_BYTES, Message};
use crate::record::{End, Record};
use crate::request::Request;
use crate::time::Time;

/// What the gates have had, with 0 for a missed deadline.
type Log = Vec<u32>;

struct Approve;

#[node(ask, deadline = "20s")]
impl Approve {
    fn prep(log: &Log) -> usize {
        log.len()
    }

    fn post(log: &mut Log, answer: Option<u32>) {
        log.push(answer.unwrap_or(0));
    }
}

struct Punctual;

#[node(signal = "parcel", deadline = "10s")]
impl Punctual {
    fn post(log: &mut Log, parcel: Option<u32>) {
        log.push(parcel.unwrap_or(0));
    }
}

struct Parcel;

#[node(signal = "parcel")]
impl Parcel {
    fn post(log: &mut Log, parcel: u32) {
        log.push(parcel);
    }
}

fn at(seconds: u64) -> Time {
    Time::default().plus(Duration::from_secs(seconds))
}

async fn started(flow: impl Node<Log> + 'static) -> Simulation {
    let mut simulation = Simulation::new(remote(flow), Record::new(Id(1), (&json!([])).into()));
    simulation.run().await;
    simulation
}

fn parcel(number: u32) -> Request {
    Request::Send(signal("parcel", number, None))
}

fn answer(question: &str, number: u32) -> Request {
    let (ticket, value) = (Id::random(), (&json!(number)).into());
    Request::Answer {
        question: question.to_owned(),
        answer: Answer { ticket, value },
    }
}

fn first_question(simulation: &Simulation) -> String {
    simulation.schedule.record.questions().unwrap().remove(0).id
}

#[tokio::test]
async fn an_answer_in_time_counts_however_late_its_step_is() {
    let mut simulation = started(Approve).await;
    simulation.schedule.set_time(at(19));
    simulation
        .update(answer(&first_question(&simulation), 7))
        .unwrap();
    simulation.schedule.set_time(at(99));
    simulation.schedule.end_gates();
    simulation.run().await;
    assert_eq!(simulation.state(), json!([7]));
}

#[tokio::test]
async fn a_late_answer_is_refused_before_the_timer_has_fired() {
    let mut simulation = started(Approve).await;
    simulation.schedule.set_time(at(20));
    let refused = simulation.update(answer(&first_question(&simulation), 7));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::NotAsked);
}

#[tokio::test]
async fn only_a_question_takes_an_answer() {
    let mut simulation = started(Parcel).await;
    let id = &simulation.schedule.record.gates().next().unwrap().question;
    let refused = simulation.update(answer(id, 7));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::NotAsked);
}

#[tokio::test]
async fn a_gate_that_ends_while_a_worker_finds_it_open_stays_ended() {
    let begin = |_: &mut Log| {};
    let mut simulation = started(flow! { begin >> [Punctual, Approve] }).await;
    simulation.update(parcel(1)).unwrap();
    simulation.hand_out();
    simulation.update(Request::Wake { ticket: Id(2) }).unwrap();
    simulation.finish(0).await;
    simulation.run().await;
    assert_eq!(simulation.state(), json!([1, 0]));
}

#[tokio::test]
async fn a_wake_of_a_failed_run_outlasts_a_report_with_the_old_time() {
    let begin = |_: &mut Log| {};
    let mut simulation = started(flow! { begin >> [Punctual, Approve] }).await;
    simulation.update(parcel(1)).unwrap();
    simulation.hand_out();
    let fault = Fault::new(ErrorKind::OutOfTime, "late");
    simulation.schedule.request(Request::Stop(fault));
    simulation.update(Request::Wake { ticket: Id(2) }).unwrap();
    simulation.finish(0).await;
    assert_eq!(simulation.schedule.record.wake_at(), None);
    simulation.schedule.request(Request::Resume);
    simulation.run().await;
    assert_eq!(simulation.state(), json!([1, 0]));
}

#[tokio::test]
async fn a_failed_run_judges_a_signal_by_when_it_was_sent() {
    for (sent, expected) in [(9, [1, 2]), (10, [0, 1])] {
        let mut simulation = started(flow! { Punctual >> Parcel }).await;
        let fault = Fault::new(ErrorKind::OutOfTime, "late");
        simulation.schedule.request(Request::Stop(fault));
        simulation.schedule.set_time(at(sent));
        simulation.update(parcel(1)).unwrap();
        simulation.update(parcel(2)).unwrap();

        simulation.continue_as_new();
        simulation.schedule.set_time(at(99));
        simulation.schedule.request(Request::Resume);
        simulation.run().await;
        assert_eq!(simulation.state(), json!(expected));
    }
}

#[tokio::test]
async fn a_call_that_is_sent_again_after_the_run_has_continued_as_new_counts_once() {
    let mut simulation = started(flow! { Approve >> Punctual }).await;
    let sent = signal("parcel", 1, None);
    let requests = || [Request::Send(sent.clone()), Request::Wake { ticket: Id(2) }];
    for request in requests() {
        simulation.update(request).unwrap();
    }
    simulation.continue_as_new();
    for request in requests() {
        let repeated = simulation.update(request).unwrap_err();
        assert_eq!(repeated.kind(), ErrorKind::AlreadyExists);
    }
}

#[tokio::test]
async fn a_run_of_format_1_can_wait_too() {
    let mut stored = json!(Record::new(Id(1), (&json!([])).into()));
    stored["format"] = json!(1);
    let record = Record::read(&Message::of(&stored)).unwrap();
    let mut simulation = Simulation::new(remote(flow! { Punctual >> Parcel }), record);
    simulation.run().await;
    simulation.schedule.set_time(at(10));
    simulation.update(parcel(4)).unwrap();
    simulation.run().await;
    assert_eq!(simulation.state(), json!([0, 4]));
}

#[tokio::test]
async fn a_full_queue_refuses_a_signal_until_one_is_taken() {
    let mut simulation = started(flow! { Approve >> Parcel }).await;
    for number in 0..1_000 {
        simulation.update(parcel(number)).unwrap();
    }
    assert_eq!(
        simulation.update(parcel(1)).unwrap_err().message,
        "a run on Temporal cannot have 1001 queued signals; the limit is 1000"
    );
    simulation.update(Request::Wake { ticket: Id(2) }).unwrap();
    for _ in 0..2 {
        simulation.hand_out();
        simulation.finish(0).await;
    }
    simulation.update(parcel(1)).unwrap();
}

#[tokio::test]
async fn a_run_with_all_the_keys_that_it_may_have_still_knows_repeats() {
    let mut simulation = started(flow! { Approve >> Parcel }).await;
    let keyed = |key: u32| signal("parcel", 1, Some(&key.to_string()));
    let record = &mut simulation.schedule.record;
    for key in 0..10_000 {
        record.mailbox.push(record.key, keyed(key), at(0));
        record.mailbox.take("parcel", "Parcel", None);
    }
    assert!(Message::of(record).len() < MAX_BYTES / 5);
    let mut kind_for = |key| {
        simulation
            .update(Request::Send(keyed(key)))
            .unwrap_err()
            .kind()
    };
    assert_eq!(kind_for(0), ErrorKind::AlreadyExists);
    assert_eq!(kind_for(10_000), ErrorKind::Store);
    simulation.update(parcel(1)).unwrap();
}

#[test]
fn a_signal_that_would_make_the_run_too_large_is_refused() {
    let state = json!("x".repeat(MAX_BYTES - 200));
    let mut simulation = Simulation::new(remote(Parcel), Record::new(Id(1), (&state).into()));
    let refused = simulation.update(Request::Send(signal("parcel", 1, Some(&"k".repeat(200)))));
    let message = refused.unwrap_err().message;
    assert!(
        message.starts_with("the signal \"parcel\" cannot be saved"),
        "{message}"
    );
    assert!(simulation.schedule.record.mailbox.is_unused());
}

#[tokio::test]
async fn items_take_every_signal_once_in_any_order_of_events() {
    struct Orders;

    #[node(batch, checkpoint, concurrency = 3)]
    impl Orders {
        fn prep(_: &Log) -> Vec<Log> {
            vec![Log::new(); 5]
        }

        fn flow() -> impl Node<Log> {
            flow! { Parcel >> [Punctual, Approve] }
        }

        fn post(log: &mut Log, done: Vec<Log>) {
            *log = done.concat();
        }
    }

    for seed in 0..50 {
        let mut random = Random(seed);
        let record = Record::new(Id(seed.into()), (&json!([])).into());
        let mut simulation = Simulation::new(remote(Orders), record);
        let (mut sent, mut seconds) = (Vec::new(), 0);
        for turn in 0.. {
            assert!(turn < 5_000, "seed {seed} does not end");
            if simulation.in_flight.is_empty() {
                simulation.continue_as_new();
            }
            seconds += random.below(2) as u64;
            simulation.schedule.set_time(at(seconds));
            match random.below(12) {
                0 => {
                    let number = 100 + sent.len() as u32;
                    sent.extend(simulation.update(parcel(number)).map(|()| number));
                }
                1 => drop(simulation.update(Request::Wake {
                    ticket: Id::random(),
                })),
                2 => simulation
                    .schedule
                    .request(Request::Stop(Fault::new(ErrorKind::OutOfTime, "late"))),
                3..=5 => simulation.schedule.request(Request::Resume),
                _ if simulation.in_flight.is_empty() => simulation.schedule.end_gates(),
                _ => {
                    simulation
                        .finish(random.below(simulation.in_flight.len()))
                        .await
                }
            }
            simulation.hand_out();
            let record = &simulation.schedule.record;
            assert_eq!(
                simulation.in_flight.is_empty(),
                record.is_at_rest(),
                "seed {seed}"
            );
            if matches!(record.end, Some(End::Done(_))) {
                break;
            }
        }
        let mut had: Log = serde_json::from_value(simulation.state()).unwrap();
        assert_eq!(had.len(), 15, "seed {seed}");
        had.retain(|number| *number > 0);
        had.sort_unstable();
        let mailbox = &mut simulation.schedule.record.mailbox;
        while let Some((left, _)) = mailbox.take("parcel", "Parcel", None) {
            had.push(left.value.text().parse().unwrap());
        }
        assert_eq!(had, sent, "seed {seed}");
    }
}
