//! A run's `timeout` and `cancel_on` also cover its wait for the store.

use std::time::{Duration, Instant};

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Store};
use rusqlite::Connection;

use crate::durable::fixtures::*;

/// Far below the 30 s for which the store waits for another writer.
const SOON: Duration = Duration::from_secs(10);

#[tokio::test]
async fn a_start_behind_another_writer_stops_at_its_time_limit() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Calls::default());
    let path = folder.path().join("runs.db");
    let runs = three_steps(&calls).durable(Store::open(&path).unwrap(), "f");
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();

    let (began, limit) = (Instant::now(), Duration::from_millis(200));
    let error = fails(
        runs.start("r", vec![]).timeout(limit).await,
        ErrorKind::OutOfTime,
    );
    assert_says(&error, "store is still busy");
    fails(
        runs.start("s", vec![]).timeout(limit).enqueue().await,
        ErrorKind::OutOfTime,
    );
    assert!(began.elapsed() < SOON);
    assert_eq!(calls.names(), Trail::new());
}

#[tokio::test]
async fn a_save_behind_another_writer_can_be_cancelled_and_still_counts() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Calls::default());
    let (path, hold) = (folder.path().join("runs.db"), Hold::new(&calls));
    let runs = hold
        .between_steps()
        .durable(Store::open(&path).unwrap(), "f");
    let (cancel, cancelled) = tokio::sync::oneshot::channel();
    let drive = tokio::spawn(runs.start("r", vec![]).cancel_on(cancelled));
    hold.entered().await;
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    hold.release();
    cancel.send(()).unwrap();

    let began = Instant::now();
    fails(drive.await.unwrap(), ErrorKind::Cancelled);
    assert!(began.elapsed() < SOON);
    drop(other);
    // This write queues behind the save.
    runs.start("other", vec![]).enqueue().await.unwrap();
    assert_eq!(finished(runs.resume("r").await), ["a", "hold", "b"]);
    assert_eq!(calls.count("hold"), 1);
}
