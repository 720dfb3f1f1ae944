//! A flow whose steps each wait, as for a model, and so hold a worker's slot but no core.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use pocketflow::{Durable, Store, prelude::*};

pub const STEPS: u64 = 3;
pub const WAIT: Duration = Duration::from_millis(100);

static CALLS: AtomicU64 = AtomicU64::new(0);

async fn call(count: &mut u64) {
    CALLS.fetch_add(1, Relaxed);
    tokio::time::sleep(WAIT).await;
    *count += 1;
}

pub fn on(store: Store) -> Durable<u64> {
    let (first, second, third) = (call, call, call);
    flow! { first >> second >> third }.durable(store, "slow_calls")
}

/// How many steps this process has begun.
pub fn calls() -> u64 {
    CALLS.load(Relaxed)
}
