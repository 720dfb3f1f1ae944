//! Every operation on a run that has finished, failed or been cancelled.

use std::fmt::Debug;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Question, Status};

use crate::dev_server::eventually;
use crate::engine::{Calls, Engine, Runs, finished, paused};

on_both_engines!(
    a_finished_run_refuses_every_change,
    a_cancelled_run_refuses_requests_until_it_is_resumed,
    a_failed_run_keeps_signals_until_it_is_cancelled,
    or_resume_goes_on_with_any_run_but_a_cancelled_one,
);

type Log = Vec<u32>;

struct Approve;

#[node(ask, deadline = "2h")]
impl Approve {
    fn prep(log: &Log) -> usize {
        log.len()
    }

    fn post(log: &mut Log, answer: Option<u32>) {
        log.extend(answer);
    }
}

struct Parcel;

#[node(signal = "parcel", deadline = "2h")]
impl Parcel {
    fn post(log: &mut Log, parcel: Option<u32>) {
        log.extend(parcel);
    }
}

struct FailsOnce(Calls);

#[node(checkpoint)]
impl FailsOnce {
    fn exec(&self) -> Result<(), &'static str> {
        (self.0.note("exec") > 1).then_some(()).ok_or("down")
    }
}

/// A run that has had the signal `parcel` under the key "first", and waits at its question.
async fn started(engine: &Engine, parcel: u32) -> (Runs<Log>, Question) {
    started_with(engine, flow! { Approve >> Parcel }, parcel).await
}

async fn started_with(
    engine: &Engine,
    flow: impl Node<Log> + 'static,
    parcel: u32,
) -> (Runs<Log>, Question) {
    let runs = engine.runs(flow);
    let question = paused(runs.start("run", Log::new()).await).remove(0);
    runs.send_once("run", "parcel", parcel, "first")
        .await
        .unwrap();
    (runs, question)
}

/// The errors of a second start, an answer, a repeated signal, a new signal and a wake.
async fn refusals(runs: &Runs<Log>, question: &Question) -> [Option<ErrorKind>; 5] {
    [
        runs.enqueue("run", Log::new()).await,
        runs.answer("run", question, 5).await.map(drop),
        runs.send_once("run", "parcel", 6, "first").await,
        runs.send("run", "parcel", 7).await,
        runs.wake("run").await,
    ]
    .map(|result| result.err().map(|error| error.kind()))
}

const TAKEN: Option<ErrorKind> = None;
const EXISTS: Option<ErrorKind> = Some(ErrorKind::AlreadyExists);
const NOT_ASKED: Option<ErrorKind> = Some(ErrorKind::NotAsked);
const TAKES_NOTHING_NEW: [Option<ErrorKind>; 5] = [EXISTS, NOT_ASKED, TAKEN, NOT_ASKED, NOT_ASKED];

/// On Temporal, a `cancel` stops waiting for the workers after a while.
async fn cancel(runs: &Runs<Log>) {
    runs.cancel("run").await.unwrap();
    eventually(async || (runs.status("run").await.unwrap() == Status::Cancelled).then_some(()))
        .await;
}

async fn a_finished_run_refuses_every_change(engine: &Engine) -> impl PartialEq + Debug + use<> {
    let (runs, question) = started(engine, 2).await;
    assert_eq!(finished(runs.answer("run", &question, 1).await), [1, 2]);
    assert_eq!(refusals(&runs, &question).await, TAKES_NOTHING_NEW);
    let error = runs.cancel("run").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotAsked);
    assert_eq!(runs.status("run").await.unwrap(), Status::Finished);
    assert_eq!(runs.state("run").await.unwrap(), [1, 2]);
    assert_eq!(finished(runs.resume("run").await), [1, 2]);
    super::seen(error)
}

async fn a_cancelled_run_refuses_requests_until_it_is_resumed(engine: &Engine) -> Log {
    let (runs, question) = started(engine, 2).await;
    cancel(&runs).await;
    assert_eq!(refusals(&runs, &question).await, TAKES_NOTHING_NEW);
    cancel(&runs).await;
    assert!(runs.state("run").await.unwrap().is_empty());
    assert_eq!(paused(runs.resume("run").await)[0], question);
    let log = finished(runs.answer("run", &question, 1).await);
    assert_eq!(log, [1, 2]);
    log
}

async fn a_failed_run_keeps_signals_until_it_is_cancelled(engine: &Engine) -> Status {
    let check = FailsOnce(Calls::default());
    let again = Parcel;
    let flow = flow! { Approve >> Parcel >> [again, check] };
    let (runs, question) = started_with(engine, flow, 2).await;
    runs.answer("run", &question, 1).await.unwrap_err();
    assert_eq!(
        refusals(&runs, &question).await,
        [EXISTS, NOT_ASKED, TAKEN, TAKEN, TAKEN]
    );
    let failed = runs.rested("run").await;
    assert!(matches!(failed, Status::Failed { .. }), "{failed:?}");
    assert_eq!(runs.state("run").await.unwrap(), [1, 2]);

    cancel(&runs).await;
    assert_eq!(refusals(&runs, &question).await, TAKES_NOTHING_NEW);
    assert_eq!(finished(runs.resume("run").await), [1, 2, 7]);
    failed
}

async fn or_resume_goes_on_with_any_run_but_a_cancelled_one(engine: &Engine) -> Log {
    let check = FailsOnce(Calls::default());
    let runs = engine.runs(flow! { check >> Approve });
    let go = async |log| runs.start_or_resume("run", log).await;
    assert_eq!(go(vec![1]).await.unwrap_err().kind(), ErrorKind::Failed);
    let question = paused(go(vec![9]).await).remove(0);
    cancel(&runs).await;
    assert_eq!(go(vec![9]).await.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(runs.status("run").await.unwrap(), Status::Cancelled);
    paused(runs.resume("run").await);
    finished(runs.answer("run", &question, 2).await);
    let log = finished(go(vec![9]).await);
    assert_eq!(log, [1, 2]);
    log
}
