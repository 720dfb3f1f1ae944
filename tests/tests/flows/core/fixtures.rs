//! Small nodes and an error that many topics use.

use std::fmt;
use std::time::Duration;

use pocketflow::prelude::*;

/// A state that lists the steps that have finished.
pub type Log = Vec<&'static str>;

pub fn first(log: &mut Log) {
    log.push("first");
}

pub fn second(log: &mut Log) {
    log.push("second");
}

pub fn last(log: &mut Log) {
    log.push("last");
}

/// Takes a minute.
pub struct Slow;

#[node]
impl Slow {
    async fn exec() {
        tokio::time::sleep(secs(60)).await;
    }

    fn post(log: &mut Log) {
        log.push("slow");
    }
}

/// Fails three times, a minute apart.
pub struct Down;

#[node(attempts = 3, wait = "1m")]
impl Down {
    fn exec() -> Result<(), Status> {
        Err(Status(503))
    }

    fn post(log: &mut Log) {
        log.push("down");
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status(pub u16);

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "status {}", self.0)
    }
}

impl std::error::Error for Status {}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
