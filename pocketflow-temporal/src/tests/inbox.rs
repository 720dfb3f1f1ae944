//! Every accepted signal or answer is used by a saved step, or stays in the inbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use pocketflow::__private::remote::remote;
use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use serde_json::json;

use super::simulation::{Simulation, signal};
use crate::fault::Fault;
use crate::mailbox::Signal;
use crate::message::Id;
use crate::request::Request;
use crate::time::Time;

type Log = Vec<u32>;

struct Paid;

#[node(signal = "paid")]
impl Paid {
    fn post(log: &mut Log, amount: u32) -> Result<(), &'static str> {
        if amount == 13 {
            return Err("unlucky");
        }
        log.push(amount);
        Ok(())
    }
}

struct Noted;

#[node(signal = "paid")]
impl Noted {
    fn post(log: &mut Log, note: String) {
        log.push(note.len() as u32);
    }
}

struct Settled;

#[node(signal = "settled")]
impl Settled {
    fn post(log: &mut Log, amount: u32) {
        log.push(amount);
    }
}

/// Its question is what the counter holds.
#[derive(Clone, Default)]
struct Approve(Arc<AtomicU32>);

#[node(ask)]
impl Approve {
    fn prep(&self, _: &Log) -> u32 {
        self.0.load(Relaxed)
    }

    fn post(log: &mut Log, answer: u32) -> Result<(), &'static str> {
        log.push(answer);
        (answer != 13).then_some(()).ok_or("unlucky")
    }
}

/// Its first `post` fails.
#[derive(Default)]
struct Check(AtomicU32);

#[node]
impl Check {
    fn post(&self, _: &mut Log) -> Result<(), &'static str> {
        (self.0.fetch_add(1, Relaxed) > 0)
            .then_some(())
            .ok_or("down")
    }
}

fn begin(_: &mut Log) {}

fn paid(value: impl Into<serde_json::Value>) -> Request {
    Request::Send(signal("paid", value, None))
}

/// The name, value and refusal of each message.
fn inbox(simulation: &Simulation) -> serde_json::Value {
    let entries = simulation.schedule.record.inbox().into_iter();
    entries
        .map(|entry| json!([entry.name, entry.value, entry.refusal]))
        .collect()
}

#[tokio::test]
async fn a_signal_goes_back_to_its_place_when_an_err_edge_ends_its_step() {
    let check = Check::default();
    let flow = flow! { begin >> [check, Paid]; [check, Paid] - Err >> begin };
    let mut simulation = Simulation::of(flow, json!([]));
    for amount in [1, 2] {
        simulation.update(paid(amount)).unwrap();
    }
    simulation.run().await;
    assert_eq!(simulation.finished(), json!([1]));
    assert_eq!(inbox(&simulation), json!([["paid", 2, null]]));
}

#[tokio::test]
async fn a_signal_that_post_has_put_in_the_saved_state_is_not_given_again() {
    let check = Check::default();
    let flow = flow! { begin >> [Paid, check]; [Paid, check] - Err >> begin };
    let mut simulation = Simulation::of(flow, json!([]));
    for amount in [1, 2] {
        simulation.update(paid(amount)).unwrap();
    }
    simulation.run().await;
    assert_eq!(simulation.finished(), json!([1, 2]));
    assert_eq!(inbox(&simulation), json!([]));
}

#[tokio::test]
async fn an_item_gives_its_signal_back_when_another_item_fails() {
    struct Each;

    #[node(batch, concurrency = 2)]
    impl Each {
        fn prep(_: &Log) -> Vec<Log> {
            vec![vec![], vec![0]]
        }

        fn flow() -> impl Node<Log> {
            let check = |log: &mut Log| log.is_empty().then_some(()).ok_or("down");
            flow! { check >> Paid }
        }
    }

    let mut simulation = Simulation::of(flow! { Each - Err >> Paid }, json!([]));
    simulation.update(paid(1)).unwrap();
    for label in ["Each", "Each[0]/check", "Each[0]/Paid", "Each[1]/check"] {
        simulation.hand_out();
        let place = simulation
            .in_flight
            .iter()
            .position(|(_, task)| task.label == label);
        simulation.finish(place.expect(label)).await;
        assert_eq!(inbox(&simulation), json!([["paid", 1, null]]));
    }
    simulation.run().await;
    assert_eq!(simulation.finished(), json!([1]));
}

#[tokio::test]
async fn an_answer_whose_step_ends_without_it_is_set_aside() {
    let (check, approve) = (Check::default(), Approve::default());
    let flow = flow! { begin >> [check, approve]; [check, approve] - Err >> return };
    let mut simulation = Simulation::of(flow, json!([]));
    simulation.run().await;
    simulation.answer(7).await;
    assert_eq!(simulation.finished(), json!([]));
    let reason = "`approve` stopped waiting before it took this";
    assert_eq!(inbox(&simulation), json!([["approve", 7, reason]]));
}

#[tokio::test]
async fn a_refused_signal_is_set_aside_and_frees_its_key() {
    let mut simulation = Simulation::of(flow! { Paid - Err >> begin }, json!([]));
    for amount in [13, 5] {
        let sent = signal("paid", amount, Some("hook"));
        simulation.update(Request::Send(sent)).unwrap();
        simulation.run().await;
        simulation.continue_as_new();
    }
    assert_eq!(simulation.finished(), json!([5]));
    let [entry] = &simulation.schedule.record.inbox()[..] else {
        panic!("{}", inbox(&simulation));
    };
    assert_eq!(entry.value.text(), "13");
    assert!(entry.refusal.as_ref().unwrap().ends_with("unlucky"));
}

#[tokio::test]
async fn only_the_newest_hundred_stay_set_aside() {
    let mut simulation = Simulation::of(Approve::default(), json!([]));
    simulation.run().await;
    for second in 1..=101 {
        simulation
            .schedule
            .set_time(Time::default().plus(Duration::from_secs(second)));
        simulation.answer(13).await;
    }
    let entries = simulation.schedule.record.inbox();
    assert_eq!(entries.len(), 100);
    assert_eq!(entries[0].sent.since(Time::default()).as_secs(), 2);
}

#[tokio::test]
async fn large_values_that_are_set_aside_do_not_fill_the_run() {
    struct Never;

    #[node(signal = "paid")]
    impl Never {
        fn post(_: &mut Log, _: String) -> Result<(), &'static str> {
            Err("no")
        }
    }

    let mut simulation = Simulation::of(Never, json!([]));
    for bytes in [60_000, 400_000, 50_000] {
        simulation.update(paid("x".repeat(bytes))).unwrap();
        simulation.run().await;
    }
    let entries = simulation.schedule.record.inbox();
    assert!(
        entries
            .iter()
            .map(|entry| entry.value.is_null())
            .eq([true, true, false])
    );
}

#[tokio::test]
async fn an_answer_to_a_question_that_has_changed_is_refused() {
    let approve = Approve::default();
    let mut simulation = Simulation::of(approve.clone(), json!([]));
    simulation.run().await;
    approve.0.store(1, Relaxed);
    let ticket = simulation.answer(7).await;
    let (refused, fault) = simulation.schedule.record.refusals[0].clone();
    assert_eq!((refused, fault.kind()), (ticket, ErrorKind::BadAnswer));
    simulation.answer(8).await;
    assert_eq!(simulation.finished(), json!([8]));
    assert_eq!(inbox(&simulation), json!([["Approve", 7, fault.message]]));
}

#[tokio::test]
async fn a_signal_that_one_wait_cannot_read_stays_for_another() {
    let mut simulation = Simulation::of(flow! { Paid >> Noted }, json!([]));
    for note in ["abc", "de"] {
        simulation.update(paid(note)).unwrap();
    }
    simulation.run().await;
    assert!(simulation.schedule.record.end.is_none());
    simulation.update(paid(9)).unwrap();
    simulation.run().await;
    assert_eq!(simulation.finished(), json!([9, 3]));
    assert_eq!(inbox(&simulation), json!([["paid", "de", null]]));
}

#[tokio::test]
async fn a_build_that_cannot_read_a_signal_leaves_the_run_to_another() {
    let wait = Paid;
    let old = remote(flow! { wait });
    let wait = Noted;
    let mut simulation = Simulation::of(flow! { wait }, json!([]));
    let new = Arc::clone(&simulation.flow);
    simulation.run().await;
    simulation.update(paid("abc")).unwrap();
    simulation.hand_out();
    simulation.flow = old;
    let error = simulation.try_work(0).await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    simulation.flow = new;
    simulation.run().await;
    assert_eq!(simulation.finished(), json!([3]));
}

#[tokio::test]
async fn a_wait_goes_on_under_the_new_name_of_its_signal() {
    let wait = Paid;
    let mut simulation = Simulation::of(flow! { wait }, json!([]));
    simulation.run().await;
    let wait = Settled;
    simulation.flow = remote(flow! { wait });
    let sent = signal("settled", 4, None);
    let refused = simulation.update(Request::Send(sent.clone()));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Incompatible);
    let renewing = Signal {
        renews_waits: true,
        ..sent
    };
    simulation.update(Request::Send(renewing)).unwrap();
    simulation.run().await;
    assert_eq!(simulation.finished(), json!([4]));
}

#[tokio::test]
async fn a_wake_holds_when_the_clock_goes_back() {
    struct Nap;

    #[node(sleep = "1d")]
    impl Nap {}

    let mut simulation = Simulation::of(flow! { Nap >> begin }, json!([]));
    simulation.run().await;
    simulation
        .schedule
        .set_time(Time::default().plus(Duration::from_secs(12 * 60 * 60)));
    simulation
        .schedule
        .request(Request::Stop(Fault::new(ErrorKind::OutOfTime, "late")));
    let ticket = Id::random();
    simulation.update(Request::Wake { ticket }).unwrap();
    simulation.continue_as_new();
    simulation.schedule.set_time(Time::default());
    simulation.schedule.request(Request::Resume);
    simulation.run().await;
    assert_eq!(simulation.finished(), json!([]));
}
