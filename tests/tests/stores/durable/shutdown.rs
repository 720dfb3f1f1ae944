//! A runtime that is dropped under a run leaves it as a crash does.

use std::future::Future;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Status};

use crate::durable::fixtures::*;

/// Polls `future` inside a runtime that has been shut down, as a task's last poll may be.
fn after_shutdown<F: Future>(future: F) -> F::Output {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let handle = runtime.handle().clone();
    drop(runtime);
    let (_entered, mut future) = (handle.enter(), pin!(future));
    loop {
        if let Poll::Ready(output) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return output;
        }
        std::thread::yield_now();
    }
}

fn assert_left_as_by_a_crash(node: impl Node<Trail> + 'static) {
    let disk = Disk::new();
    let runs = node.durable(disk.open(), "f");
    let error = fails(
        after_shutdown(runs.start("r", vec![])),
        ErrorKind::Cancelled,
    );
    assert_says(&error, "shutting down");
    assert_eq!(after_shutdown(runs.status("r")).unwrap(), Status::Ready);
    assert_eq!(finished(runs.resume("r").blocking()), ["work"]);
}

struct Rescued;

#[node(blocking, attempts = 2)]
impl Rescued {
    fn exec() -> String {
        "work".into()
    }

    fn fallback(_: Error) -> String {
        "fallback".into()
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

#[test]
fn a_blocking_try_that_never_began_gets_no_fallback() {
    assert_left_as_by_a_crash(Rescued);
    let mut trail = Trail::new();
    fails(
        after_shutdown(Rescued.run(&mut trail).into_future()),
        ErrorKind::Cancelled,
    );
    assert_eq!(trail, Trail::new());
}

#[test]
fn an_error_that_the_shutdown_caused_is_not_kept() {
    struct Spawns;
    #[node(checkpoint, keep_going)]
    impl Spawns {
        async fn exec() -> Result<String, tokio::task::JoinError> {
            tokio::spawn(async { "work".to_owned() }).await
        }
        fn post(trail: &mut Trail, result: Result<String, Error>) {
            trail.extend(result);
        }
    }
    assert_left_as_by_a_crash(Spawns);
}
