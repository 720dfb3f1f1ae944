//! `fixtures/format-1.db` was written by [`write_runs`] with format version 1. Every release must
//! open it and finish its runs, so neither that file nor the flow here may change.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use pocketflow::prelude::*;
use pocketflow::{Durable, Error, ErrorKind, Outcome, Status, Store};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

#[derive(Serialize, Deserialize, Default, Debug, PartialEq)]
pub struct Order {
    notes: String,
    rounds: u32,
    prices: Vec<Option<f64>>,
    approved: Vec<String>,
    total: f64,
}

/// The calls that were made, and the one that goes wrong.
#[derive(Clone, Default)]
pub struct World {
    calls: Arc<Mutex<Vec<(String, String)>>>,
    trouble: Arc<Mutex<&'static str>>,
    hanging: Arc<tokio::sync::Notify>,
}

impl World {
    async fn call(&self, name: String, cx: &NodeContext) -> Result<(), String> {
        self.calls.lock().unwrap().push((name.clone(), cx.key()));
        let trouble = *self.trouble.lock().unwrap();
        if trouble == format!("hang in {name}") {
            self.hanging.notify_one();
            std::future::pending::<()>().await;
        }
        if trouble == format!("fail in {name}") {
            Err(format!("key {}", cx.key()))
        } else {
            Ok(())
        }
    }

    pub fn take_calls(&self) -> (Vec<String>, Vec<String>) {
        self.calls.lock().unwrap().drain(..).unzip()
    }
}

#[derive(Action)]
enum Round {
    Again,
    Enough,
}

fn draft(order: &mut Order) -> Round {
    order.rounds += 1;
    order
        .notes
        .extend((0..900).map(|line| format!("{}.{line} é\n", order.rounds)));
    if order.rounds < 2 {
        Round::Again
    } else {
        Round::Enough
    }
}

struct Price(World);

#[node(batch, checkpoint, keep_going)]
impl Price {
    fn prep(_: &Order) -> [(u32, u32, [f64; 3]); 4] {
        // The floats pin how inputs are printed, since saved work is found by that.
        [(1, 10), (2, 0), (1, 10), (4, 3)]
            .map(|(amount, parts)| (amount, parts, [1.0, 1e21, 2.5e-9]))
    }
    async fn exec(
        &self,
        &(amount, parts, _): &(u32, u32, [f64; 3]),
        cx: &NodeContext,
    ) -> Result<f64, String> {
        self.0.call(format!("price {amount}"), cx).await?;
        if parts == 0 {
            Err("no parts".into())
        } else {
            Ok(f64::from(amount) / f64::from(parts))
        }
    }
    fn post(order: &mut Order, prices: Vec<Result<f64, Error>>) {
        let error = prices[1].as_ref().unwrap_err();
        assert_eq!(
            (error.kind(), error.path(), error.attempts()),
            (ErrorKind::Failed, "price[1]", 1)
        );
        order.prices = prices.into_iter().map(Result::ok).collect();
    }
}

struct Call(World, &'static str);

#[node]
impl Call {
    async fn exec(&self, cx: &NodeContext) -> Result<(), String> {
        self.0.call(self.1.to_owned(), cx).await
    }
}

struct Sign;

#[node(ask)]
impl Sign {
    fn prep(desk: &String) -> String {
        format!("May {desk} pay?")
    }
    fn post(desk: &mut String, answer: String) {
        *desk += &answer;
    }
}

struct Review(World);

#[node(batch, checkpoint)]
impl Review {
    fn prep(_: &Order) -> [String; 3] {
        ["sales", "legal", "audit"].map(String::from)
    }
    fn flow(&self) -> impl Node<String> {
        let read = Call(self.0.clone(), "read");
        flow! { read >> Sign }
    }
    fn post(order: &mut Order, desks: Vec<String>) {
        order.approved = desks;
    }
}

fn add_up(order: &mut Order) {
    order.total = order.prices.iter().flatten().sum();
}

pub fn orders(path: &Path, world: &World) -> Durable<Order> {
    let (price, review, pay) = (
        Price(world.clone()),
        Review(world.clone()),
        Call(world.clone(), "pay"),
    );
    let settle = flow! { add_up >> pay };
    let flow = flow! {
        draft - "again" >> draft;
        draft - "enough" >> price >> [review] >> settle;
    };
    flow.durable(Store::open(path).unwrap(), "orders")
}

async fn open_questions(orders: &Durable<Order>, id: &str) -> Vec<pocketflow::Question> {
    let Status::Paused { questions, .. } = orders.status(id).await.unwrap() else {
        panic!("{id} is not paused")
    };
    questions
}

async fn write_runs(path: &Path) {
    let world = World::default();
    let orders = orders(path, &world);
    let start = |id| orders.start(id, Order::default());
    let yes = |_| async { ": yes" };

    start("finished").answer_with(yes).await.unwrap();
    start("enqueued").enqueue().await.unwrap();
    for id in ["paused", "answered"] {
        start(id).await.unwrap();
        let questions = open_questions(&orders, id).await;
        orders.answer(id, &questions[1].id, ": yes").await.unwrap();
    }
    let question = open_questions(&orders, "answered").await.remove(0);
    orders
        .answer("answered", question.id, ": yes")
        .enqueue()
        .await
        .unwrap();

    *world.trouble.lock().unwrap() = "fail in pay";
    start("failed").answer_with(yes).await.unwrap_err();
    *world.trouble.lock().unwrap() = "hang in price 4";
    start("cancelled")
        .cancel_on(world.hanging.notified())
        .await
        .unwrap_err();
    tokio::select! {
        _ = start("half-finished") => unreachable!(),
        () = world.hanging.notified() => {}
    }
}

pub async fn finish_runs(path: &Path) {
    let world = World::default();
    let orders = orders(path, &world);
    let mut expected = Order {
        prices: vec![Some(0.1), None, Some(0.1), Some(4.0 / 3.0)],
        approved: ["sales: yes", "legal: yes", "audit: yes"]
            .map(String::from)
            .into(),
        total: 0.1 + 0.1 + 4.0 / 3.0,
        ..Order::default()
    };
    while let Round::Again = draft(&mut expected) {}

    let statuses = orders.list().await.unwrap();
    let ready: Vec<_> = statuses
        .iter()
        .filter(|run| run.1 == Status::Ready)
        .map(|run| &run.0)
        .collect();
    assert_eq!(ready, ["enqueued", "answered", "half-finished"]);
    assert_eq!(
        (&statuses[0].1, &statuses[5].1),
        (&Status::Finished, &Status::Cancelled)
    );
    let Status::Failed { message, .. } = &statuses[4].1 else {
        panic!("{statuses:?}")
    };

    let questions = open_questions(&orders, "paused").await;
    let asked: Vec<_> = questions
        .iter()
        .map(|question| format!("{} {}", question.path, question.value))
        .collect();
    assert_eq!(
        asked,
        [
            r#"review[0]/Sign "May sales pay?""#,
            r#"review[2]/Sign "May audit pay?""#
        ]
    );
    orders
        .answer("paused", &questions[1].id, ": yes")
        .await
        .unwrap();
    orders.fork("finished", 3, "forked").await.unwrap();

    let after_prices = "read, read, read, pay";
    for (id, calls, open) in [
        ("finished", String::new(), 0),
        ("failed", "pay".to_owned(), 0),
        ("paused", "pay".to_owned(), 1),
        ("answered", "pay".to_owned(), 1),
        ("forked", after_prices.to_owned(), 3),
        ("cancelled", format!("price 4, {after_prices}"), 3),
        ("half-finished", format!("price 4, {after_prices}"), 3),
        (
            "enqueued",
            format!("price 1, price 2, price 1, price 4, {after_prices}"),
            3,
        ),
    ] {
        let mut asked = 0;
        let answer = |_| {
            asked += 1;
            async { ": yes" }
        };
        let outcome = orders.resume(id).answer_with(answer).await.unwrap();
        assert!(
            matches!(outcome, Outcome::Finished { state, .. } if state == expected),
            "{id}"
        );
        let (names, keys) = world.take_calls();
        assert_eq!((names.join(", "), asked), (calls, open), "{id}");
        if id == "failed" {
            assert!(message.ends_with(&format!("key {}", keys[0])), "{message}");
        }
    }

    let history = orders.history("failed").await.unwrap();
    let steps: Vec<_> = history
        .iter()
        .map(|step| format!("{} {} {}", step.number, step.path, step.action))
        .collect();
    assert_eq!(
        steps,
        [
            "1 draft again",
            "2 draft enough",
            "3 price default",
            "4 [review] default",
            "5 settle/add_up default",
            "6 settle/pay default"
        ]
    );
}

#[tokio::test]
async fn the_runs_in_a_version_1_file_finish_without_repeating_work() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    fs::write(&path, include_bytes!("../../../fixtures/format-1.db")).unwrap();
    finish_runs(&path).await;
}

#[tokio::test]
async fn the_same_runs_written_today_finish_the_same_way() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    write_runs(&path).await;
    finish_runs(&path).await;
}
