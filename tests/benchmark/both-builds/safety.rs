//! Work whose time shows what safe defaults cost.

use std::time::Instant;

use anyhow::{Result, bail};
use pocketflow::prelude::*;
use pocketflow::{Outcome, Store};
use serde::{Deserialize, Serialize};

#[derive(Action)]
enum Turn {
    Again,
    Stop,
}

fn turn(left: u64) -> Turn {
    if left > 0 { Turn::Again } else { Turn::Stop }
}

struct Step;

#[node]
impl Step {
    fn prep(left: &u64) -> u64 {
        *left
    }

    async fn exec(left: &u64) -> u64 {
        std::hint::black_box(left - 1)
    }

    fn post(left: &mut u64, now: u64) -> Turn {
        *left = now;
        turn(now)
    }
}

struct Items;

#[node(batch)]
impl Items {
    fn prep(count: &u64) -> std::ops::Range<u64> {
        0..*count
    }

    async fn exec(item: &u64) -> u64 {
        std::hint::black_box(item % 2)
    }

    fn post(count: &mut u64, odd: Vec<u64>) {
        *count = odd.iter().sum();
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Message {
    role: String,
    content: String,
}

/// Resumes runs that have a state of 1 MB and one step left.
async fn resumes(store: Store) -> Instant {
    let message = |number: usize| Message {
        role: "user".into(),
        content: format!("{number:04}").repeat(256),
    };
    let (chat, reply) = (Vec::from_iter((0..1000).map(message)), message(1000));
    let answer = move |chat: &mut Vec<Message>| chat.push(reply.clone());
    let chats = flow! { answer }.durable(store, "chats");
    let ids = Vec::from_iter((0..50).map(|id| id.to_string()));
    for id in &ids {
        chats.start(id, chat.clone()).enqueue().await.unwrap();
    }
    let began = Instant::now();
    for id in &ids {
        let outcome = chats.resume(id).await.unwrap();
        assert!(matches!(outcome, Outcome::Finished { state, .. } if state.len() == 1001));
    }
    began
}

/// A durable batch of 10,000 items of 10 ms, 100 at a time.
#[cfg(feature = "checkout")]
macro_rules! durable_batch {
    ($store:expr $(, $option:ident)?) => {{
        struct Calls;
        #[node(batch, concurrency = 100 $(, $option)?)]
        impl Calls {
            fn prep(count: &usize) -> std::ops::Range<usize> {
                0..*count
            }
            async fn exec(_: &usize, cx: &NodeContext) -> String {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
                cx.key()
            }
            fn post(count: &mut usize, keys: Vec<String>) {
                assert_eq!(keys.len(), *count);
            }
        }
        let (calls, began) = (Calls.durable($store, "calls"), Instant::now());
        calls.start("batch", 10_000).await.unwrap();
        began
    }};
}

pub async fn seconds(work: &str, store: Store) -> Result<f64> {
    let (mut count, mut began) = (5_000_000, Instant::now());
    match work {
        "steps" => flow! { Step - "again" >> Step }.run(&mut count).await?,
        "observed steps" => {
            flow! { Step - "again" >> Step }
                .run(&mut count)
                .observe(|event| _ = std::hint::black_box(event))
                .await?
        }
        "items" => Items.run(&mut count).await?,
        "resumes" => began = resumes(store.clone()).await,
        #[cfg(feature = "checkout")]
        "saved batch" => began = durable_batch!(store.clone()),
        #[cfg(feature = "checkout")]
        "repeatable batch" => began = durable_batch!(store.clone(), repeatable),
        work => bail!("there is no work called {work:?}"),
    }
    Ok(began.elapsed().as_secs_f64())
}
