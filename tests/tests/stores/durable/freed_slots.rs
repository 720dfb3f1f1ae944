use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Durable, EventKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

/// Fails in each run but the one called `quick`, and then pauses for an hour.
struct Stuck;

#[node(attempts = 2, wait = "1h")]
impl Stuck {
    async fn exec(cx: &NodeContext) -> Result<(), &'static str> {
        (cx.run_id() == Some("quick")).then_some(()).ok_or("down")
    }
}

async fn enqueue(runs: &Durable<Trail>, ids: &[&str]) {
    for id in ids {
        runs.start(id, vec![]).enqueue().await.unwrap();
    }
}

fn retries(worker: &Working) -> usize {
    (worker.events(|kind| matches!(kind, EventKind::Retrying { .. }))).len()
}

#[tokio::test]
async fn runs_whose_items_and_branches_all_pause_between_tries_hold_no_slot() {
    let (start, each) = (|_: &mut Trail| {}, for_each(&["x", "y"], Stuck));
    let runs = flow! { start >> [Stuck, each] }.durable(in_memory(), "f");
    enqueue(&runs, &["1", "2", "3", "quick"]).await;
    let worker = Working::start(runs.worker().slots(1));
    until(async || runs.status("quick").await.unwrap() == Status::Finished).await;
    assert_eq!(runs.find().running().count().await.unwrap(), 3);
    worker.shut_down().await;
    assert_eq!(runs.find().ready().count().await.unwrap(), 3);
}

#[tokio::test]
async fn a_run_holds_its_slot_until_no_branch_is_at_work() {
    let (calls, start) = (Calls::default(), |_: &mut Trail| {});
    let hold = Hold::new(&calls);
    let held = hold.clone();
    let runs = flow! { start >> [Stuck, held] }.durable(in_memory(), "f");
    enqueue(&runs, &["1", "quick"]).await;
    let worker = Working::start(runs.worker().slots(1));
    until(async || retries(&worker) == 1 && calls.count("hold") == 1).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!(runs.status("quick").await.unwrap(), Status::Ready);
    hold.release();
    until(async || runs.status("quick").await.unwrap() == Status::Finished).await;
}

/// Counts the second tries that are at work, and the most that ever were.
#[derive(Clone, Default)]
struct SecondTry(Arc<[AtomicUsize; 2]>);

#[node(attempts = 2, wait = "1100ms")]
impl SecondTry {
    async fn exec(&self, cx: &NodeContext) -> Result<(), &'static str> {
        let [working, most] = &*self.0;
        (cx.attempt() == 2).then_some(()).ok_or("down")?;
        most.fetch_max(working.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(Duration::from_millis(50)).await;
        working.fetch_sub(1, SeqCst);
        Ok(())
    }

    fn post(_: &mut Trail) {}
}

#[tokio::test]
async fn runs_whose_pauses_end_together_wait_for_a_slot() {
    let node = SecondTry::default();
    let runs = node.clone().durable(in_memory(), "f");
    enqueue(&runs, &["1", "2", "3", "4", "5", "6"]).await;
    let _worker = Working::start(runs.worker().slots(1));
    until(async || runs.find().finished().count().await.unwrap() == 6).await;
    assert_eq!(node.0[1].load(SeqCst), 1);
}
