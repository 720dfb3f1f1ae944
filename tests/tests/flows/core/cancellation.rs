use std::future::{pending, ready};

use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use pocketflow_tests::Recorder;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::core::fixtures::{Down, Log, Slow, Status, first, last, second, secs};

#[tokio::test(start_paused = true)]
async fn cancelling_during_a_nested_wait_returns_at_once_and_nothing_runs_afterwards() {
    let inner = flow! { Down >> second };
    let flow = flow! { first >> inner >> last };
    let (mut log, events, start) = (Log::new(), Recorder::default(), Instant::now());
    let error = flow
        .run(&mut log)
        .observe(events.observer())
        .cancel_on(sleep(secs(5)))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Cancelled, "inner/Down")
    );
    assert_eq!(start.elapsed(), secs(5));

    sleep(secs(3600)).await;
    assert_eq!(log, ["first"]);
    assert_eq!(
        events.outline()[2..],
        [
            "started inner/Down",
            "retrying inner/Down",
            "failed inner/Down",
            "ended"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn the_first_of_several_signals_drops_the_work_in_flight() {
    let (mut log, start) = (Log::new(), Instant::now());
    let run = Slow
        .run(&mut log)
        .cancel_on(sleep(secs(9)))
        .cancel_on(sleep(secs(2)));
    let error = run
        .cancel_on(pending::<()>())
        .timeout(secs(30))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), start.elapsed()),
        (ErrorKind::Cancelled, secs(2))
    );
    assert!(log.is_empty());
}

#[tokio::test]
async fn a_run_that_is_cancelled_already_takes_no_step() {
    let mut log = Log::new();
    let error = flow! { first }
        .run(&mut log)
        .cancel_on(ready(()))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), log), (ErrorKind::Cancelled, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_signal_that_never_comes_changes_nothing() {
    let mut log = Log::new();
    flow! { first >> Slow }
        .run(&mut log)
        .cancel_on(pending::<()>())
        .await
        .unwrap();
    assert_eq!(log, ["first", "slow"]);
}

#[tokio::test]
async fn an_endless_loop_of_sync_nodes_stops_before_its_next_step() {
    let stop = Notify::new();
    let count = |laps: &mut u32| {
        *laps += 1;
        if *laps == 1000 {
            stop.notify_one();
        }
    };
    let looping = flow! { count - _ >> count };
    let mut laps = 0;
    // The step limit turns a hang into a failure.
    let error = flow! { looping }
        .run(&mut laps)
        .cancel_on(stop.notified())
        .max_steps(100_000)
        .await
        .unwrap_err();
    assert_eq!((error.kind(), laps), (ErrorKind::Cancelled, 1000));
}

#[tokio::test]
async fn retries_with_no_wait_can_be_cancelled() {
    struct Hammer(Notify);
    #[node(attempts = 1000)]
    impl Hammer {
        fn exec(&self) -> Result<(), Status> {
            self.0.notify_one();
            Err(Status(503))
        }
    }
    let (node, events) = (Hammer(Notify::new()), Recorder::default());
    let error = node
        .run(&mut ())
        .observe(events.observer())
        .cancel_on(node.0.notified())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), events.waits().len()),
        (ErrorKind::Cancelled, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_leaves_the_finished_steps_in_the_state() {
    let (flow, mut log) = (flow! { first >> Slow >> last }, Log::new());
    tokio::time::timeout(secs(1), flow.run(&mut log))
        .await
        .unwrap_err();
    sleep(secs(3600)).await;
    assert_eq!(log, ["first"]);
}
