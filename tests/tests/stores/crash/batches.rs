//! What a crash costs a wide `checkpoint` batch, whose items share commits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Outcome, Store};
use tempfile::TempDir;

use crate::crash::faults::{Fault, Lasts, Undoes};
use crate::crash::trial::until;

const ITEMS: usize = 60;

/// Its items take no time, so they would run far ahead of the disk if they were let.
struct Square {
    concurrency: usize,
    calls: Arc<AtomicUsize>,
}

#[node(batch, checkpoint, concurrency = self.concurrency)]
impl Square {
    fn prep(_: &Vec<usize>) -> std::ops::Range<usize> {
        0..ITEMS
    }
    async fn exec(&self, number: &usize) -> usize {
        self.calls.fetch_add(1, Relaxed);
        number * number
    }
    fn post(squares: &mut Vec<usize>, results: Vec<usize>) {
        squares.extend(results);
    }
}

fn squares(folder: &TempDir, concurrency: usize) -> (Durable<Vec<usize>>, Arc<AtomicUsize>) {
    let store = Store::open(folder.path().join("runs.db")).unwrap();
    let calls = Arc::<AtomicUsize>::default();
    let node = Square {
        concurrency,
        calls: Arc::clone(&calls),
    };
    (node.durable(store, "squares"), calls)
}

async fn resume(runs: &Durable<Vec<usize>>, id: &str) {
    let Outcome::Finished { state, .. } = runs.resume(id).await.unwrap() else {
        panic!("the batch has no gate");
    };
    assert_eq!(
        state,
        Vec::from_iter((0..ITEMS).map(|number| number * number))
    );
}

#[tokio::test]
async fn a_stop_repeats_at_most_concurrency_items() {
    for concurrency in [1, 4, 16] {
        for stop in [1, 9, 17, 33] {
            let folder = TempDir::new().unwrap();
            let (runs, calls) = squares(&folder, concurrency);
            let drive = runs.start("run", Vec::new());
            assert!(until(drive, || calls.load(Relaxed) >= stop).await.is_none());
            resume(&runs, "run").await;
            let repeats = calls.load(Relaxed) - ITEMS;
            assert!(
                repeats <= concurrency,
                "{repeats} of {concurrency}, at {stop}"
            );
        }
    }
}

/// Unlike a stop, this also loses the writes that were queued.
#[tokio::test]
async fn lost_writes_repeat_at_most_concurrency_items() {
    for concurrency in [1, 4, 16] {
        for nth in [3, 17, 41, ITEMS] {
            let folder = TempDir::new().unwrap();
            let (runs, calls) = squares(&folder, concurrency);
            let path = folder.path().join("runs.db");
            let fault = Fault::at(&path, nth, Lasts::UntilRepaired, Undoes::Transaction);
            let error = runs.start("run", Vec::new()).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Store);
            runs.status("run").await.unwrap();
            fault.repair();
            resume(&runs, "run").await;
            let repeats = calls.load(Relaxed) - ITEMS;
            assert!(
                (1..=concurrency).contains(&repeats),
                "{repeats} of {concurrency}, at {nth}"
            );
        }
    }
}

/// Starts four runs at once with one failing write among them, and gives how many it stopped.
async fn runs_stopped_by_one_fault(nth: usize, undoes: Undoes) -> usize {
    let (folder, ids) = (TempDir::new().unwrap(), ["a", "b", "c", "d"]);
    let (runs, calls) = squares(&folder, 8);
    for id in ids {
        runs.start(id, Vec::new()).enqueue().await.unwrap();
    }
    let _fault = Fault::at(&folder.path().join("runs.db"), nth, Lasts::OneWrite, undoes);
    let mut stopped = 0;
    for drive in ids.map(|id| tokio::spawn(runs.resume(id))) {
        if let Err(error) = drive.await.unwrap() {
            assert_eq!(error.kind(), ErrorKind::Store, "write {nth}");
            stopped += 1;
        }
    }
    for id in ids {
        resume(&runs, id).await;
    }
    assert!(
        calls.load(Relaxed) <= ids.len() * ITEMS + stopped * 8,
        "write {nth}"
    );
    stopped
}

#[tokio::test]
async fn a_failed_write_stops_no_other_run_in_its_commit() {
    for nth in (2..480).step_by(60) {
        assert_eq!(
            runs_stopped_by_one_fault(nth, Undoes::Statement).await,
            1,
            "write {nth}"
        );
    }
}

#[tokio::test]
async fn every_run_in_a_rolled_back_commit_resumes() {
    for nth in (2..480).step_by(60) {
        assert!(
            runs_stopped_by_one_fault(nth, Undoes::Transaction).await >= 1,
            "write {nth}"
        );
    }
}
