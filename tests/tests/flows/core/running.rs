use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pocketflow::prelude::*;

use crate::core::fixtures::{Log, first};

#[derive(Action)]
enum Lap {
    Again,
    Done,
}

#[tokio::test]
async fn a_loop_of_ready_nodes_lets_other_tasks_run() {
    let other_ran = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&other_ran);
    tokio::spawn(async move { flag.store(true, Relaxed) });
    let spin = |laps: &mut u32| {
        *laps += 1;
        if *laps < 10_000 {
            Lap::Again
        } else {
            Lap::Done
        }
    };
    flow! { spin - "again" >> spin }.run(&mut 0).await.unwrap();
    assert!(other_ran.load(Relaxed));
}

#[test]
fn there_is_no_step_limit_by_default() {
    let spin = |laps: &mut u32| {
        *laps += 1;
        if *laps < 200_000 {
            Lap::Again
        } else {
            Lap::Done
        }
    };
    let mut laps = 0;
    flow! { spin - "again" >> spin }
        .run(&mut laps)
        .blocking()
        .unwrap();
    assert_eq!(laps, 200_000);
}

#[test]
fn a_blocking_run_has_timers() {
    async fn nap(log: &mut Log) {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        log.push("nap");
    }
    let mut log = Log::new();
    flow! { first >> nap }.run(&mut log).blocking().unwrap();
    assert_eq!(log, ["first", "nap"]);
}

#[tokio::test]
async fn a_run_does_nothing_until_it_is_awaited() {
    let (flow, mut log) = (flow! { first }, Log::new());
    drop(flow.run(&mut log).into_future());
    assert!(log.is_empty());
}
