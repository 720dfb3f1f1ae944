//! A flow may take 10,000 steps between two waits.

use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use serde_json::json;

use super::simulation::Simulation;
use crate::record::End;
use crate::request::Request;

#[derive(Action)]
enum Turn {
    Again,
    Done,
}

/// Counts up, and stops at each multiple of `period`.
fn counting(period: u32) -> impl Node<u32> {
    let count = move |total: &mut u32| {
        *total += 1;
        if total.is_multiple_of(period) {
            Turn::Done
        } else {
            Turn::Again
        }
    };
    flow! { count - "again" >> count; count - "done" >> return }
}

#[tokio::test]
async fn an_endless_loop_fails_and_a_resume_counts_anew() {
    let mut simulation = Simulation::of(counting(10_002), json!(0));
    simulation.run().await;
    let Some(End::Failed(fault)) = &simulation.schedule.record.end else {
        panic!("the run has not failed");
    };
    assert_eq!(
        (fault.kind(), &*fault.path),
        (ErrorKind::OutOfSteps, "count")
    );
    assert_eq!(simulation.state(), 10_000);
    simulation.schedule.request(Request::Retry);
    simulation.run().await;
    assert_eq!(simulation.finished(), 10_002);
}

#[tokio::test]
async fn a_wait_begins_the_count_anew() {
    struct Nap;

    #[node(sleep = "0s")]
    impl Nap {}

    let count = |total: &mut u32| {
        *total += 1;
        match *total {
            5 => Step::Nap,
            10_002 => Step::Done,
            _ => Step::Again,
        }
    };
    #[derive(Action)]
    enum Step {
        Again,
        Nap,
        Done,
    }

    let flow =
        flow! { count - "again" >> count; count - "nap" >> Nap >> count; count - "done" >> return };
    let mut simulation = Simulation::of(flow, json!(0));
    simulation.run().await;
    assert_eq!(simulation.finished(), 10_002);
}

#[tokio::test]
async fn each_nested_flow_counts_apart() {
    let (first, second) = (counting(5_001), counting(5_001));
    let mut simulation = Simulation::of(flow! { first >> second }, json!(0));
    simulation.run().await;
    assert_eq!(simulation.finished(), 10_002);
}
