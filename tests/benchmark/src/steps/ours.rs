//! The loop by hand and with this library, over the same functions.

use anyhow::{Result, ensure};
use pocketflow::prelude::*;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

struct Counter {
    count: u64,
    rounds: u64,
}

#[derive(Action)]
enum Next {
    Again,
    Done,
}

// Without `black_box`, the compiler would replace the loop with its result.
fn add(counter: &mut Counter) {
    black_box(counter).count += 1;
}

fn check(counter: &mut Counter) -> Next {
    let counter = black_box(counter);
    if counter.count < counter.rounds {
        Next::Again
    } else {
        Next::Done
    }
}

async fn add_async(counter: &mut Counter) {
    add(counter)
}

async fn check_async(counter: &mut Counter) -> Next {
    check(counter)
}

struct Add;

#[node]
impl Add {
    fn prep(counter: &Counter) -> u64 {
        black_box(counter).count
    }

    async fn exec(count: &u64) -> u64 {
        count + 1
    }

    fn post(counter: &mut Counter, count: u64) {
        counter.count = count;
    }
}

struct Check;

#[node]
impl Check {
    fn prep(counter: &Counter) -> (u64, u64) {
        let counter = black_box(counter);
        (counter.count, counter.rounds)
    }

    async fn exec((count, rounds): &(u64, u64)) -> bool {
        count < rounds
    }

    fn post(_: &mut Counter, is_short: bool) -> Next {
        if is_short { Next::Again } else { Next::Done }
    }
}

pub async fn sync_by_hand(rounds: u64) -> Result<u64> {
    let mut counter = Counter { count: 0, rounds };
    loop {
        add(&mut counter);
        if let Next::Done = check(&mut counter) {
            return Ok(counter.count);
        }
    }
}

pub async fn async_by_hand(rounds: u64) -> Result<u64> {
    let mut counter = Counter { count: 0, rounds };
    loop {
        add_async(&mut counter).await;
        if let Next::Done = check_async(&mut counter).await {
            return Ok(counter.count);
        }
    }
}

pub async fn sync_nodes(rounds: u64) -> Result<u64> {
    plain(flow! { add >> check; check - "again" >> add }, rounds).await
}

pub async fn async_nodes(rounds: u64) -> Result<u64> {
    plain(
        flow! { add_async >> check_async; check_async - "again" >> add_async },
        rounds,
    )
    .await
}

pub async fn three_phases(rounds: u64) -> Result<u64> {
    plain(flow! { Add >> Check; Check - "again" >> Add }, rounds).await
}

pub async fn sync_observed(rounds: u64) -> Result<u64> {
    observed(flow! { add >> check; check - "again" >> add }, rounds).await
}

pub async fn async_observed(rounds: u64) -> Result<u64> {
    observed(
        flow! { add_async >> check_async; check_async - "again" >> add_async },
        rounds,
    )
    .await
}

async fn plain(flow: impl Node<Counter>, rounds: u64) -> Result<u64> {
    let mut counter = Counter { count: 0, rounds };
    flow.run(&mut counter).await?;
    Ok(counter.count)
}

async fn observed(flow: impl Node<Counter>, rounds: u64) -> Result<u64> {
    let mut counter = Counter { count: 0, rounds };
    let events = Arc::new(AtomicU64::new(0));
    let (total, mut seen) = (events.clone(), 0);
    flow.run(&mut counter)
        .max_steps(2 * rounds as usize)
        .observe(move |event| {
            black_box(event);
            seen += 1;
            total.store(seen, Relaxed);
        })
        .await?;
    // Each step starts and finishes, and the run ends.
    ensure!(
        events.load(Relaxed) == 4 * rounds + 1,
        "the observer missed events"
    );
    Ok(counter.count)
}
