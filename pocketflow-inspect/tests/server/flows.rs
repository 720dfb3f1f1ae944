//! The flows whose runs are looked at.

use std::path::Path;

use pocketflow::prelude::*;
use pocketflow::{Durable, Store};

struct Ask;

#[node(ask)]
impl Ask {
    fn prep(_: &Vec<u128>) -> &'static str {
        "How many?"
    }

    fn post(numbers: &mut Vec<u128>, number: u128) -> Result<(), &'static str> {
        numbers.push(number);
        if number == 0 {
            Err("that is too few")
        } else {
            Ok(())
        }
    }
}

struct Hear;

#[node(signal = "more")]
impl Hear {
    fn post(numbers: &mut Vec<u128>, more: Vec<u128>) {
        numbers.extend(more);
    }
}

/// It asks for a number, and then waits for a signal with more.
pub fn asking(path: &Path) -> Durable<Vec<u128>> {
    flow! { Ask >> Hear }
        .durable(Store::open(path).unwrap(), "asking")
        .recorded()
}

#[derive(Action)]
pub enum Next {
    Again,
    Done,
}

pub struct Count;

#[node(record, batch, checkpoint)]
impl Count {
    /// The inputs are long enough to be recorded as changes to earlier ones.
    fn prep(left: &u32) -> Vec<String> {
        vec![format!("{left} {}", "words ".repeat(400))]
    }

    async fn exec(text: &str) -> u32 {
        text.split(' ').next().unwrap().parse().unwrap()
    }

    fn post(left: &mut u32, _: Vec<u32>) -> Next {
        *left -= 1;
        if *left > 0 { Next::Again } else { Next::Done }
    }
}

/// It counts down, a step for each number.
pub fn counting(path: &Path) -> Durable<u32> {
    let flow = flow! { Count - "again" >> Count; Count - "done" >> return };
    flow.durable(Store::open(path).unwrap(), "counting")
        .recorded()
}
