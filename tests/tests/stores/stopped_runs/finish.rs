//! What must hold for the stopped runs on SQLite and on Postgres.

use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Status, Store};
use pocketflow_tests::open_store;

use super::flow::{Order, flow};
use super::work::{Services, StoppedRun};

pub const HOUR: Duration = Duration::from_secs(3600);

/// How long one run may take to finish before the test gives up.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// The path and the action of each step of a whole run.
const HISTORY: [(&str, &str); 13] = [
    ("price", "default"),
    ("reserve", "default"),
    ("[weigh, measure, insure, label]", "default"),
    ("write", "default"),
    ("wrap", "default"),
    ("pack", "default"),
    ("billing/charge", "invoice"),
    ("billing/invoice", "Err"),
    ("billing/apologise", "default"),
    ("Approve", "default"),
    ("Settle", "default"),
    ("leave", "default"),
    ("arrive", "default"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Caller,
    Worker,
}

/// The time on the store's clock when the release stopped the runs.
fn written() -> SystemTime {
    SystemTime::UNIX_EPOCH + 490_000 * HOUR
}

/// The store's clock stands still, past the pauses between tries and before any other due time.
pub fn open_later(location: &str) -> Store {
    open_store(location, Some(|| written() + 2 * HOUR))
}

/// Finishes every order in the store at `location`. `stopped` is the JSON that goes with the fixture.
pub async fn finish_all(location: &str, stopped: &str, driver: Driver, services: Services) {
    let store = open_later(location);
    let stopped: Vec<StoppedRun> = serde_json::from_str(stopped).unwrap();
    assert_eq!(stopped.len(), 31);
    let (recorded, others): (Vec<_>, Vec<_>) =
        (stopped.iter()).partition(|run| run.id.starts_with("recorded"));

    let runs = flow(&services).durable(store.clone(), "orders");
    finish(&runs, &others, driver, &services).await;

    let runs = flow(&services).durable(store, "recorded orders").recorded();
    finish(&runs, &recorded, driver, &services).await;
    for run in recorded {
        let (recording, mut order) = (runs.recording(&run.id).await.unwrap(), Order::default());
        let flow = flow(&services);
        flow.run(&mut order).replay(&recording).await.unwrap();
        assert_eq!(order.log, run.final_log(), "{}", run.id);
    }
}

async fn finish(
    runs: &Durable<Order>,
    stopped: &[&StoppedRun],
    driver: Driver,
    services: &Services,
) {
    let misfits = runs.check().await.unwrap();
    assert!(misfits.is_empty(), "{misfits:?}");
    assert_eq!(runs.list().await.unwrap().len(), stopped.len());

    for run in stopped {
        assert_stands_as_it_was_left(runs, run).await;
        if let Status::Failed { .. } | Status::Cancelled = runs.status(&run.id).await.unwrap() {
            runs.resume(&run.id).enqueue().await.unwrap();
        }
        for (key, place) in run.signals() {
            let sent = runs.send(&run.id, "scanned", place).once(key).await;
            sent.unwrap_or_else(|error| panic!("{}: {error}", run.id));
        }
    }

    let attend_all = async {
        for StoppedRun { id, .. } in stopped {
            let finished = tokio::time::timeout(PATIENCE, attend(runs, id, driver, services));
            finished.await.unwrap_or_else(|_| panic!("`{id}` is stuck"));
        }
    };
    match driver {
        Driver::Caller => attend_all.await,
        Driver::Worker => runs.worker().run_until(attend_all).await.unwrap(),
    }

    for run in stopped {
        let order = runs.state(&run.id).await.unwrap();
        assert_eq!(order.log, run.final_log(), "{}", run.id);
        services.assert_did_the_rest(run);
        // A caller's `resume` may count the tries afresh.
        if driver == Driver::Worker {
            services.assert_counted_saved_tries(run);
        }
        assert_history_is_whole(runs, run).await;
    }
}

async fn assert_stands_as_it_was_left(runs: &Durable<Order>, run: &StoppedRun) {
    let id = run.id.as_str();
    let info = runs.info(id).await.unwrap();
    assert_eq!(info.tags["customer"], "acme", "{id}");
    let paused = |questions: usize, hours: Option<u32>, signals: &[&str]| {
        let due = hours.map(|hours| written() + hours * HOUR);
        matches!(&info.status, Status::Paused { questions: open, wake_at, signals: awaited, .. }
            if open.len() == questions && *wake_at == due && awaited == signals)
    };
    let is_as_left = match id {
        "at a gate in a sub-flow" => paused(1, None, &[]),
        "at a gate" | "recorded, at a gate" => paused(1, Some(48), &[]),
        "at a sleep" => paused(0, Some(24), &[]),
        "at a signal" => paused(0, Some(7 * 24), &["scanned"]),
        "finished" | "recorded, finished" => info.status == Status::Finished,
        "cancelled in a sub-flow" | "cancelled at a gate" => info.status == Status::Cancelled,
        "failed in a sub-flow" | "failed in a plain batch" => {
            let error = runs.wait(id).await.unwrap_err();
            error.kind() == ErrorKind::Failed && error.to_string().ends_with("offline")
        }
        _ => info.status == Status::Ready,
    };
    assert!(is_as_left, "{info:?}");
}

/// Answers the run's questions and ends its sleep, until it has finished.
async fn attend(runs: &Durable<Order>, id: &str, driver: Driver, services: &Services) {
    loop {
        match runs.status(id).await.unwrap() {
            Status::Finished => return,
            Status::Ready if driver == Driver::Caller => drop(runs.resume(id).await.unwrap()),
            Status::Ready | Status::Running => tokio::time::sleep(Duration::from_millis(10)).await,
            Status::Paused {
                questions, signals, ..
            } if signals.is_empty() => match questions.first() {
                Some(question) => {
                    let answer = runs.answer(id, &question.id, services.answer(id, question));
                    answer.enqueue().await.unwrap();
                }
                None => runs.wake(id).await.unwrap(),
            },
            status => panic!("`{id}` is {status:?}"),
        }
    }
}

async fn assert_history_is_whole(runs: &Durable<Order>, run: &StoppedRun) {
    let id = run.id.as_str();
    let history = runs.history(id).await.unwrap();
    let steps = history.iter().map(|step| (&*step.path, &*step.action));
    // The fork's history begins with the step that it was forked at.
    let skipped = if id.starts_with("forked") { 6 } else { 0 };
    assert_eq!(steps.collect::<Vec<_>>(), HISTORY[skipped..], "{id}");

    let by_the_release = history.iter().filter(|step| step.time <= written());
    assert_eq!(by_the_release.count(), run.saved_steps, "{id}");

    // How many lines the log has after each step.
    let lengths = [1, 2, 6, 7, 8, 9, 10, 10, 11, 12, 12, 13, 14];
    for (step, &length) in history.iter().zip(&lengths[skipped..]) {
        let order = runs.state_at(id, step.number).await.unwrap();
        assert_eq!(order.log, run.final_log()[..length], "{id}: {step:?}");
    }
}
