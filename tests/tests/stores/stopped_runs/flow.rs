//! The flow of the stopped runs. It stands for a user's program, so it never changes.

use pocketflow::Error;
use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use super::work::Services;

#[derive(Serialize, Deserialize, Default, Debug, PartialEq)]
pub struct Order {
    pub log: Vec<String>,
}

impl Order {
    fn log_sorted(&mut self, lines: impl IntoIterator<Item = String>) {
        let mut lines: Vec<_> = lines.into_iter().collect();
        lines.sort();
        self.log.push(lines.join(", "));
    }
}

#[derive(Serialize, Deserialize)]
struct Parcel {
    name: String,
    log: Vec<String>,
}

fn parcels(services: &Services, names: &[&str]) -> Vec<Parcel> {
    let parcel = |name| Parcel {
        name,
        log: Vec::new(),
    };
    services.items(names).into_iter().map(parcel).collect()
}

/// Two are equal, and must still have a key each.
const GOODS: [&str; 4] = ["book", "book", "lamp", "vase"];

/// A plain batch.
struct Price(Services);

#[node(record, batch, concurrency = 4, attempts = 2, wait = "1h")]
impl Price {
    fn prep(&self, _: &Order) -> Vec<String> {
        self.0.items(&GOODS)
    }
    async fn exec(&self, good: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call(format!("price {good}"), cx).await
    }
    fn post(order: &mut Order, prices: Vec<String>) {
        order.log_sorted(prices);
    }
}

/// A `checkpoint` batch that keeps the failure of one item.
struct Reserve(Services);

#[node(record, batch, checkpoint, keep_going, concurrency = 4)]
impl Reserve {
    fn prep(&self, _: &Order) -> Vec<String> {
        self.0.items(&GOODS)
    }
    async fn exec(&self, good: &str, cx: &NodeContext) -> Result<String, String> {
        let reply = self.0.call(format!("reserve {good}"), cx).await?;
        match good {
            "vase" => Err("sold out".into()),
            _ => Ok(reply),
        }
    }
    fn post(order: &mut Order, results: Vec<Result<String, Error>>) {
        let line = |result: Result<_, Error>| result.unwrap_or_else(|e| format!("{:?}", e.kind()));
        order.log_sorted(results.into_iter().map(line));
    }
}

/// A branch without `checkpoint`.
struct PlainBranch(Services, &'static str);

#[node(record)]
impl PlainBranch {
    async fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        self.0.call(self.1.into(), cx).await
    }
    fn post(order: &mut Order, reply: String) {
        order.log.push(reply);
    }
}

/// A branch with `checkpoint`.
struct SavedBranch(Services, &'static str);

#[node(record, checkpoint)]
impl SavedBranch {
    async fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        self.0.call(self.1.into(), cx).await
    }
    fn post(order: &mut Order, reply: String) {
        order.log.push(reply);
    }
}

/// A step of a sub-flow.
struct Handle(Services, &'static str);

#[node(record)]
impl Handle {
    fn prep(&self, parcel: &Parcel) -> String {
        format!("{} {}", self.1, parcel.name)
    }
    async fn exec(&self, work: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call(work.into(), cx).await
    }
    fn post(parcel: &mut Parcel, reply: String) {
        parcel.log.push(reply);
    }
}

fn two_steps(services: &Services, verbs: [&'static str; 2]) -> impl Node<Parcel> + use<> {
    let [first, second] = verbs.map(|verb| Handle(services.clone(), verb));
    flow! { first >> second }
}

/// A sub-flow without `checkpoint`.
struct Write(Services);

#[node]
impl Write {
    fn prep(&self, _: &Order) -> Parcel {
        parcels(&self.0, &["card"]).remove(0)
    }
    fn flow(&self) -> impl Node<Parcel> {
        two_steps(&self.0, ["print", "fold"])
    }
    fn post(order: &mut Order, card: Parcel) {
        order.log_sorted(card.log);
    }
}

/// A plain batch of sub-flows.
struct Wrap(Services);

#[node(batch, concurrency = 2)]
impl Wrap {
    fn prep(&self, _: &Order) -> Vec<Parcel> {
        parcels(&self.0, &["gift", "sample"])
    }
    fn flow(&self) -> impl Node<Parcel> {
        two_steps(&self.0, ["wrap", "tie"])
    }
    fn post(order: &mut Order, parcels: Vec<Parcel>) {
        order.log_sorted(parcels.into_iter().flat_map(|parcel| parcel.log));
    }
}

/// A gate in a sub-flow.
struct Inspect;

#[node(ask)]
impl Inspect {
    fn prep(parcel: &Parcel) -> String {
        format!("inspect {}", parcel.name)
    }
    fn post(parcel: &mut Parcel, answer: String) {
        parcel.log.push(answer);
    }
}

/// A `checkpoint` batch of sub-flows.
struct Pack(Services);

#[node(batch, checkpoint, concurrency = 2)]
impl Pack {
    fn prep(&self, _: &Order) -> Vec<Parcel> {
        parcels(&self.0, &["box", "crate"])
    }
    fn flow(&self) -> impl Node<Parcel> {
        let close = two_steps(&self.0, ["fill", "tape"]);
        flow! { close >> Inspect }
    }
    fn post(order: &mut Order, parcels: Vec<Parcel>) {
        order.log_sorted(parcels.into_iter().flat_map(|parcel| parcel.log));
    }
}

#[derive(Serialize, Deserialize)]
struct Bill {
    cents: u64,
}

#[derive(Action)]
enum Charged {
    Invoice(Bill),
}

struct Charge(Services);

#[node(record, attempts = 3, wait = "1h")]
impl Charge {
    async fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        self.0.call("charge".into(), cx).await
    }
    fn post(order: &mut Order, reply: String) -> Charged {
        order.log.push(reply);
        Charged::Invoice(Bill { cents: 4200 })
    }
}

/// Takes an edge's data, and always fails.
struct Invoice(Services);

#[node(record)]
impl Invoice {
    fn prep(_: &Order, bill: Bill) -> u64 {
        bill.cents
    }
    async fn exec(&self, cents: &u64, cx: &NodeContext) -> Result<(), String> {
        self.0.call(format!("invoice {cents}"), cx).await?;
        Err("out of paper".into())
    }
}

/// Takes the error of an `Err` edge.
struct Apologise(Services);

#[node(record)]
impl Apologise {
    fn prep(_: &Order, error: Error) -> String {
        format!("{:?} at {}: {error}", error.kind(), error.path())
    }
    async fn exec(&self, cause: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call("apologise".into(), cx).await?;
        Ok(cause.into())
    }
    fn post(order: &mut Order, cause: String) {
        order.log.push(cause);
    }
}

struct Approve;

#[node(ask, deadline = "2d")]
impl Approve {
    fn prep(_: &Order) -> &'static str {
        "approve"
    }
    fn post(order: &mut Order, answer: Option<String>) {
        order.log.push(answer.unwrap_or("nobody approved".into()));
    }
}

struct Settle;

#[node(sleep = "1d")]
impl Settle {}

struct Track;

#[node(signal = "scanned", deadline = "7d")]
impl Track {
    fn post(order: &mut Order, place: Option<String>) {
        order.log.push(place.unwrap_or("lost".into()));
    }
}

pub fn flow(services: &Services) -> impl Node<Order> + use<> {
    let new = || services.clone();
    let (price, reserve) = (Price(new()), Reserve(new()));
    let (weigh, measure) = (PlainBranch(new(), "weigh"), PlainBranch(new(), "measure"));
    let (insure, label) = (SavedBranch(new(), "insure"), SavedBranch(new(), "label"));
    let (write, wrap, pack) = (Write(new()), Wrap(new()), Pack(new()));
    let (charge, invoice, apologise) = (Charge(new()), Invoice(new()), Apologise(new()));
    let billing = flow! { charge - "invoice" >> invoice; invoice - Err >> apologise };
    let (leave, arrive) = (Track, Track);
    flow! {
        price >> reserve >> [weigh, measure, insure, label] >> write >> wrap >> pack >> billing;
        billing >> Approve >> Settle >> leave >> arrive;
    }
}
