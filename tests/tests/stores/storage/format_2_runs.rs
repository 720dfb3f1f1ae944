//! `fixtures/format-2.db` was written by [`write_runs`] with SQLite format 2, and
//! `fixtures/postgres-1.sql` with Postgres format 1. Every release must open both and finish their
//! runs, so neither those files nor the flow here may change.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Durable, Error, ErrorKind, EventKind, Outcome, Status};
use pocketflow_tests::open_store;
use serde::{Deserialize, Serialize};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize, Default, Debug, PartialEq)]
struct Order {
    notes: String,
    log: Vec<String>,
}

/// The calls that were made with their keys, and the one that goes wrong.
#[derive(Clone, Default)]
struct World(Arc<Mutex<(Vec<String>, &'static str)>>);

impl World {
    fn call(&self, name: &str, cx: &NodeContext) -> Result<(), String> {
        cx.spend("tokens", 10);
        let (calls, trouble) = &mut *self.0.lock().unwrap();
        calls.push(format!("{name} try {} key {}", cx.attempt(), cx.key()));
        match name == *trouble {
            true => Err(format!("down, key {}", cx.key())),
            false => Ok(()),
        }
    }

    fn fail_at(&self, name: &'static str) {
        self.0.lock().unwrap().1 = name;
    }

    fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap().0)
    }
}

#[derive(Action, Debug, PartialEq)]
enum Next {
    Buy(u128),
}

struct Draft(World);

#[node(record, batch, checkpoint)]
impl Draft {
    fn prep(order: &Order) -> Vec<(String, HashSet<u8>)> {
        let input = |part| (format!("{}{part}", order.notes), (0..9).collect());
        vec![input("a"), input("b")]
    }
    fn exec(&self, input: &(String, HashSet<u8>), cx: &NodeContext) -> Result<usize, String> {
        let name = &input.0[input.0.len() - 1..];
        self.0.call(name, cx).map(|()| input.0.len())
    }
    fn post(_: &mut Order, lengths: Vec<usize>) -> Next {
        Next::Buy(u128::MAX - lengths.len() as u128)
    }
}

struct Buy(World);

#[node(record, attempts = 2, wait = "1h")]
impl Buy {
    fn prep(_: &Order, count: u128) -> u128 {
        u128::MAX - count
    }
    fn exec(&self, _: &u128, cx: &NodeContext) -> Result<(), String> {
        self.0.call("buy", cx)
    }
    fn post(order: &mut Order, count: u128, (): ()) -> Result<(), &'static str> {
        order.log.push(format!("bought {count}"));
        Err("no receipt")
    }
}

struct Approve;

#[node(ask, deadline = "2h")]
impl Approve {
    fn prep(_: &Order, error: Error) -> String {
        format!("{:?} at {}: {error}", error.kind(), error.path())
    }
    fn post(order: &mut Order, asked: String, answer: Option<String>) {
        order.log.extend([asked, answer.unwrap_or("missed".into())]);
    }
}

struct Delivered;

#[node(signal = "parcel")]
impl Delivered {
    fn post(order: &mut Order, parcel: String) {
        order.log.push(parcel);
    }
}

struct Sleep;

#[node(sleep = "3h")]
impl Sleep {
    #[allow(clippy::ptr_arg, reason = "the parameter names the node's state")]
    fn post(pages: &mut Vec<String>) -> Next {
        Next::Buy(pages.concat().len() as u128)
    }
}

/// Sleeps in a sub-flow whose state is large enough to be saved as changes.
struct Cool;

#[node(checkpoint)]
impl Cool {
    fn prep(order: &Order) -> Vec<String> {
        vec![order.notes.clone(); 2]
    }
    fn flow() -> impl Node<Vec<String>, Next> {
        let first = |pages: &mut Vec<String>| pages.push("one".into());
        let second = |pages: &mut Vec<String>| pages.insert(0, "four".into());
        flow! { first >> second >> Sleep }
    }
    fn post(order: &mut Order, _: Vec<String>, Next::Buy(length): Next) -> Next {
        Next::Buy(length - 2 * order.notes.len() as u128)
    }
}

/// The runs at `location`, so many hours after they were written.
fn orders(location: &str, hours: u32, world: &World) -> Durable<Order, Next> {
    let now = SystemTime::UNIX_EPOCH + 490_000 * HOUR + hours * HOUR;
    let (draft, buy) = (Draft(world.clone()), Buy(world.clone()));
    let flow =
        flow! { draft - "buy" >> buy >> Delivered >> Cool; buy - Err >> Approve >> Delivered };
    let runs = flow.durable(open_store(location, Some(move || now)), "orders\0");
    runs.migrate(2, |_| panic!("these states have version 2"))
        .recorded()
}

fn order() -> Order {
    let notes = (0..700).map(|n| format!("{} ", n * n)).collect();
    Order {
        notes,
        log: Vec::new(),
    }
}

async fn answer(runs: &Durable<Order, Next>, id: &str) {
    let question = runs.info(id).await.unwrap().questions.remove(0);
    runs.answer(id, question.id, "yes").await.unwrap();
}

pub async fn write_runs(location: &str) {
    let world = World::default();
    let runs = orders(location, 0, &world);
    world.fail_at("buy");
    runs.start("retrying", order()).enqueue().await.unwrap();
    let (retrying, mut retried) = tokio::sync::mpsc::unbounded_channel();
    let worker = runs.worker().observe(move |event| {
        if let EventKind::Retrying { .. } = event.kind() {
            retrying.send(()).unwrap();
        }
    });
    worker.run_until(retried.recv()).await.unwrap();
    world.fail_at("b");
    runs.start("failed", order()).await.unwrap_err();
    world.fail_at("");
    runs.start("over budget", order())
        .budget("tokens", 20)
        .await
        .unwrap_err();
    for id in [
        "asking",
        "late",
        "waiting",
        "sleeping",
        "finished",
        "cancelled",
    ] {
        runs.start(id, order()).tag("tenant", id).await.unwrap();
    }
    for id in ["asking", "sleeping", "finished"] {
        runs.send(id, "parcel", "box")
            .once("delivery")
            .await
            .unwrap();
    }
    for id in ["waiting", "sleeping", "finished"] {
        answer(&runs, id).await;
    }
    runs.wake("finished").await.unwrap();
    runs.resume("finished").await.unwrap();
    runs.cancel("cancelled").await.unwrap();
}

pub async fn finish_runs(location: &str) {
    let world = World::default();
    let runs = orders(location, 1, &world);
    let tagged = runs
        .find()
        .paused()
        .tag("tenant", "sleeping")
        .await
        .unwrap();
    let Status::Paused { wake_at, .. } = tagged[0].status else {
        panic!("{tagged:?}")
    };
    assert_eq!(
        (wake_at, tagged[0].spent["tokens"]),
        (Some(tagged[0].created + 3 * HOUR), 30)
    );
    assert_eq!(
        runs.wait("cancelled").await.unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    assert_eq!(
        runs.resume("over budget").await.unwrap_err().kind(),
        ErrorKind::OverBudget
    );

    let worker = runs.worker().run_until(runs.wait("retrying"));
    worker.await.unwrap();
    let calls = world.take_calls();
    assert!(
        calls.len() == 1 && calls[0].starts_with("buy try 2"),
        "{calls:?}"
    );

    let failure = runs.wait("failed").await.unwrap_err();
    assert_eq!(failure.path(), "draft[1]");
    runs.resume("failed").await.unwrap();
    let calls = world.take_calls();
    let key = calls[0].strip_prefix("b try 1 ").unwrap();
    assert!(
        calls.len() == 2 && failure.to_string().ends_with(key),
        "{calls:?}"
    );

    runs.resume("over budget")
        .budget("tokens", 99)
        .await
        .unwrap();
    runs.resume("cancelled").await.unwrap();
    assert_eq!(world.take_calls().len(), 1);
    for id in ["retrying", "failed", "over budget", "asking", "cancelled"] {
        answer(&runs, id).await;
    }

    for (id, _) in runs.list().await.unwrap() {
        runs.send(&id, "parcel", "box")
            .once("delivery")
            .await
            .unwrap();
        orders(location, 2, &world).resume(&id).await.unwrap();
        let outcome = orders(location, 9, &world).resume(&id).await.unwrap();
        let Outcome::Finished { state, action, .. } = outcome else {
            panic!("{id}: {outcome:?}")
        };
        let asked = "Failed at buy: `buy` failed in post: no receipt";
        let answer = if id == "late" { "missed" } else { "yes" };
        assert_eq!(state.log, ["bought 2", asked, answer, "box"], "{id}");
        assert_eq!(action, Next::Buy(7));

        let recording = runs.recording(&id).await.unwrap();
        let (draft, buy, mut replayed) = (Draft(world.clone()), Buy(world.clone()), order());
        let flow =
            flow! { draft - "buy" >> buy >> Delivered >> Cool; buy - Err >> Approve >> Delivered };
        flow.run(&mut replayed).replay(&recording).await.unwrap();
        assert_eq!(replayed, state, "{id}");
    }
    assert_eq!(world.take_calls(), [""; 0]);
}
