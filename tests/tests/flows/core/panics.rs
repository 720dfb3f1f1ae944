use std::panic::{AssertUnwindSafe, catch_unwind};

use pocketflow::Error;
use pocketflow::prelude::*;
use pocketflow_tests::Recorder;

use crate::core::fixtures::{Log, Status, first, last};

fn panic_of<T>(run: impl FnOnce() -> T) -> &'static str {
    let panic = catch_unwind(AssertUnwindSafe(run)).err().unwrap();
    panic.downcast_ref::<&str>().unwrap()
}

#[test]
fn a_panic_unwinds_to_the_caller_with_no_retry_and_no_fallback() {
    struct Buggy;
    #[node(attempts = 3, timeout = "1h")]
    impl Buggy {
        async fn exec() -> Result<(), Status> {
            panic!("a bug")
        }
        fn fallback(_: &(), _: Error) {}
    }
    let inner = flow! { first >> Buggy };
    let flow = flow! { inner >> last };
    let (mut log, events) = (Log::new(), Recorder::default());
    assert_eq!(
        panic_of(|| flow.run(&mut log).observe(events.observer()).blocking()),
        "a bug"
    );
    assert_eq!(log, ["first"]);
    assert!(events.waits().is_empty());
}

#[test]
fn a_flow_still_works_after_a_panic() {
    let picky = |log: &mut Log| assert!(log.len() > 1, "too short");
    let (flow, mut log) = (flow! { first >> picky >> last }, Log::new());
    assert_eq!(panic_of(|| flow.run(&mut log).blocking()), "too short");
    flow.run(&mut log).blocking().unwrap();
    assert_eq!(log, ["first", "first", "last"]);
}

#[test]
fn a_panic_in_an_observer_unwinds_to_the_caller() {
    let (flow, mut log) = (flow! { first }, Log::new());
    let run = flow.run(&mut log).observe(|_| panic!("a bug"));
    assert_eq!(panic_of(|| run.blocking()), "a bug");
}

#[tokio::test]
#[should_panic(expected = "runtime")]
async fn blocking_panics_in_async_code() {
    let _ = flow! { first }.run(&mut Log::new()).blocking();
}
