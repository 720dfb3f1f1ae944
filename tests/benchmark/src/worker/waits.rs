//! A flow that waits once, in the way that its state says, and notes how late it went on.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use pocketflow::{Durable, Outcome, Store, prelude::*};
use serde::{Deserialize, Serialize};

pub const SIGNAL: &str = "go";

#[derive(Debug, Serialize, Deserialize)]
pub enum Wait {
    Until(SystemTime),
    /// The answer is the time at which it was given.
    ForAnswer,
    /// The signal's value is the time at which it was sent.
    ForSignal,
    /// It could have gone on at this time.
    Over(SystemTime),
    Late(Duration),
}

#[derive(Action)]
enum Way {
    Sleep,
    Ask,
    Listen,
    Skip,
}

fn choose(wait: &mut Wait) -> Way {
    match wait {
        Wait::Until(_) => Way::Sleep,
        Wait::ForAnswer => Way::Ask,
        Wait::ForSignal => Way::Listen,
        Wait::Over(_) | Wait::Late(_) => Way::Skip,
    }
}

struct Sleep;

#[node(sleep)]
impl Sleep {
    fn prep(wait: &Wait) -> SystemTime {
        match wait {
            Wait::Until(due) => *due,
            _ => SystemTime::UNIX_EPOCH,
        }
    }
}

struct Ask;

#[node(ask)]
impl Ask {
    fn prep(_: &Wait) {}

    fn post(wait: &mut Wait, answered: SystemTime) {
        *wait = Wait::Over(answered);
    }
}

struct Listen;

#[node(signal = "go")]
impl Listen {
    fn post(wait: &mut Wait, sent: SystemTime) {
        *wait = Wait::Over(sent);
    }
}

/// A run that goes on early keeps its state, and so has no lateness.
fn note_lateness(wait: &mut Wait) {
    if let Wait::Until(since) | Wait::Over(since) = wait
        && let Ok(lateness) = since.elapsed()
    {
        *wait = Wait::Late(lateness);
    }
}

pub fn on(store: Store) -> Durable<Wait> {
    let flow = flow! {
        choose - "sleep" >> Sleep >> note_lateness;
        choose - "ask" >> Ask >> note_lateness;
        choose - "listen" >> Listen >> note_lateness;
        choose - "skip" >> note_lateness;
    };
    flow.durable(store, "waits")
}

/// Waits for a worker to finish the run.
pub async fn lateness(runs: &Durable<Wait>, id: &str) -> Result<Duration> {
    match tokio::time::timeout(Duration::from_secs(30), runs.wait(id)).await?? {
        Outcome::Finished {
            state: Wait::Late(lateness),
            ..
        } => Ok(lateness),
        outcome => bail!("run {id} ended as {outcome:?}"),
    }
}
