//! The one-node loop whose saved steps are timed. It raises a count in a state that also holds text.

use std::time::Instant;

use anyhow::{Result, ensure};
use pocketflow::{Durable, Outcome, Store, prelude::*};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Counter {
    pub count: u64,
    steps: u64,
    rewrites: bool,
    text: String,
}

impl Counter {
    pub fn new(steps: u64, rewrites: bool) -> Self {
        Self {
            count: 0,
            steps,
            rewrites,
            text: text(0),
        }
    }
}

/// 1 KB of letters with no repeats for the store to share.
pub fn text(seed: u64) -> String {
    letters(seed, 1024)
}

pub fn letters(mut seed: u64, count: usize) -> String {
    let letter = |_| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        char::from(b'a' + ((seed >> 33) % 26) as u8)
    };
    (0..count).map(letter).collect()
}

#[derive(Action)]
enum Next {
    Again,
    Done,
}

fn tick(counter: &mut Counter) -> Next {
    counter.count += 1;
    if counter.rewrites {
        counter.text = text(counter.count);
    }
    if counter.count < counter.steps {
        Next::Again
    } else {
        Next::Done
    }
}

pub fn on(store: Store) -> Durable<Counter> {
    flow! { tick - "again" >> tick }.durable(store, "ticks")
}

/// The steps a second of `runs` concurrent runs, their starts included.
pub async fn step_rate(
    store: &Durable<Counter>,
    round: usize,
    runs: u64,
    state: Counter,
) -> Result<f64> {
    let ids: Vec<_> = (0..runs)
        .map(|run| format!("{round}-{runs}-{}-{run}", state.rewrites))
        .collect();
    let started = Instant::now();
    let tasks: Vec<_> = ids
        .iter()
        .map(|id| tokio::spawn(store.start(id, state.clone())))
        .collect();
    for task in tasks {
        ensure!(
            matches!(task.await??, Outcome::Finished { .. }),
            "a run did not finish"
        );
    }
    let seconds = started.elapsed().as_secs_f64();
    for id in &ids {
        let saved = (
            store.state(id).await?.count,
            store.history(id).await?.len() as u64,
        );
        ensure!(saved == (state.steps, state.steps), "run {id} lost steps");
    }
    Ok((runs * state.steps) as f64 / seconds)
}
