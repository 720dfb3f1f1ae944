use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use tokio::time::Instant;

use crate::core::fixtures::{Down, Log, Slow, Status, first, last, second, secs};

#[tokio::test]
async fn the_step_limit_stops_a_model_that_keeps_choosing_one_tool() {
    #[derive(Action)]
    enum Choice {
        Search,
        Answer,
    }
    let decide = |log: &mut Log| {
        if log.contains(&"found") {
            Choice::Answer
        } else {
            Choice::Search
        }
    };
    let search = |log: &mut Log| log.push("nothing");
    let agent = flow! { decide - "search" >> search >> decide };
    let mut log = Log::new();
    let error = agent.run(&mut log).max_steps(7).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::OutOfSteps, "search")
    );
    assert_eq!(log, ["nothing"; 3]);
}

fn three_steps() -> impl Node<Log> {
    let inner = flow! { second };
    let middle = flow! { first >> inner };
    flow! { middle >> last }
}

#[tokio::test]
async fn steps_count_at_every_depth() {
    for (limit, path) in ["middle/first", "middle/inner/second", "last"]
        .into_iter()
        .enumerate()
    {
        let mut log = Log::new();
        let error = three_steps()
            .run(&mut log)
            .max_steps(limit)
            .await
            .unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::OutOfSteps, path));
        assert_eq!(log.len(), limit);
    }
}

#[tokio::test]
async fn each_call_may_use_exactly_its_limit() {
    let (flow, mut log) = (three_steps(), Log::new());
    flow.run(&mut log).max_steps(3).await.unwrap();
    flow.run(&mut log).max_steps(3).await.unwrap();
    assert_eq!(log.len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_not_a_step() {
    let error = Down.run(&mut Log::new()).max_steps(1).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Failed, 3));
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_stops_a_nested_step_at_once() {
    let inner = flow! { Slow >> second };
    let flow = flow! { Slow >> inner >> last };
    let (mut log, start) = (Log::new(), Instant::now());
    let error = flow.run(&mut log).timeout(secs(90)).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::OutOfTime, "inner/Slow")
    );
    assert_eq!((log, start.elapsed()), (vec!["slow"], secs(90)));
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_cuts_a_wait_short_and_no_fallback_hides_it() {
    struct Rescued;
    #[node(attempts = 2, wait = "1h")]
    impl Rescued {
        fn exec() -> Result<(), Status> {
            Err(Status(503))
        }
        fn fallback(_: &(), _: Error) {}
    }
    let start = Instant::now();
    let error = Rescued.run(&mut ()).timeout(secs(5)).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::OutOfTime, "Rescued")
    );
    assert_eq!(start.elapsed(), secs(5));
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_stops_an_endless_loop_of_sync_nodes() {
    // A paused clock stands still while the loop is busy, so another task moves it.
    tokio::spawn(tokio::time::advance(secs(10)));
    let looping = flow! { first >> second; second - _ >> first };
    // The step limit turns a hang into a failure.
    let error = looping
        .run(&mut Log::new())
        .timeout(secs(5))
        .max_steps(100_000)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfTime);
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_starts_with_the_run_and_not_with_its_builder() {
    let mut log = Log::new();
    let run = Slow.run(&mut log).timeout(secs(61));
    tokio::time::sleep(secs(600)).await;
    run.await.unwrap();
    assert_eq!(log, ["slow"]);
}

#[tokio::test(start_paused = true)]
async fn the_largest_limits_are_as_good_as_none() {
    let mut log = Log::new();
    Slow.run(&mut log)
        .timeout(std::time::Duration::MAX)
        .max_steps(usize::MAX)
        .await
        .unwrap();
    assert_eq!(log, ["slow"]);
}
