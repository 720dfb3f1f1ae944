//! Sleeps, deadlines and signals.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Status};

use super::seen;
use crate::engine::{Calls, Engine, awaited, finished, paused};

on_both_engines!(
    wake_ends_the_earliest_wait_and_moves_no_other,
    a_sleep_lasts_until_the_time_that_prep_gives,
    an_answer_and_its_deadline_exclude_each_other,
    signals_are_taken_once_and_in_order,
    a_signal_that_cannot_be_taken_is_refused,
    a_late_signal_stays_queued,
    a_refused_signal_is_set_aside_and_the_deadline_stays,
    a_call_that_waits_hears_of_a_refused_signal,
    a_signal_outlasts_a_step_that_takes_its_err_edge,
    items_take_signals_and_sleep_on_their_own,
    a_node_knows_its_run_and_its_path,
);

const HOUR: Duration = Duration::from_secs(60 * 60);

/// What the gates have had, with 0 for a missed deadline.
type Log = Vec<u32>;

fn kind<T: Debug>(result: Result<T, Error>) -> ErrorKind {
    result.unwrap_err().kind()
}

struct Nap;

#[node(sleep = "3d")]
impl Nap {}

struct Approve;

#[node(ask, deadline = "2h")]
impl Approve {
    fn prep(log: &Log) -> usize {
        log.len()
    }

    fn post(log: &mut Log, answer: Option<u32>) -> Result<(), &'static str> {
        log.push(answer.unwrap_or(0));
        if answer == Some(13) {
            Err("unlucky")
        } else {
            Ok(())
        }
    }
}

struct Parcel;

#[node(signal = "parcel")]
impl Parcel {
    fn post(log: &mut Log, parcel: u32) {
        log.push(parcel);
    }
}

struct Punctual;

#[node(signal = "parcel", deadline = "1h")]
impl Punctual {
    fn post(log: &mut Log, parcel: Option<u32>) -> Result<(), &'static str> {
        log.push(parcel.unwrap_or(0));
        if parcel == Some(13) {
            Err("unlucky")
        } else {
            Ok(())
        }
    }
}

struct Paid;

#[node(signal = "paid")]
impl Paid {
    fn post(log: &mut Log, amount: u32) {
        log.push(amount);
    }
}

async fn wake_ends_the_earliest_wait_and_moves_no_other(engine: &Engine) -> Log {
    let begin = |_: &mut Log| {};
    let runs = engine.runs(flow! { begin >> [Nap, Approve, Punctual] >> Paid });
    let before = SystemTime::now();
    let first = awaited(runs.start("run", Log::new()).await);
    let after = SystemTime::now();
    assert_eq!(first.1, ["parcel"]);
    let Status::Paused {
        questions,
        wake_at,
        signals,
        ..
    } = runs.status("run").await.unwrap()
    else {
        panic!("the run is not paused");
    };
    assert_eq!((questions.len(), (wake_at, signals)), (1, first));

    for hours in [1, 2, 72] {
        let began = awaited(runs.resume("run").await).0.unwrap() - hours * HOUR;
        assert!((before..=after).contains(&began), "{hours}");
        runs.wake("run").await.unwrap();
    }
    assert_eq!(
        awaited(runs.resume("run").await),
        (None, vec!["paid".to_owned()])
    );
    assert_eq!(kind(runs.wake("run").await), ErrorKind::NotAsked);
    assert_eq!(kind(runs.wake("none").await), ErrorKind::NotFound);
    runs.send("run", "paid", 5).await.unwrap();
    let log = finished(runs.resume("run").await);
    assert_eq!(kind(runs.wake("run").await), ErrorKind::NotAsked);
    assert_eq!(log, [0, 0, 5]);
    log
}

async fn a_sleep_lasts_until_the_time_that_prep_gives(engine: &Engine) -> Vec<Option<SystemTime>> {
    struct Until;

    #[node(sleep)]
    impl Until {
        fn prep(seconds: &u64) -> SystemTime {
            SystemTime::UNIX_EPOCH + Duration::new(*seconds, 123)
        }
    }

    let runs = engine.runs(Until);
    finished(runs.start("past", 1).await);
    let far = awaited(runs.start("far", 8_000_000_000).await).0;
    assert_eq!(
        far,
        Some(SystemTime::UNIX_EPOCH + Duration::new(8_000_000_000, 123))
    );
    let beyond = awaited(runs.start("beyond", 1 << 40).await).0;
    runs.wake("beyond").await.unwrap();
    finished(runs.resume("beyond").await);
    vec![far, beyond]
}

async fn an_answer_and_its_deadline_exclude_each_other(engine: &Engine) -> Log {
    let again = Approve;
    let runs = engine.runs(flow! { Approve >> again >> Nap });
    let first = paused(runs.start("run", Log::new()).await);
    let deadline = awaited(runs.resume("run").await);
    assert_eq!(
        kind(runs.answer("run", &first[0], ()).await),
        ErrorKind::BadAnswer
    );
    assert_eq!(
        kind(runs.answer("run", &first[0], 13).await),
        ErrorKind::BadAnswer
    );
    assert_eq!(awaited(runs.resume("run").await), deadline);

    let second = paused(runs.answer("run", &first[0], 7).await);
    runs.wake("run").await.unwrap();
    assert_eq!(
        kind(runs.answer("run", &second[0], 8).await),
        ErrorKind::NotAsked
    );
    assert_eq!(paused(runs.resume("run").await), []);
    let log = runs.state("run").await.unwrap();
    assert_eq!(log, [7, 0]);
    log
}

async fn signals_are_taken_once_and_in_order(engine: &Engine) -> Log {
    let (second, third) = (Parcel, Parcel);
    let runs = engine.runs(flow! { Paid >> Parcel >> second >> third });
    paused(runs.start("run", Log::new()).await);
    runs.send_once("run", "parcel", 1, "a").await.unwrap();
    runs.send_once("run", "parcel", 9, "a").await.unwrap();
    runs.send("run", "parcel", 2).await.unwrap();
    assert!(matches!(
        runs.status("run").await.unwrap(),
        Status::Paused { .. }
    ));
    // A key counts for one name only.
    runs.send_once("run", "paid", 50, "a").await.unwrap();
    assert_eq!(awaited(runs.resume("run").await).1, ["parcel"]);
    runs.send_once("run", "parcel", 9, "a").await.unwrap();
    runs.send_once("run", "parcel", 3, "b").await.unwrap();
    let log = finished(runs.resume("run").await);
    assert_eq!(log, [50, 1, 2, 3]);
    runs.send_once("run", "parcel", 3, "b").await.unwrap();
    assert_eq!(
        kind(runs.send_once("run", "parcel", 4, "c").await),
        ErrorKind::NotAsked
    );
    log
}

async fn a_signal_that_cannot_be_taken_is_refused(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    let runs = engine.runs(Punctual);
    paused(runs.start("run", Log::new()).await);
    let mut errors = vec![
        runs.send("run", "letter", 1).await,
        runs.send_once("run", "parcel", "one", "a").await,
        runs.send("none", "parcel", 1).await,
    ];
    runs.cancel("run").await.unwrap();
    assert_eq!(
        kind(runs.send_once("run", "parcel", 1, "a").await),
        ErrorKind::NotAsked
    );
    assert_eq!(kind(runs.wake("run").await), ErrorKind::NotAsked);
    paused(runs.resume("run").await);
    // A refused delivery has not used up its key.
    runs.send_once("run", "parcel", 2, "a").await.unwrap();
    assert_eq!(finished(runs.resume("run").await), [2]);
    errors.push(runs.send("run", "parcel", 3).await);

    let errors = Vec::from_iter(errors.into_iter().map(|result| seen(result.unwrap_err())));
    assert_eq!(
        Vec::from_iter(errors.iter().map(|error| error.0)),
        [
            ErrorKind::NotAsked,
            ErrorKind::BadAnswer,
            ErrorKind::NotFound,
            ErrorKind::NotAsked
        ]
    );
    errors
}

async fn a_late_signal_stays_queued(engine: &Engine) -> Log {
    let runs = engine.runs(flow! { Punctual >> Parcel });
    paused(runs.start("run", Log::new()).await);
    runs.wake("run").await.unwrap();
    runs.send("run", "parcel", 4).await.unwrap();
    let log = finished(runs.resume("run").await);
    assert_eq!(log, [0, 4]);
    log
}

async fn a_refused_signal_is_set_aside_and_the_deadline_stays(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    let runs = engine.runs(flow! { Punctual >> Parcel });
    let waits = awaited(runs.start("run", Log::new()).await);
    runs.send_once("run", "parcel", 13, "a").await.unwrap();
    let status = runs.rested("run").await;
    assert!(matches!(status, Status::Paused { .. }), "{status:?}");
    assert_eq!(awaited(runs.resume("run").await), waits);

    runs.send("run", "parcel", 1).await.unwrap();
    runs.send_once("run", "parcel", 2, "a").await.unwrap();
    assert_eq!(finished(runs.resume("run").await), [1, 2]);
    let inbox = runs.inbox("run").await;
    assert!(matches!(&inbox[..], [(_, _, Some(reason))] if reason.ends_with("unlucky")));
    inbox
}

async fn a_call_that_waits_hears_of_a_refused_signal(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    let runs = engine.runs(flow! { Approve >> Punctual });
    let question = paused(runs.start("run", Log::new()).await).remove(0);
    runs.send("run", "parcel", 13).await.unwrap();
    let error = seen(runs.answer("run", &question, 1).await.unwrap_err());
    assert_eq!(error.0, ErrorKind::BadAnswer);
    assert_eq!(awaited(runs.resume("run").await).1, ["parcel"]);
    error
}

async fn a_signal_outlasts_a_step_that_takes_its_err_edge(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Reserve(Calls);

    #[node]
    impl Reserve {
        fn post(&self, _: &mut Log) -> Result<(), &'static str> {
            (self.0.note("post") > 1).then_some(()).ok_or("down")
        }
    }

    let (begin, reserve) = (|_: &mut Log| {}, Reserve(Calls::default()));
    let runs =
        engine.runs(flow! { Approve >> begin >> [reserve, Paid]; [reserve, Paid] - Err >> begin });
    let question = paused(runs.start("run", Log::new()).await).remove(0);
    for amount in [50, 60] {
        runs.send("run", "paid", amount).await.unwrap();
    }
    assert_eq!(finished(runs.answer("run", &question, 1).await), [1, 50]);
    let inbox = runs.inbox("run").await;
    assert_eq!(inbox, [("paid".to_owned(), 60.into(), None)]);
    inbox
}

async fn items_take_signals_and_sleep_on_their_own(engine: &Engine) -> Vec<Log> {
    struct Orders;

    #[node(batch, checkpoint, concurrency = 2)]
    impl Orders {
        fn prep(logs: &Vec<Log>) -> Vec<Log> {
            logs.clone()
        }

        fn flow() -> impl Node<Log> {
            flow! { Parcel >> Nap }
        }

        fn post(logs: &mut Vec<Log>, done: Vec<Log>) {
            *logs = done;
        }
    }

    let runs = engine.runs(Orders);
    let waits = awaited(runs.start("run", vec![vec![1], vec![2], vec![3]]).await);
    assert_eq!(waits, (None, vec!["parcel".to_owned()]));
    for parcel in [10, 20, 30] {
        runs.send("run", "parcel", parcel).await.unwrap();
    }
    for _ in 0..3 {
        let (wake_at, signals) = awaited(runs.resume("run").await);
        assert!(wake_at.is_some() && signals.is_empty());
        runs.wake("run").await.unwrap();
    }
    let logs = finished(runs.resume("run").await);
    assert_eq!(logs, [[1, 10], [2, 20], [3, 30]]);
    logs
}

async fn a_node_knows_its_run_and_its_path(engine: &Engine) -> Vec<String> {
    struct Locate;

    #[node(batch, checkpoint)]
    impl Locate {
        fn prep(_: &Vec<String>) -> Vec<u32> {
            vec![1, 2]
        }

        fn exec(_: &u32, cx: &NodeContext) -> String {
            format!("{} {}", cx.run_id().unwrap(), cx.path())
        }

        fn post(places: &mut Vec<String>, found: Vec<String>) {
            *places = found;
        }
    }

    let places = finished(engine.runs(Locate).start("a/b", Vec::new()).await);
    assert_eq!(places, ["a/b Locate[0]", "a/b Locate[1]"]);
    places
}
