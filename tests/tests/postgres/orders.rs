//! A workload with every kind of write, in which anything lost or saved twice shows.

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Outcome, Store};
use tokio::task::JoinSet;

use crate::fixtures::*;

struct Pack(Log);

#[node(batch, checkpoint, concurrency = 3)]
impl Pack {
    fn prep(_: &Trail) -> Trail {
        ["cup", "pot", "lid"].map(String::from).into()
    }

    async fn exec(&self, item: &str, cx: &NodeContext) -> String {
        self.0.add(format!("{} {item}", cx.run_id().unwrap()));
        item.to_owned()
    }

    fn post(trail: &mut Trail, items: Vec<String>) {
        trail.extend(items);
    }
}

struct Confirm;

#[node(ask)]
impl Confirm {
    fn prep(_: &Trail) -> &'static str {
        "Ship?"
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

struct Nap;

#[node(sleep = "10ms")]
impl Nap {}

const STEPS: [&str; 6] = ["pack", "first", "second", "confirm", "nap", "third"];
const WORDS: [&str; 7] = ["cup", "pot", "lid", "one", "two", "yes", "three"];

/// Two workers and an operator, each with a store of its own.
pub struct Shop {
    operator: Durable<Trail>,
    _workers: [Working; 2],
    packed: Log,
    served: usize,
}

impl Shop {
    pub async fn open(url: &str) -> Self {
        let packed = Log::default();
        let orders = |store: Store| {
            let (pack, confirm, nap) = (Pack(packed.clone()), Confirm, Nap);
            let (first, second, third) = (Parcel, Parcel, Parcel);
            flow! { pack >> first >> second >> confirm >> nap >> third }.durable(store, "orders")
        };
        let stores = tokio::join!(connect(url), connect(url), connect(url));
        Self {
            operator: orders(stores.0),
            _workers: [stores.1, stores.2].map(|store| Working::on(&orders(store))),
            packed,
            served: 0,
        }
    }

    /// Takes `count` runs at once from their start to their removal. No request may fail.
    pub async fn serve(&mut self, count: usize) {
        let ids = (self.served..self.served + count).map(|number| format!("order-{number}"));
        let orders = JoinSet::from_iter(ids.map(|id| order(self.operator.clone(), id)));
        in_time(orders.join_all()).await;
        self.served += count;
        let all = || self.operator.find().tag("kind", "order");
        assert_eq!(all().finished().count().await.unwrap(), count);
        assert_eq!(all().delete().await.unwrap(), count);
        assert_eq!(all().await.unwrap(), []);
    }

    /// This holds as long as no worker has lost its lease.
    pub fn assert_no_work_was_repeated(&self) {
        let packed = self.packed.lines();
        assert_eq!(packed.len(), self.served * 3, "{packed:?}");
    }
}

async fn order(runs: Durable<Trail>, id: String) {
    let start = runs.start(&id, Trail::new()).tag("kind", "order");
    start.enqueue().await.unwrap();
    // With no `once` key, only the store keeps these from being saved twice.
    for word in ["one", "two"] {
        runs.send(&id, "parcel", word).await.unwrap();
    }
    let question = match runs.wait(&id).await.unwrap() {
        Outcome::Paused { mut questions, .. } if questions.len() == 1 => questions.remove(0),
        other => panic!("{id} asks nothing: {other:?}"),
    };
    let answer = runs.answer(&id, question.id, "yes");
    answer.enqueue().await.unwrap();
    runs.send(&id, "parcel", "three").await.unwrap();
    assert_eq!(finished(runs.wait(&id)).await, WORDS, "{id}");
    assert_eq!(steps(&runs, &id).await, STEPS, "{id}");

    let fork = format!("{id}-fork");
    runs.fork(&id, 2, &fork).await.unwrap();
    runs.cancel(&fork).await.unwrap();
    assert_eq!(runs.state(&fork).await.unwrap(), WORDS[..4], "{id}");
    // A worker that has taken the fork may be slow to let go of it.
    while let Err(error) = runs.delete(&fork).await {
        assert_eq!(error.kind(), ErrorKind::Busy, "{error}");
    }
}
