//! Another process, which opens the store at its first argument and prints the status of its run.
//!
//! If there is a second argument, it first finishes a run of its own under that id.

use std::time::SystemTime;

use pocketflow::{Error, prelude::*};
use pocketflow_tests::open_store;

fn count(n: &mut u32) {
    *n += 1;
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(mut arguments: std::env::Args) -> Result<(), Error> {
    let location = arguments.next().expect("a store's path or URL");
    let store = open_store(&location, None::<fn() -> SystemTime>);
    if let Some(id) = arguments.next() {
        let runs = flow! { count }.durable(store.clone(), "other");
        runs.start(id, 0).await?;
    }
    let runs = flow! { count }.durable(store, "simulated");
    for (id, status) in runs.list().await? {
        runs.history(id).await?;
        println!("{status:?}");
    }
    Ok(())
}
