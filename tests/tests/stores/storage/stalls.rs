//! Calls that must not wait for other connections, or for each other.

use std::pin::{Pin, pin};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Status, Store};
use rusqlite::Connection;
use tempfile::TempDir;

/// Half of the time for which a write waits for another process.
const HANG: Duration = Duration::from_secs(15);

fn add(n: &mut u32) {
    *n += 1;
}

/// A store with the finished run `first`, and another connection to it.
async fn shared_store() -> (TempDir, Durable<u32>, Connection) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    let sums = flow! { add }.durable(Store::open(&path).unwrap(), "sums");
    sums.start("first", 0).await.unwrap();
    (folder, sums, Connection::open(path).unwrap())
}

fn is_ready(future: Pin<&mut impl Future>) -> bool {
    let mut task = Context::from_waker(Waker::noop());
    future.poll(&mut task).is_ready()
}

#[tokio::test]
async fn a_delete_does_not_wait_for_a_reader() {
    let (_folder, sums, other) = shared_store().await;
    other
        .execute_batch("BEGIN; SELECT count(*) FROM runs")
        .unwrap();
    let began = Instant::now();
    sums.delete("first").await.unwrap();
    sums.start("second", 0).await.unwrap();
    assert!(began.elapsed() < HANG);
}

#[tokio::test]
async fn reads_pass_a_write_that_waits_for_another_process() {
    let (_folder, sums, other) = shared_store().await;
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut write = pin!(sums.start("second", 0));
    assert!(!is_ready(write.as_mut()));

    assert_eq!(sums.status("first").await.unwrap(), Status::Finished);
    assert_eq!(sums.state("first").await.unwrap(), 1);
    assert_eq!(sums.history("first").await.unwrap().len(), 1);
    assert_eq!(sums.list().await.unwrap().len(), 1);
    sums.resume("first").await.unwrap();

    drop(other);
    write.await.unwrap();
}

#[tokio::test]
async fn a_read_sees_the_writes_that_were_queued_before_it() {
    let (_folder, sums, _) = shared_store().await;
    for count in 2..100 {
        is_ready(pin!(sums.start(count.to_string(), 0)));
        let runs = sums.list().await.unwrap();
        assert_eq!(runs.len(), count);
        assert_ne!(runs[count - 1].1, Status::Running);
    }
}

#[tokio::test]
async fn a_start_finishes_while_lists_that_were_asked_for_earlier_are_read() {
    let (_folder, sums, other) = shared_store().await;
    let sql = "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT 20000)
               INSERT INTO runs (flow, id, key, status, last_step, lease_id)
               SELECT flow, n, key, status, last_step, n FROM runs, up";
    other.execute_batch(sql).unwrap();
    let mut lists: Vec<_> = (0..40).map(|_| Box::pin(sums.list())).collect();
    lists.retain_mut(|list| !is_ready(list.as_mut()));
    sums.start("second", 0).await.unwrap();
    assert!(!is_ready(lists.last_mut().unwrap().as_mut()));
}

#[tokio::test]
async fn a_start_that_is_dropped_after_one_poll_can_be_deleted() {
    let (_folder, sums, _) = shared_store().await;
    for _ in 0..200 {
        is_ready(pin!(sums.start("dropped", 0)));
        sums.delete("dropped").await.unwrap();
    }
    let error = sums.status("dropped").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn closing_gives_up_on_writes_that_wait_for_another_process() {
    let (_folder, sums, other) = shared_store().await;
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(!is_ready(pin!(sums.start("second", 0))));
    let began = Instant::now();
    drop(sums);
    assert!(began.elapsed() < HANG);
}
