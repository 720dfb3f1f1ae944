//! Many runs whose steps share commits and savepoints.

use futures_util::FutureExt;
use futures_util::future::join_all;
use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Outcome, Status, Store};
use rusqlite::Connection;
use tempfile::TempDir;
use tokio::sync::mpsc;

const RUNS: usize = 150;
const STEPS: usize = 4;

#[derive(Action)]
enum Next {
    Again,
    Done,
}

/// Each line is long enough to need chunks of its own.
fn write(lines: &mut Vec<String>) -> Next {
    let words = (0..60).map(|word| format!("{} {} {word}", lines[0], lines.len()));
    lines.push(words.collect());
    if lines.len() > STEPS {
        Next::Done
    } else {
        Next::Again
    }
}

fn after(steps: usize, id: &str) -> Vec<String> {
    let mut lines = vec![id.to_owned()];
    (0..steps).for_each(|_| _ = write(&mut lines));
    lines
}

#[tokio::test]
async fn a_step_that_fails_halfway_leaves_nothing_and_the_others_are_saved_once() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    let store = Store::open(&path).unwrap();
    let runs = flow! { write - "again" >> write }.durable(store, "lines");
    // It strikes at a step's last statement, after its chunks and its row are in.
    let file = Connection::open(path).unwrap();
    file.execute_batch(
        "CREATE TRIGGER fault BEFORE UPDATE OF last_step ON runs
         WHEN new.id LIKE '%7' AND (SELECT number FROM steps WHERE step = new.last_step) = 2
         BEGIN SELECT raise(FAIL, 'injected fault'); END",
    )
    .unwrap();

    let ids = Vec::from_iter((0..RUNS).map(|run| run.to_string()));
    let outcomes = join_all(ids.iter().map(|id| runs.start(id, after(0, id)))).await;
    file.execute_batch("DROP TRIGGER fault").unwrap();
    for (id, outcome) in ids.iter().zip(outcomes) {
        let outcome = match id.ends_with('7') {
            true => {
                assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Store);
                assert_eq!(runs.state(id).await.unwrap(), after(1, id));
                runs.resume(id).await
            }
            false => outcome,
        };
        assert!(matches!(outcome.unwrap(), Outcome::Finished { .. }));
        assert_eq!(runs.history(id).await.unwrap().len(), STEPS);
        for step in 0..=STEPS {
            let state = runs.state_at(id, step as u64).await.unwrap();
            assert_eq!(state, after(step, id));
        }
    }

    runs.find().delete().await.unwrap();
    let sql = "SELECT (SELECT count(*) FROM steps), (SELECT count(*) FROM chunks)";
    let left = file.query_row(sql, [], |row| <(u32, u32)>::try_from(row));
    assert_eq!(left.unwrap(), (0, 0));
}

/// Hands its context out, and never ends.
struct Lend(mpsc::UnboundedSender<NodeContext>);

#[node]
impl Lend {
    async fn exec(&self, cx: &NodeContext) {
        self.0.send(cx.clone()).unwrap();
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_delete_between_the_last_writes_of_a_dropped_run_loses_none_of_them() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    let (lender, mut contexts) = mpsc::unbounded_channel();
    let runs = Lend(lender).durable(Store::open(&path).unwrap(), "runs");
    runs.start("old", ()).enqueue().await.unwrap();
    let mut drive = runs.start("dropped", ());
    let cx = tokio::select! {
        cx = contexts.recv() => cx.unwrap(),
        _ = &mut drive => unreachable!(),
    };

    // All of these queue up behind the other connection's lock.
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    cx.spend("tokens", 1);
    let mut deleting = Box::pin(runs.delete("old"));
    assert!((&mut deleting).now_or_never().is_none());
    cx.spend("tokens", 2);
    drop(drive);
    other.execute_batch("COMMIT").unwrap();

    deleting.await.unwrap();
    // A write is answered only after those that were queued before it.
    runs.start("later", ()).enqueue().await.unwrap();
    let info = runs.info("dropped").await.unwrap();
    assert_eq!((info.status, info.spent["tokens"]), (Status::Ready, 3));
}
