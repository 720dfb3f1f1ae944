//! Measures a step's latency beside SQLite's, and what more workers do for a batch that waits on I/O.
//! It needs `temporal` on the `PATH`.

#[path = "../tests/server/dev_server.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod dev_server;

use std::time::{Duration, Instant};

use pocketflow::prelude::*;
use pocketflow::{Error, Outcome, Store};
use pocketflow_temporal::Temporal;
use tokio::process::Command;

use dev_server::DevServer;

const STEPS: u32 = 200;
const ITEMS: u32 = 600;
const ITEM_TIME: Duration = Duration::from_millis(500);
const SLOTS: usize = 10;
const ROUNDS: usize = 3;

#[derive(Action)]
enum Count {
    More,
    Done,
}

fn count_up() -> impl Node<u32> {
    fn count(count: &mut u32) -> Count {
        *count += 1;
        if *count < STEPS {
            Count::More
        } else {
            Count::Done
        }
    }
    flow! { count - "more" >> count }
}

struct Wait;

#[node(batch, concurrency = 100)]
impl Wait {
    fn prep(_: &u32) -> Vec<u32> {
        (0..ITEMS).collect()
    }

    async fn exec(item: &u32) -> u32 {
        tokio::time::sleep(ITEM_TIME).await;
        *item
    }

    fn post(in_place: &mut u32, items: Vec<u32>) {
        *in_place = items
            .into_iter()
            .zip(0..)
            .map(|(item, place)| u32::from(item == place))
            .sum();
    }
}

/// The median time of runs that must end with `expected`, in seconds.
async fn median<F: Future<Output = Result<Outcome<u32>, Error>>>(
    expected: u32,
    start: impl Fn(String) -> F,
) -> f64 {
    let mut times = Vec::new();
    for round in 0..ROUNDS {
        let began = Instant::now();
        let outcome = start(round.to_string()).await.unwrap();
        times.push(began.elapsed());
        assert!(matches!(outcome, Outcome::Finished { state, .. } if state == expected));
    }
    times.sort();
    times[ROUNDS / 2].as_secs_f64()
}

/// The same, on a fresh server with `workers` worker processes.
async fn on_temporal(workers: usize, flow: &str, expected: u32) -> f64 {
    let server = DevServer::start().await;
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg("worker")
        .env("TEMPORAL_ADDRESS", server.address())
        .kill_on_drop(true);
    let _workers: Vec<_> = (0..workers).map(|_| command.spawn().unwrap()).collect();
    let runs = server.connect().await.client(flow);
    median(expected, |id| runs.start(id, 0)).await
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    if std::env::args().any(|argument| argument == "worker") {
        let worker = Temporal::connect().await?.worker().slots(SLOTS);
        return worker
            .register("loop", count_up())
            .register("batch", Wait)
            .run()
            .await;
    }

    let folder = tempfile::tempdir().unwrap();
    let runs = count_up().durable(Store::open(folder.path().join("runs.db"))?, "loop");
    let per_step = |seconds: f64| 1000.0 * seconds / f64::from(STEPS);
    let local = per_step(median(STEPS, |id| runs.start(id, 0)).await);
    let remote = per_step(on_temporal(1, "loop", STEPS).await);
    println!(
        "A step: {remote:.1} ms on Temporal, {local:.2} ms on SQLite: {:.0}×",
        remote / local
    );

    let (one, three) = (
        on_temporal(1, "batch", ITEMS).await,
        on_temporal(3, "batch", ITEMS).await,
    );
    println!(
        "{ITEMS} items of {ITEM_TIME:?}, {SLOTS} slots a worker: {one:.1} s on one worker, {three:.1} s on three: {:.2}×",
        one / three
    );
    Ok(())
}
