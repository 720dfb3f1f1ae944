use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;

#[tokio::test]
async fn a_failed_run_resumes_at_the_failed_step_of_a_nested_flow() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (first, inner, last) = (calls.work("first"), three_steps(&calls), calls.work("last"));
    let middle = flow! { inner };
    let runs = flow! { first >> middle >> last }.durable(disk.open(), "f");
    calls.fail_once("b");
    let error = fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    assert_eq!(error.path(), "middle/inner/b");
    assert_eq!(runs.state("r").await.unwrap(), ["first", "a"]);
    assert_eq!(
        finished(runs.resume("r").await),
        ["first", "a", "b", "c", "last"]
    );
    assert_eq!(calls.names(), ["first", "a", "b", "b", "c", "last"]);
}

#[tokio::test]
async fn a_step_limit_counts_anew_for_each_call() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    fails(
        runs.start("r", vec![]).max_steps(1).await,
        ErrorKind::OutOfSteps,
    );
    fails(runs.resume("r").max_steps(1).await, ErrorKind::OutOfSteps);
    assert!(matches!(
        runs.status("r").await.unwrap(),
        Status::Failed { .. }
    ));
    assert_eq!(
        finished(runs.resume("r").max_steps(1).await),
        ["a", "b", "c"]
    );
    assert_eq!(calls.names(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_cancelled_run_repeats_only_the_step_in_flight() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let hold = Hold::new(&calls);
    let runs = hold.between_steps().durable(disk.open(), "f");
    let result = runs.start("r", vec![]).cancel_on(hold.entered()).await;
    assert_eq!(fails(result, ErrorKind::Cancelled).path(), "hold");
    assert_eq!(runs.status("r").await.unwrap(), Status::Cancelled);
    hold.release();
    assert_eq!(finished(runs.resume("r").await), ["a", "hold", "b"]);
    assert_eq!(calls.names(), ["a", "hold", "hold", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_out_of_time_can_be_resumed() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let hold = Hold::new(&calls);
    let runs = hold.between_steps().durable(disk.open(), "f");
    let result = runs
        .start("r", vec![])
        .timeout(Duration::from_secs(1))
        .await;
    fails(result, ErrorKind::OutOfTime);
    hold.release();
    assert_eq!(finished(runs.resume("r").await), ["a", "hold", "b"]);
    assert_eq!(calls.count("a"), 1);
}

#[tokio::test]
async fn a_fan_out_whose_second_post_fails_writes_nothing() {
    struct Spoil(Calls);
    #[node]
    impl Spoil {
        fn post(&self, trail: &mut Trail, cx: &NodeContext) -> Result<(), String> {
            trail.push("spoil".to_owned());
            self.0.call("spoil", cx).map(drop)
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let (work, spoil) = (calls.saved_work("work"), Spoil(calls.clone()));
    let runs = flow! { [work, spoil] }.durable(disk.open(), "f");
    calls.fail_once("spoil");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    assert!(runs.state("r").await.unwrap().is_empty());
    assert_eq!(finished(runs.resume("r").await), ["work", "spoil"]);
    assert_eq!(calls.count("work"), 1);
}

#[tokio::test]
async fn a_panic_leaves_the_run_ready_at_its_last_saved_step() {
    fn explode(_: &mut Trail) {
        panic!("on purpose");
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let a = calls.work("a");
    let runs = flow! { a >> explode }.durable(disk.open(), "f");
    assert!(
        tokio::spawn(runs.start("r", vec![]))
            .await
            .unwrap_err()
            .is_panic()
    );
    assert_eq!(runs.status("r").await.unwrap(), Status::Ready);
    assert_eq!(runs.state("r").await.unwrap(), ["a"]);
}
