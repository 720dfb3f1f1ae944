//! What has arrived when a run stops is saved, and nothing new begins.

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use tokio::sync::Semaphore;

use crate::durable::fixtures::*;

/// A service whose replies all arrive in one instant.
#[derive(Clone)]
struct Service {
    calls: Calls,
    in_flight: Arc<AtomicUsize>,
    replies: Arc<Semaphore>,
}

impl Service {
    fn new() -> Self {
        Self {
            calls: Calls::default(),
            in_flight: Arc::default(),
            replies: Arc::new(Semaphore::new(0)),
        }
    }

    async fn call(&self, name: &str, cx: &NodeContext) -> Result<String, String> {
        let reply = self.calls.call(name, cx);
        self.in_flight.fetch_add(1, SeqCst);
        let _ = self.replies.acquire().await;
        reply
    }

    /// Finishes in the poll in which it lets the replies to `count` calls arrive.
    fn replies_to(&self, count: usize) -> impl Future<Output = ()> + Send + use<> {
        let service = self.clone();
        async move {
            while service.in_flight.load(SeqCst) < count {
                tokio::task::yield_now().await;
            }
            service.replies.close();
        }
    }
}

struct Fetch(Service, usize);

#[node(batch, checkpoint, concurrency = self.1)]
impl Fetch {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    async fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call(item, cx).await
    }

    fn post(_: &mut Trail, _: Trail) {}
}

struct One(Service, &'static str);

#[node(checkpoint)]
impl One {
    async fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        self.0.call(self.1, cx).await
    }

    fn post(_: &mut Trail, _: String) {}
}

fn items(count: usize) -> Trail {
    (0..count).map(|n| n.to_string()).collect()
}

#[tokio::test]
async fn replies_behind_a_failed_one_are_saved() {
    // The larger batch is more than tokio lets a task take in one turn.
    for count in [20, 400] {
        let (disk, service) = (Disk::new(), Service::new());
        let runs = Fetch(service.clone(), count).durable(disk.open(), "f");
        service.calls.fail_once("0");
        tokio::spawn(service.replies_to(count));
        fails(runs.start("r", items(count + 5)).await, ErrorKind::Failed);
        assert_eq!(
            service.calls.names(),
            items(count),
            "an item began after the failure"
        );
        finished(runs.resume("r").await);
        assert_eq!(service.calls.names().len(), count + 5 + 1);
    }
}

#[tokio::test]
async fn replies_that_come_with_a_cancellation_are_saved() {
    let (disk, service) = (Disk::new(), Service::new());
    let runs = Fetch(service.clone(), 20).durable(disk.open(), "f");
    let cancelled = runs.start("r", items(25)).cancel_on(service.replies_to(20));
    fails(cancelled.await, ErrorKind::Cancelled);
    assert_eq!(service.calls.names(), items(20));
    finished(runs.resume("r").await);
    assert_eq!(service.calls.names(), items(25));
}

#[tokio::test]
async fn a_branch_saves_its_replies_when_another_fails() {
    let (disk, service) = (Disk::new(), Service::new());
    let (bad, good) = (One(service.clone(), "bad"), One(service.clone(), "good"));
    let many = Fetch(service.clone(), 5);
    let runs = flow! { [bad, good, many] }.durable(disk.open(), "f");
    service.calls.fail_once("bad");
    tokio::spawn(service.replies_to(7));
    fails(runs.start("r", items(5)).await, ErrorKind::Failed);
    finished(runs.resume("r").await);
    assert_eq!(service.calls.names()[7..], ["bad"]);
}

#[tokio::test]
async fn a_sub_flow_saves_the_step_that_has_its_reply_and_begins_no_other() {
    struct Plain(Service);
    #[node]
    impl Plain {
        async fn exec(&self, cx: &NodeContext) -> Result<(), String> {
            self.0.call("first", cx).await.map(drop)
        }
    }
    let (disk, service) = (Disk::new(), Service::new());
    let (first, second) = (Plain(service.clone()), service.calls.work("second"));
    let runs = for_each(&["x", "y"], flow! { first >> second }).durable(disk.open(), "f");
    let cancelled = runs.start("r", vec![]).cancel_on(service.replies_to(2));
    fails(cancelled.await, ErrorKind::Cancelled);
    assert_eq!(service.calls.names(), ["first", "first"]);
    finished(runs.resume("r").await);
    assert_eq!(service.calls.names()[2..], ["second", "second"]);
}

#[tokio::test]
async fn a_failure_that_comes_with_a_cancellation_is_not_kept() {
    struct Lenient(Service);
    #[node(checkpoint, keep_going)]
    impl Lenient {
        async fn exec(&self, cx: &NodeContext) -> Result<String, String> {
            self.0.call("work", cx).await
        }
        fn post(trail: &mut Trail, result: Result<String, Error>) {
            trail.extend(result);
        }
    }
    let (disk, service) = (Disk::new(), Service::new());
    let runs = Lenient(service.clone()).durable(disk.open(), "f");
    service.calls.fail_once("work");
    let cancelled = runs.start("r", vec![]).cancel_on(service.replies_to(1));
    fails(cancelled.await, ErrorKind::Cancelled);
    assert_eq!(finished(runs.resume("r").await), ["work"]);
}
