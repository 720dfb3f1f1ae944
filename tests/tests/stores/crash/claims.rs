use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Status, Store};

fn poll_once(future: &mut (impl Future + Unpin)) {
    let _ = std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop()));
}

fn add(n: &mut u32) {
    *n += 1
}

#[tokio::test]
async fn a_drive_dropped_while_it_claims_leaves_the_run_free() {
    let folder = tempfile::tempdir().unwrap();
    let runs = flow! { add }.durable(Store::open(folder.path().join("r.db")).unwrap(), "f");
    let mut busy = 0;
    for id in 0..200 {
        let id = id.to_string();
        let mut drive = runs.start(&id, 0);
        poll_once(&mut drive);
        drop(drive);
        busy += runs
            .resume(&id)
            .await
            .is_err_and(|e| e.kind() == pocketflow::ErrorKind::Busy) as u32;
    }
    assert_eq!(busy, 0);
}

struct Pay(Arc<AtomicUsize>, Arc<tokio::sync::Semaphore>);

#[node]
impl Pay {
    async fn exec(&self) {
        self.0.fetch_add(1, SeqCst);
        drop(self.1.acquire().await);
    }
    fn post(n: &mut u32) {
        *n += 1
    }
}

#[tokio::test]
async fn a_takeover_does_not_undo_a_step_saved_between_its_load_and_its_claim() {
    let folder = tempfile::tempdir().unwrap();
    let (paid, go) = (
        Arc::new(AtomicUsize::new(0)),
        Arc::new(tokio::sync::Semaphore::new(0)),
    );
    let open = || {
        Pay(paid.clone(), go.clone()).durable(Store::open(folder.path().join("r.db")).unwrap(), "f")
    };
    let (a, b) = (open(), open());
    let first = tokio::spawn(a.start("x", 0));
    while paid.load(SeqCst) == 0 {
        tokio::time::sleep(Duration::from_millis(1)).await
    }
    std::fs::remove_dir_all(folder.path().join("r.db-drivers")).unwrap();
    // A write that waits for this lock keeps the load from being done within the first poll.
    let lock = rusqlite::Connection::open(folder.path().join("r.db")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    poll_once(&mut Box::pin(b.start("other", 0).enqueue()));
    let mut second = b.resume("x");
    poll_once(&mut second);
    drop(lock);
    b.status("x").await.unwrap(); // the load is done
    go.add_permits(1);
    first.await.unwrap().unwrap();
    assert_eq!(b.status("x").await.unwrap(), Status::Finished);
    second.await.unwrap();
    assert_eq!(paid.load(SeqCst), 1, "a finished run paid again");
}
