//! Cancellation, time limits and step limits, inside items, sub-flows and branches.

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use pocketflow_tests::Recorder;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::parallel::fixtures::{
    Count, Each, Gauge, Numbers, Push, double, nap, naps, push_zero, secs, tree,
};

/// Stops `node` after five seconds in each of the two ways, and gives the path that both report.
async fn stopped_at(node: impl Node<Numbers>) -> String {
    let mut paths = Vec::new();
    for kind in [ErrorKind::Cancelled, ErrorKind::OutOfTime] {
        let (mut numbers, events, start) = (vec![1, 60], Recorder::default(), Instant::now());
        let run = node.run(&mut numbers).observe(events.observer());
        let run = match kind {
            ErrorKind::Cancelled => run.cancel_on(sleep(secs(5))),
            _ => run.timeout(secs(5)),
        };
        let error = run.await.unwrap_err();
        assert_eq!((error.kind(), start.elapsed()), (kind, secs(5)));
        assert_eq!(numbers, [1, 60]);
        assert!(
            events
                .outline()
                .ends_with(&[format!("failed {}", error.path()), "ended".into()])
        );
        paths.push(error.path().to_owned());
    }
    assert_eq!(paths[0], paths[1]);
    paths.remove(0)
}

#[tokio::test(start_paused = true)]
async fn a_stop_drops_the_item_in_flight() {
    let node = naps(2);
    assert_eq!(stopped_at(&node).await, "Naps[1]");
    assert_eq!(node.gauge.counts().running, 0);
}

#[tokio::test(start_paused = true)]
async fn a_stop_reaches_a_step_of_a_sub_flow() {
    assert_eq!(stopped_at(Each).await, "Each[1]/nap");
}

#[tokio::test(start_paused = true)]
async fn a_stop_reaches_a_branch_and_no_post_runs() {
    let (quick, slow) = (Push(1), Push(60));
    assert_eq!(
        stopped_at(flow! { [quick, slow] >> push_zero }).await,
        "slow"
    );
}

#[tokio::test]
async fn a_batch_of_sync_items_is_cancelled_before_its_next_item() {
    struct Busy(Notify, Gauge);
    #[node(batch)]
    impl Busy {
        fn prep(_: &()) -> std::ops::Range<u32> {
            0..1000
        }
        fn exec(&self, item: &u32) {
            let _running = self.1.enter();
            if *item == 9 {
                self.0.notify_one()
            }
        }
    }
    let node = Busy(Notify::new(), Gauge::default());
    let error = node
        .run(&mut ())
        .cancel_on(node.0.notified())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), node.1.counts().started),
        (ErrorKind::Cancelled, 10)
    );
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_one_step_however_many_items_it_has() {
    let mut numbers = vec![1; 100];
    naps(8).run(&mut numbers).max_steps(1).await.unwrap();
    assert_eq!(numbers, [10; 100]);
}

#[tokio::test(start_paused = true)]
async fn the_steps_of_every_sub_flow_count() {
    Each.run(&mut vec![1, 2]).max_steps(5).await.unwrap();
    let error = Each.run(&mut vec![1, 2]).max_steps(4).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::OutOfSteps, "Each[1]/double")
    );
}

#[tokio::test]
async fn the_step_limit_stops_a_recursion() {
    let error = Count.run(&mut tree(9, 1)).max_steps(2).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::OutOfSteps, "Count[0]/Count[0]/Count")
    );
}

#[tokio::test(start_paused = true)]
async fn each_branch_is_a_step_and_all_start_or_none() {
    let (a, b, c) = (Push(1), Push(2), Push(3));
    let (flow, mut numbers, events) = (flow! { [a, b, c] }, vec![], Recorder::default());
    let run = flow.run(&mut numbers).observe(events.observer());
    assert_eq!(
        run.max_steps(2).await.unwrap_err().kind(),
        ErrorKind::OutOfSteps
    );
    assert_eq!(events.outline(), ["failed c", "ended"]);
    flow.run(&mut numbers).max_steps(3).await.unwrap();
    assert_eq!(numbers, [1, 2, 3]);
}

/// Would swallow any error that it was shown.
struct Forgiving;

#[node(batch, concurrency = 2, keep_going)]
impl Forgiving {
    fn prep(numbers: &Numbers) -> Numbers {
        numbers.clone()
    }
    fn flow() -> impl Node<u64> {
        flow! { nap >> double }
    }
    fn fallback(_: &u64, error: Error) {
        panic!("`fallback` was shown {error:?}")
    }
    fn post(_: &mut Numbers, results: Vec<Result<u64, Error>>) {
        panic!("`post` was shown {results:?}")
    }
}

#[tokio::test(start_paused = true)]
async fn keep_going_and_fallback_hide_no_stop() {
    assert_eq!(stopped_at(Forgiving).await, "Forgiving[1]/nap");
}

#[tokio::test(start_paused = true)]
async fn keep_going_and_fallback_hide_no_step_limit() {
    let error = Forgiving
        .run(&mut vec![1; 9])
        .max_steps(4)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfSteps);
}

#[tokio::test]
async fn keep_going_hides_no_step_limit_that_a_run_inside_an_item_reaches() {
    struct Outer(Gauge);
    #[node(batch, attempts = 3, keep_going)]
    impl Outer {
        fn prep(numbers: &Numbers) -> &[u64] {
            numbers
        }
        async fn exec(&self, number: &u64, cx: &NodeContext) -> Result<(), Error> {
            let _running = self.0.enter();
            flow! { double }.run(&mut { *number }).within(cx).await
        }
        fn post(numbers: &mut Numbers, _: Vec<Result<(), Error>>) {
            numbers.clear()
        }
    }
    let (node, mut numbers) = (Outer(Gauge::default()), vec![1; 9]);
    let error = node.run(&mut numbers).max_steps(2).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::OutOfSteps, "Outer[1]/double")
    );
    assert_eq!((node.0.counts().started, numbers.len()), (2, 9));
}
#[tokio::test]
async fn no_item_starts_after_one_that_ignored_the_step_limit() {
    struct Careless(Gauge);
    #[node(batch)]
    impl Careless {
        fn prep(numbers: &Numbers) -> &[u64] {
            numbers
        }
        async fn exec(&self, number: &u64, cx: &NodeContext) {
            let _running = self.0.enter();
            let _ = flow! { double }.run(&mut { *number }).within(cx).await;
        }
    }
    let node = Careless(Gauge::default());
    let error = node.run(&mut vec![1; 9]).max_steps(2).await.unwrap_err();
    assert_eq!(
        (error.kind(), node.0.counts().started),
        (ErrorKind::OutOfSteps, 2)
    );
}
