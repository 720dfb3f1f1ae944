//! Edges with data, `Err` edges, permits and `Retry::Stop`.

use std::fmt::Debug;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Outcome, Retry};
use tokio::sync::Semaphore;

use super::seen;
use crate::engine::{Calls, Engine, finished, paused};

on_both_engines!(
    data_goes_into_a_gate_and_out_of_a_sub_flow_and_the_run,
    a_failed_item_takes_the_err_edge_of_its_batch_and_withdraws_the_questions_beside_it,
    a_stop_passes_by_keep_going_and_err_edges,
);

type Log = Vec<String>;

#[derive(Action, Debug, PartialEq)]
enum Next {
    Buy(u128),
}

fn choose(_: &mut Log) -> Next {
    Next::Buy(u128::MAX)
}

struct Confirm;

#[node(ask)]
impl Confirm {
    fn prep(_: &Log, count: u128) -> String {
        count.to_string()
    }

    fn post(log: &mut Log, asked: String, fewer: u128) -> Next {
        let count: u128 = asked.parse().unwrap();
        log.push(asked);
        Next::Buy(count - fewer)
    }
}

struct Order;

#[node(checkpoint)]
impl Order {
    fn prep(_: &Log, count: u128) -> Log {
        vec![count.to_string()]
    }

    fn flow() -> impl Node<Log, Next> {
        flow! { choose - "buy" >> Confirm }
    }

    fn post(log: &mut Log, inner: Log, next: Next) -> Next {
        log.extend(inner);
        next
    }
}

async fn data_goes_into_a_gate_and_out_of_a_sub_flow_and_the_run(
    engine: &Engine,
) -> impl Debug + PartialEq + use<> {
    let runs = engine.runs(flow! { choose - "buy" >> Order });
    let asked = paused(runs.start("r", Log::new()).await).remove(0);
    runs.answer("r", &asked, 1).await.unwrap();
    let Ok(Outcome::Finished { state, action, .. }) = runs.resume("r").await else {
        panic!("it has not finished");
    };
    assert_eq!(
        (&action, &state),
        (&Next::Buy(u128::MAX - 1), &vec![u128::MAX.to_string(); 2])
    );
    asked.value
}

struct Note;

#[node(ask)]
impl Note {
    fn prep(log: &Log) -> String {
        log.join(" ")
    }

    fn post(log: &mut Log, note: String) {
        log.push(note);
    }
}

fn check(log: &mut Log) -> Result<(), String> {
    Err(format!("{log:?} will not do"))
}

struct Each;

#[node(batch, checkpoint, concurrency = 3)]
impl Each {
    fn prep(_: &Log) -> Vec<Log> {
        ["a", "b", "c"].map(|item| vec![item.to_owned()]).into()
    }

    fn flow() -> impl Node<Log> {
        flow! { Note >> check }
    }
}

fn report(log: &mut Log, error: Error) {
    log.push(format!("{:?}", seen(error)));
}

async fn a_failed_item_takes_the_err_edge_of_its_batch_and_withdraws_the_questions_beside_it(
    engine: &Engine,
) -> Log {
    let runs = engine.runs(flow! { Each - Err >> report >> Note });
    let asked = paused(runs.start("r", Log::new()).await);
    let [last] = &paused(runs.answer("r", &asked[1], "no").await)[..] else {
        panic!("the items still ask");
    };
    let late = runs.answer("r", &asked[0], "late").await.unwrap_err();
    assert_eq!(late.kind(), ErrorKind::NotAsked);
    let log = finished(runs.answer("r", last, "seen").await);
    assert!(
        log[0].starts_with("(Failed, \"Each[1]/check\", 1, "),
        "{log:?}"
    );
    log
}

struct Keyed(Calls, Semaphore);

#[node(batch, checkpoint, keep_going, permit = self.1.acquire(), retry = |_: &&str| Retry::Stop)]
impl Keyed {
    fn prep(_: &Log) -> [u8; 3] {
        [1, 2, 3]
    }

    fn exec(&self, item: &u8) -> Result<(), &'static str> {
        self.0
            .note(format!("{item} with {} left", self.1.available_permits()));
        Err("bad key")
    }

    fn post(_: &mut Log, _: Vec<Result<(), Error>>) {}
}

async fn a_stop_passes_by_keep_going_and_err_edges(
    engine: &Engine,
) -> impl Debug + PartialEq + use<> {
    let calls = Calls::default();
    let keyed = Keyed(calls.clone(), Semaphore::new(1));
    let runs = engine.runs(flow! { keyed - Err >> report });
    let error = runs.start("r", Log::new()).await.unwrap_err();
    assert_eq!(
        (error.kind(), calls.all()),
        (ErrorKind::Stopped, vec!["1 with 0 left".into()])
    );
    seen(error)
}
