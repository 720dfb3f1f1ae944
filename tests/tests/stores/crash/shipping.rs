//! The flow under test: a loop, nesting, a `checkpoint` batch of sub-flows, a fan-out and gates.
//!
//! Each piece of work has a name of its own, which it logs and gives as its result. So a name in
//! the store is work that was saved, and a name that is logged twice is work that ran twice.

use std::sync::Arc;

use anyhow::bail;
use pocketflow::prelude::*;
use pocketflow::{Durable, Error, ErrorKind, Outcome, Question, Store};
use pocketflow_tests::Random;
use serde::{Deserialize, Serialize};

/// Hears the name and the key of each piece of work as it starts.
pub type Log = Arc<dyn Fn(&str, &str) + Send + Sync>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub round: u32,
    pub trail: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Parcel {
    label: String,
    trail: Vec<String>,
}

#[derive(Clone)]
struct Worker {
    log: Log,
    seed: u64,
}

impl Worker {
    /// Takes a seeded number of turns, so that each seed interleaves the work in another way.
    async fn work(&self, name: String, cx: &NodeContext) -> String {
        (self.log)(&name, &cx.key());
        let seed = name.bytes().fold(self.seed, |seed, byte| {
            seed.rotate_left(5) ^ u64::from(byte)
        });
        for _ in 0..=Random::new(seed).below(4) {
            tokio::task::yield_now().await;
        }
        name
    }
}

struct Task(Worker, &'static str);

#[node]
impl Task {
    fn prep(&self, order: &Order) -> String {
        format!("{}-{}", self.1, order.round)
    }
    async fn exec(&self, name: &str, cx: &NodeContext) -> String {
        self.0.work(name.to_owned(), cx).await
    }
    fn post(order: &mut Order, name: String) {
        order.trail.push(name);
    }
}

struct Branch(Worker, &'static str);

#[node(checkpoint)]
impl Branch {
    fn prep(&self, order: &Order) -> String {
        format!("{}-{}", self.1, order.round)
    }
    async fn exec(&self, name: &str, cx: &NodeContext) -> String {
        self.0.work(name.to_owned(), cx).await
    }
    fn post(order: &mut Order, name: String) {
        order.trail.push(name);
    }
}

struct Handle(Worker, &'static str);

#[node]
impl Handle {
    fn prep(&self, parcel: &Parcel) -> String {
        format!("{}-{}", self.1, parcel.label)
    }
    async fn exec(&self, name: &str, cx: &NodeContext) -> anyhow::Result<String> {
        let name = self.0.work(name.to_owned(), cx).await;
        if name == "seal-1c" {
            bail!("{name}");
        }
        Ok(name)
    }
    fn post(parcel: &mut Parcel, name: String) {
        parcel.trail.push(name);
    }
}

#[derive(Action)]
enum Route {
    Home,
    Abroad,
}

fn route(parcel: &mut Parcel) -> Route {
    if ["0a", "0c"].contains(&parcel.label.as_str()) {
        Route::Abroad
    } else {
        Route::Home
    }
}

struct Declare;

#[node(ask)]
impl Declare {
    fn prep(parcel: &Parcel) -> String {
        format!("declare-{}?", parcel.label)
    }
    fn post(parcel: &mut Parcel, answer: String) {
        parcel.trail.push(answer);
    }
}

struct Pack(Worker);

#[node(batch, checkpoint, keep_going, concurrency = 2)]
impl Pack {
    fn prep(order: &Order) -> [Parcel; 3] {
        ['a', 'b', 'c'].map(|letter| Parcel {
            label: format!("{}{letter}", order.round),
            trail: Vec::new(),
        })
    }
    fn flow(&self) -> impl Node<Parcel> {
        let [weigh, seal] = ["weigh", "seal"].map(|verb| Handle(self.0.clone(), verb));
        flow! {
            weigh >> route;
            route - "abroad" >> Declare >> seal;
            route - "home" >> seal;
        }
    }
    fn post(order: &mut Order, parcels: Vec<Parcel>, results: Vec<Result<(), Error>>) {
        for (parcel, result) in parcels.into_iter().zip(results) {
            order.trail.extend(parcel.trail);
            order
                .trail
                .extend(result.err().map(|error| error.to_string()));
        }
    }
}

#[derive(Action)]
enum Next {
    Again,
    Done,
}

fn next_round(order: &mut Order) -> Next {
    order.round += 1;
    if order.round < 2 {
        Next::Again
    } else {
        Next::Done
    }
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(_: &Order) -> &'static str {
        "approve?"
    }
    fn post(order: &mut Order, answer: String) {
        order.trail.push(answer);
    }
}

pub fn flow(log: Log, seed: u64) -> impl Node<Order> {
    let worker = Worker { log, seed };
    let [pick, pay, thank] = ["pick", "pay", "thank"].map(|verb| Task(worker.clone(), verb));
    let [quote, insure] = ["quote", "insure"].map(|verb| Branch(worker.clone(), verb));
    let pack = Pack(worker);
    let ship = flow! { pick >> pack >> [quote, insure] };
    let settle = flow! { Approve >> pay };
    flow! {
        ship >> next_round;
        next_round - "again" >> ship;
        next_round - "done" >> settle >> thank;
    }
}

pub fn durable(store: Store, log: &Log, seed: u64) -> Durable<Order> {
    flow(Arc::clone(log), seed).durable(store, "shipping")
}

/// An answer is a name too, and is logged as work is: giving one twice is a cost of a crash.
pub fn answer_to(question: &Question) -> String {
    question.value.as_str().unwrap().replace('?', "!")
}

/// Takes a run to its end from wherever it stands, starting it if need be.
pub async fn finish(
    orders: &Durable<Order>,
    id: &str,
    log: &Log,
    observer: impl FnMut(&pocketflow::Event) + Clone + Send + 'static,
) -> Result<Order, Error> {
    let mut drive = match orders.status(id).await {
        Err(error) if error.kind() == ErrorKind::NotFound => orders.start(id, Order::default()),
        status => status.map(|_| orders.resume(id))?,
    };
    loop {
        match drive.observe(observer.clone()).await? {
            Outcome::Finished { state, .. } => return Ok(state),
            Outcome::Paused { questions, .. } => {
                let question = questions.last().expect("a paused run has a question");
                let answer = answer_to(question);
                log(&answer, &answer);
                drive = orders.answer(id, &question.id, answer);
            }
        }
    }
}
