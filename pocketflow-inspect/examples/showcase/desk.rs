//! A flow that streams, can be stopped, and asks for answers of several types.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pocketflow::{Limit, prelude::*};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Order {
    /// `Speak` goes on once this file exists.
    pub cue: PathBuf,
    pub log: Vec<String>,
}

pub fn flow(model: Limit) -> impl Node<Order> {
    let speak = Speak(model);
    flow! {
        speak >> Confirm >> Count >> Sign >> Remark;
        speak - Signal("stop") >> stopped;
    }
}

/// Another build of the flow, which lacks its nodes.
pub fn other_build() -> impl Node<Order> {
    flow! { Remark }
}

struct Speak(Limit);

#[node(record, attempts = 2, permit = self.0.acquire(cx))]
impl Speak {
    fn prep(order: &Order) -> &Path {
        &order.cue
    }

    async fn exec(cue: &Path, cx: &NodeContext) -> Result<String, &'static str> {
        if cx.attempt() == 1 {
            cx.emit("A false start");
            return Err("the line went dead");
        }
        cx.emit("The kettle ");
        while !cue.exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        cx.emit("has boiled.");
        Ok("The kettle has boiled.".into())
    }

    fn post(order: &mut Order, said: String) {
        order.log.push(said);
    }
}

fn stopped(order: &mut Order, reason: String) {
    order.log.push(reason);
}

struct Confirm;

#[node(ask)]
impl Confirm {
    fn prep(_: &Order) -> &'static str {
        "Shall I make tea?"
    }

    fn post(order: &mut Order, is_wanted: bool) {
        order.log.push(format!("wanted: {is_wanted}"));
    }
}

struct Count;

#[node(ask)]
impl Count {
    fn prep(_: &Order) -> &'static str {
        "How many cups?"
    }

    fn post(order: &mut Order, cups: u8) -> Result<(), &'static str> {
        order.log.push(format!("cups: {cups}"));
        if cups > 12 {
            Err("the pot holds twelve cups")
        } else {
            Ok(())
        }
    }
}

#[derive(Debug, Deserialize)]
enum Milk {
    None,
    Oat,
}

#[derive(Deserialize)]
struct Signature {
    name: String,
    milk: Milk,
    sugars: Option<u8>,
}

struct Sign;

#[node(ask)]
impl Sign {
    fn prep(_: &Order) -> &'static str {
        "Who is it for?"
    }

    fn post(order: &mut Order, Signature { name, milk, sugars }: Signature) {
        order.log.push(format!("{name}, {milk:?}, {sugars:?}"));
    }
}

struct Remark;

#[node(ask)]
impl Remark {
    fn prep(_: &Order) -> &'static str {
        "Anything else?"
    }

    fn post(order: &mut Order, remark: String) {
        order.log.push(remark);
    }
}
