//! One run of the shipping flow, called `order`, in a store of its own, with a log of its work.

use std::collections::BTreeSet;
use std::future::{Future, poll_fn};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use pocketflow::{Durable, Error, ErrorKind, Node, Status, Store};
use pocketflow_tests::Recorder;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::crash::audit::{Breach, Entry, audit};
use crate::crash::shipping::{self, Log, Order};

pub struct Trial {
    folder: TempDir,
    seed: u64,
    entries: Arc<Mutex<Vec<Entry>>>,
    pub recorder: Recorder,
}

impl Trial {
    pub fn new(seed: u64) -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            seed,
            entries: Arc::default(),
            recorder: Recorder::default(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("runs.db")
    }

    pub fn open(&self) -> Durable<Order> {
        shipping::durable(Store::open(self.path()).unwrap(), &self.log(), self.seed)
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.path()).unwrap()
    }

    pub fn log(&self) -> Log {
        let entries = Arc::clone(&self.entries);
        Arc::new(move |name, key| {
            let (name, key) = (name.to_owned(), key.to_owned());
            entries.lock().unwrap().push(Entry::Work { name, key });
        })
    }

    /// How often work whose name starts with `prefix` has begun.
    pub fn count(&self, prefix: &str) -> usize {
        let matches =
            |entry: &&Entry| matches!(entry, Entry::Work { name, .. } if name.starts_with(prefix));
        self.entries.lock().unwrap().iter().filter(matches).count()
    }

    pub async fn finish(&self, orders: &Durable<Order>) -> Result<Order, Error> {
        let recorder = self.recorder.clone();
        let observer = move |event: &_| recorder.observer()(event);
        shipping::finish(orders, "order", &self.log(), observer).await
    }

    /// Drops the drive at its first wait at which `is_due`. False if the run finished before that.
    pub async fn stop_when(&self, orders: &Durable<Order>, is_due: impl FnMut() -> bool) -> bool {
        let result = until(self.finish(orders), is_due).await;
        result.transpose().unwrap().is_none()
    }

    /// Notes a crash, and what the store holds after it.
    pub async fn crashed(&self, orders: &Durable<Order>) {
        // This read also waits for the writes that the driver had queued.
        let mut saved = match orders.state("order").await {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            state => state.unwrap().trail.join(" "),
        };
        let sql = "SELECT concat((SELECT group_concat(stage || CAST(data AS TEXT)) FROM pieces WHERE stage NOT LIKE '[_items%'),
                                 (SELECT group_concat(answer) FROM gates))";
        saved += &self.query::<String>(sql);
        self.entries.lock().unwrap().push(Entry::Crash { saved });
    }

    /// Looks at a copy of the store, so that recovering the real one is left to the next driver.
    pub async fn crashed_unopened(&self) {
        let copy = Self {
            entries: Arc::clone(&self.entries),
            ..Self::new(self.seed)
        };
        for name in ["runs.db", "runs.db-wal"] {
            std::fs::copy(self.folder.path().join(name), copy.folder.path().join(name)).unwrap();
        }
        copy.crashed(&copy.open()).await;
    }

    fn query<T: rusqlite::types::FromSql>(&self, sql: &str) -> T {
        self.connect().query_row(sql, [], |row| row.get(0)).unwrap()
    }

    pub async fn breaches(&self, state: &Order) -> BTreeSet<Breach> {
        let expected = undisturbed().await;
        audit(&self.entries.lock().unwrap(), state, &expected)
    }

    /// Finishes the run, and checks its work, its history and its file.
    pub async fn finish_and_check(&self, orders: &Durable<Order>, case: &str) {
        let state = self.finish(orders).await;
        let state = state.unwrap_or_else(|error| panic!("{case}: {error:?}"));
        let breaches = self.breaches(&state).await;
        assert!(
            breaches.is_empty(),
            "{case}: {breaches:?} in {:#?}",
            self.entries
        );
        assert_eq!(
            orders.status("order").await.unwrap(),
            Status::Finished,
            "{case}"
        );
        assert_eq!(orders.state("order").await.unwrap(), state, "{case}");

        let history = orders.history("order").await.unwrap();
        let paths: Vec<_> = history.iter().map(|step| step.path.as_str()).collect();
        let round = [
            "ship/pick",
            "ship/pack",
            "ship/[quote, insure]",
            "next_round",
        ];
        let end = ["settle/Approve", "settle/pay", "thank"];
        assert_eq!(paths, [&round[..], &round, &end].concat(), "{case}");

        let sql = "SELECT concat_ws(' ', (SELECT integrity_check FROM pragma_integrity_check),
                       (SELECT count(*) FROM pieces), (SELECT count(*) FROM gates),
                       (SELECT count(*) FROM chunks) - (SELECT sum(chunk_count) FROM steps))";
        assert_eq!(
            self.query::<String>(sql),
            "ok 0 0 0",
            "{case}: damage, or rows left over"
        );
    }
}

/// The final state of a plain run, which involves no store.
async fn undisturbed() -> Order {
    let mut order = Order::default();
    shipping::flow(Arc::new(|_, _| {}), 0)
        .run(&mut order)
        .answer_with(|question| std::future::ready(shipping::answer_to(&question)))
        .await
        .unwrap();
    order
}

/// Polls `future` until it ends, or waits while `is_due`.
pub async fn until<F: Future>(future: F, mut is_due: impl FnMut() -> bool) -> Option<F::Output> {
    let mut future = pin!(future);
    poll_fn(|task| match future.as_mut().poll(task) {
        Poll::Pending if is_due() => Poll::Ready(None),
        poll => poll.map(Some),
    })
    .await
}
