use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, EventKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

/// Always fails, and notes the number of each try.
#[derive(Clone, Default)]
struct Flaky(Arc<Mutex<Vec<u32>>>);

#[node(attempts = 3, wait = "1h")]
impl Flaky {
    fn exec(&self, cx: &NodeContext) -> Result<(), &'static str> {
        self.0.lock().unwrap().push(cx.attempt());
        Err("down")
    }

    fn post(_: &mut Trail) {}
}

impl Flaky {
    fn tries(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }
}

async fn until_retrying(worker: &Working) {
    until(async || {
        !worker
            .events(|kind| matches!(kind, EventKind::Retrying { .. }))
            .is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_restart_neither_calls_early_nor_grants_more_tries() {
    let (disk, clock, flaky) = (Disk::new(), Clock::new(), Flaky::default());
    let runs = flaky.clone().durable(clock.open(&disk), "runs");
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    let worker = Working::on(&runs);
    until_retrying(&worker).await;
    worker.shut_down().await;
    assert_eq!(runs.status("a").await.unwrap(), Status::Ready);

    let worker = Working::on(&runs);
    until(async || !worker.events(|kind| *kind == EventKind::Started).is_empty()).await;
    worker.shut_down().await;
    assert_eq!(flaky.tries(), [1]);

    clock.advance(HOUR);
    let worker = Working::on(&runs);
    until_retrying(&worker).await;
    worker.crash().await;
    clock.advance(HOUR);
    let worker = Working::on(&runs);
    assert_eq!(fails(runs.wait("a").await, ErrorKind::Failed).attempts(), 3);
    assert_eq!(flaky.tries(), [1, 2, 3]);

    runs.resume("a").enqueue().await.unwrap();
    until_retrying(&worker).await;
    assert_eq!(flaky.tries(), [1, 2, 3, 1]);
}

#[tokio::test]
async fn a_worker_goes_on_from_the_tries_that_a_caller_has_used() {
    let (disk, clock, flaky) = (Disk::new(), Clock::new(), Flaky::default());
    let runs = flaky.clone().durable(clock.open(&disk), "runs");
    let mut events = runs.start("a", trail(&[])).stream();
    while !matches!(
        events.next().await.unwrap().kind(),
        EventKind::Retrying { .. }
    ) {}
    drop(events);

    clock.advance(HOUR);
    until_retrying(&Working::on(&runs)).await;
    assert_eq!(flaky.tries(), [1, 2]);
}

#[tokio::test]
async fn an_explicit_resume_starts_afresh() {
    let flaky = Flaky::default();
    let runs = flaky.clone().durable(in_memory(), "runs");
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    for _ in 0..2 {
        let worker = Working::on(&runs);
        until_retrying(&worker).await;
        worker.shut_down().await;
        runs.resume("a").enqueue().await.unwrap();
    }
    assert_eq!(flaky.tries(), [1, 1]);
}

/// Its `fallback` stays in flight until the test lets it go.
#[derive(Clone)]
struct Rescued(Calls, Hold);

#[node(attempts = 2)]
impl Rescued {
    fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        self.0.call("try", cx).and(Err("down".to_owned()))
    }

    async fn fallback(&self, error: Error, cx: &NodeContext) -> Result<String, String> {
        self.1.pass(cx).await.map(|_| error.to_string())
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

#[tokio::test]
async fn a_crash_in_fallback_grants_no_more_tries() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let runs = Rescued(calls.clone(), hold.clone()).durable(in_memory(), "runs");
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    let worker = Working::on(&runs);
    hold.entered().await;
    worker.crash().await;
    let _worker = Working::on(&runs);
    hold.entered().await;
    hold.release();
    assert_eq!(
        finished(runs.wait("a").await),
        ["`Rescued` failed in exec after 2 tries: down"]
    );
    assert_eq!(calls.names(), ["try", "try", "hold", "hold"]);
}

#[tokio::test]
async fn each_item_has_its_own_count() {
    let (disk, clock, flaky) = (Disk::new(), Clock::new(), Flaky::default());
    let runs = for_each(&["a", "b"], flaky.clone()).durable(clock.open(&disk), "runs");
    runs.start("run", trail(&[])).enqueue().await.unwrap();
    for tries in [2, 4] {
        let worker = Working::on(&runs);
        until(async || flaky.tries().len() == tries).await;
        worker.shut_down().await;
        clock.advance(HOUR);
    }
    assert_eq!(flaky.tries(), [1, 1, 2, 2]);
}
