use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

#[tokio::test]
async fn a_cancel_from_another_store_stops_a_working_run_until_it_is_resumed() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let hold = Hold::new(&calls);
    let [runs, operator] = [(); 2].map(|()| hold.between_steps().durable(disk.open(), "runs"));
    let run = tokio::spawn(runs.start("a", trail(&[])));
    hold.entered().await;
    operator.cancel("a").await.unwrap();
    assert_eq!(operator.status("a").await.unwrap(), Status::Cancelled);
    assert_eq!(
        fails(run.await.unwrap(), ErrorKind::Cancelled).path(),
        "hold"
    );
    fails(operator.wait("a").await, ErrorKind::Cancelled);
    operator.cancel("a").await.unwrap();

    hold.release();
    assert_eq!(finished(operator.resume("a").await), ["a", "hold", "b"]);
    fails(operator.cancel("a").await, ErrorKind::NotAsked);
    fails(operator.cancel("b").await, ErrorKind::NotFound);
}

#[tokio::test]
async fn a_cancelled_run_takes_no_answer_or_signal_and_no_worker_wakes_it() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = flow! { [Note, Parcel, Nap] }.durable(clock.open(&disk), "runs");
    let asked = question(runs.start("a", trail(&[])).await);
    runs.cancel("a").await.unwrap();
    fails(
        runs.answer("a", &asked.id, "yes").await,
        ErrorKind::NotAsked,
    );
    fails(
        runs.answer("a", &asked.id, "yes").enqueue().await,
        ErrorKind::NotAsked,
    );
    fails(runs.send("a", "parcel", "box").await, ErrorKind::NotAsked);
    fails(runs.wake("a").await, ErrorKind::NotAsked);
    runs.update("a", |_| {}).await.unwrap();

    clock.advance(3 * HOUR);
    let worker = Working::on(&runs);
    runs.start("later", trail(&[])).enqueue().await.unwrap();
    question(runs.wait("later").await);
    worker.shut_down().await;
    assert_eq!(runs.status("a").await.unwrap(), Status::Cancelled);
    assert_eq!(question(runs.resume("a").await), asked);
}

/// Cancels its own run, as if that had happened elsewhere just before the step was saved.
struct CancelledMeanwhile(pocketflow::Durable<Trail>, Calls);

#[node]
impl CancelledMeanwhile {
    fn post(&self, trail: &mut Trail, cx: &NodeContext) {
        trail.push(self.1.call("paid", cx).unwrap());
        let cancel = std::pin::pin!(self.0.cancel(cx.run_id().unwrap()));
        let _ = cancel.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
    }
}

#[tokio::test]
async fn a_last_step_that_a_cancel_has_beaten_is_saved_but_does_not_finish_the_run() {
    let (store, calls) = (in_memory(), Calls::default());
    let operator = Nap.durable(store.clone(), "runs");
    let runs = CancelledMeanwhile(operator, calls.clone()).durable(store, "runs");
    fails(runs.start("a", trail(&[])).await, ErrorKind::Cancelled);
    assert_eq!(runs.status("a").await.unwrap(), Status::Cancelled);
    assert_eq!(finished(runs.resume("a").await), ["paid"]);
    assert_eq!(calls.count("paid"), 1);
}
