//! A worker among many runs that do not fit its build. It tells of each one that it reads, so its
//! failures count its reads.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use pocketflow::prelude::*;
use pocketflow::{Durable, EventKind, Store};
use serde_json::{Value, json};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

const MANY: usize = 1500;

/// The state of the run with a number.
type State = fn(usize) -> Value;

fn elsewhere(_: &mut Value) {}

/// The build of the worker.
fn this_build(store: Store) -> Durable<Trail> {
    fn pass(_: &mut Trail) {}
    flow! { pass }.durable(store, "runs")
}

/// A build with the same graph, and any state.
fn other_build(store: Store) -> Durable<Value> {
    fn pass(_: &mut Value) {}
    flow! { pass }.durable(store, "runs")
}

async fn enqueue(runs: &Durable<Value>, name: &str, count: usize, state: State) {
    let start = |number| runs.start(format!("{name} {number}"), state(number));
    let starts = (0..count).map(|number| start(number).enqueue().into_future());
    try_join_all(starts).await.unwrap();
}

/// With one slot, the worker's events are in the order of its reads.
fn work(runs: &Durable<Trail>) -> Working {
    Working::start(runs.worker().slots(1))
}

async fn misfits_read_before(worker: &Working, id: &str) -> usize {
    let position = || {
        let is_end = |kind: &_| matches!(kind, EventKind::Failed { .. } | EventKind::Ended);
        let ends = worker.events(is_end);
        ends.iter().position(|event| event.run_id() == Some(id))
    };
    eventually(|| position().is_some()).await;
    position().unwrap()
}

/// The limit only turns a hang into a failure.
async fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it never came about");
}

/// Too large to be seen in the queue, so nothing there tells it from another large state.
fn large() -> String {
    "long ".repeat(100)
}

#[tokio::test]
async fn a_run_among_many_of_another_graph_version_or_shape_is_found_without_reading_them() {
    type Build = fn(Store) -> Durable<Value>;
    let builds: [(Build, State); 3] = [
        (
            |store| flow! { elsewhere }.durable(store, "runs"),
            |_| json!([large()]),
        ),
        (
            |store| other_build(store).migrate(2, |_| {}),
            |_| json!([large()]),
        ),
        (other_build, |number| json!({ "coupon": number })),
    ];
    for (build, state) in builds {
        let store = in_memory();
        let (other, runs) = (build(store.clone()), this_build(store));
        enqueue(&other, "before", MANY / 2, state).await;
        runs.start("good", vec![large()]).enqueue().await.unwrap();
        enqueue(&other, "behind", MANY / 2, state).await;
        let read = misfits_read_before(&work(&runs), "good").await;
        assert!(read < 20, "{read} misfits were read first");
    }
}

#[tokio::test]
async fn a_run_behind_many_that_look_like_it_is_found_without_reading_them() {
    let states: [State; 2] = [
        |_| json!({ "coupon": large() }),
        |number| json!(BTreeMap::from([(number, number)])),
    ];
    for state in states {
        let store = in_memory();
        let (other, runs) = (other_build(store.clone()), this_build(store));
        enqueue(&other, "before", MANY, state).await;
        runs.start("good", vec![large()]).enqueue().await.unwrap();
        let read = misfits_read_before(&work(&runs), "good").await;
        assert!(read < 300, "{read} misfits were read first");
    }
}

#[tokio::test]
async fn runs_among_many_that_look_like_them_all_finish_and_each_misfit_is_read_once() {
    let store = in_memory();
    let (other, runs) = (other_build(store.clone()), this_build(store));
    let state = |number| match number % 50 {
        25 => json!([large()]),
        _ => json!({ "coupon": large() }),
    };
    enqueue(&other, "run", 500, state).await;
    let worker = Working::on(&runs);
    for number in (25..500).step_by(50) {
        misfits_read_before(&worker, &format!("run {number}")).await;
    }
    eventually(|| worker.failures().len() >= 490).await;
    assert_eq!(runs.find().finished().count().await.unwrap(), 10);
    assert_eq!(worker.failures().len(), 490);
}

#[tokio::test]
async fn nothing_is_missed_behind_a_crowd_of_misfits() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let (other, runs) = (
        other_build(clock.open(&disk)),
        this_build(clock.open(&disk)),
    );
    enqueue(&other, "misfit", 200, |number| json!(number)).await;
    let worker = Working::on(&runs);
    eventually(|| worker.failures().len() == 200).await;

    let fits = |state: &mut Value| *state = json!(["edited"]);
    other.update("misfit 100", fits).await.unwrap();
    assert_eq!(finished(runs.wait("misfit 100").await), ["edited"]);

    clock.set_back(HOUR);
    other.start("early", json!([])).enqueue().await.unwrap();
    finished(runs.wait("early").await);

    other.delete("misfit 7").await.unwrap();
    other.start("misfit 7", json!([])).enqueue().await.unwrap();
    finished(runs.wait("misfit 7").await);
    assert_eq!(worker.failures().len(), 200);
}

#[tokio::test]
async fn a_crowd_of_misfits_is_not_listed_again_while_it_stays_the_same() {
    let disk = Disk::sqlite();
    let (other, runs) = (other_build(disk.open()), this_build(disk.open()));
    enqueue(&other, "misfit", 200, |number| json!(number)).await;
    let worker = work(&runs);
    eventually(|| worker.failures().len() == 200).await;
    let run_one = async |id: &str| {
        other.start(id, json!([])).enqueue().await.unwrap();
        finished(runs.wait(id).await);
    };
    // After these, the worker has ended any pass that it began while it read the misfits.
    run_one("first").await;
    run_one("second").await;

    // Only a listing shows ids, and the worker would take these for new runs.
    let file = rusqlite::Connection::open(disk.path()).unwrap();
    file.busy_timeout(HOUR).unwrap();
    let rename = "UPDATE runs SET id = 'renamed ' || id WHERE id LIKE 'misfit%'";
    assert_eq!(file.execute(rename, []).unwrap(), 200);
    for id in ["x", "y", "z"] {
        tokio::time::sleep(Duration::from_millis(250)).await;
        run_one(id).await;
    }
    assert_eq!(worker.failures().len(), 200);
}

#[tokio::test]
async fn the_run_of_a_dead_driver_is_taken_over_beside_a_crowd_of_misfits() {
    let (disk, calls) = (Disk::sqlite(), Calls::default());
    let (dying, heir) = (Hold::new(&calls), Hold::new(&calls));
    let doomed = dying.between_steps().durable(disk.open(), "runs");
    let _drive = tokio::spawn(doomed.start("orphan", trail(&[])));
    dying.entered().await;
    enqueue(&other_build(disk.open()), "misfit", 200, |_| json!([])).await;
    heir.release();
    let runs = heir.between_steps().durable(disk.open(), "runs");
    let worker = Working::on(&runs);
    eventually(|| worker.failures().len() == 200).await;

    // A driver without its lock file counts as dead.
    std::fs::remove_dir_all(format!("{}-drivers", disk.location())).unwrap();
    assert_eq!(finished(runs.wait("orphan").await), ["a", "hold", "b"]);
    assert_eq!(worker.failures().len(), 200);
}
