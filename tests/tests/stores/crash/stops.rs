//! Dropping a drive part-way, as a crash does.

use pocketflow::Status;
use pocketflow_tests::Random;

use crate::crash::trial::Trial;

/// Every save lies between two events or pieces of work, so this stops on both sides of each.
async fn stop_at_every_point(seed: u64, reopens: bool) {
    for point in 1.. {
        let case = format!("seed {seed}, point {point}");
        let trial = Trial::new(seed);
        let mut orders = trial.open();
        // An answer is logged before its drive has claimed the run, so only events count here.
        let is_due = || {
            let events = trial.recorder.outline();
            events.len() >= point && events.last().unwrap() != "ended"
        };
        if !trial.stop_when(&orders, is_due).await {
            assert!(point > 60, "{case}: the flow is shorter than it should be");
            return;
        }
        if reopens {
            drop(orders);
            orders = trial.open();
        }
        trial.crashed(&orders).await;
        assert_ne!(
            orders.status("order").await.unwrap(),
            Status::Running,
            "{case}"
        );
        trial.finish_and_check(&orders, &case).await;
    }
}

#[tokio::test]
async fn a_run_stopped_at_any_point_resumes_in_the_same_store() {
    stop_at_every_point(1, false).await;
}

#[tokio::test]
async fn a_run_stopped_at_any_point_resumes_in_a_reopened_store() {
    stop_at_every_point(2, true).await;
}

/// These stops also fall while a run is being created, claimed, answered or paused.
#[tokio::test]
async fn a_run_stopped_again_and_again_still_finishes() {
    for seed in 0..8 {
        let (trial, mut random) = (Trial::new(seed), Random::new(seed));
        let mut stops = 0;
        while trial.stop_when(&trial.open(), || random.one_in(8)).await {
            trial.crashed(&trial.open()).await;
            stops += 1;
            assert!(stops < 500, "seed {seed}: the run makes no progress");
        }
        assert!(stops > 0, "seed {seed}");
        trial
            .finish_and_check(&trial.open(), &format!("seed {seed}"))
            .await;
    }
}
