use pocketflow::prelude::*;
use pocketflow_tests::Recorder;

use crate::core::fixtures::{Log, first, last, second};

#[derive(Action, Clone, Copy, Debug, PartialEq)]
enum Decision {
    Approved,
    Rejected,
}

fn approval(decision: Decision) -> impl Node<Log, Decision> {
    let decide = move |_: &mut Log| decision;
    flow! { first >> decide }
}

#[tokio::test]
async fn a_nested_flows_action_picks_the_outer_edge() {
    for (decision, expected) in [
        (Decision::Approved, &["first", "paid"][..]),
        (Decision::Rejected, &["first"]),
    ] {
        let approve = approval(decision);
        let pay = |log: &mut Log| log.push("paid");
        let mut log = Log::new();
        flow! { approve - "approved" >> pay; approve - "rejected" >> return }
            .run(&mut log)
            .await
            .unwrap();
        assert_eq!(log, expected);
    }
}

#[tokio::test]
async fn an_action_passes_up_through_every_level() {
    let inner = flow! { first >> return Decision::Rejected };
    let middle = flow! { second >> inner };
    assert_eq!(
        flow! { middle }.run(&mut Log::new()).await.unwrap(),
        Decision::Rejected
    );
}

#[tokio::test]
async fn what_a_nested_flow_appends_is_there_once() {
    let inner = flow! { second };
    let middle = flow! { first >> inner };
    let mut log = vec!["earlier"];
    flow! { middle >> last }.run(&mut log).await.unwrap();
    assert_eq!(log, ["earlier", "first", "second", "last"]);
}

#[tokio::test]
async fn a_nested_flow_starts_over_on_each_visit() {
    let decide = |log: &mut Log| {
        if log.len() < 4 {
            Decision::Rejected
        } else {
            Decision::Approved
        }
    };
    let round = flow! { first >> second >> decide };
    let mut log = Log::new();
    flow! { round - "rejected" >> round }
        .run(&mut log)
        .await
        .unwrap();
    assert_eq!(log, ["first", "second", "first", "second"]);
}

#[tokio::test]
async fn a_path_names_every_flow_around_the_node() {
    let inner = flow! { first };
    let middle = flow! { first >> inner };
    let events = Recorder::default();
    flow! { middle >> first }
        .run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(
        events.started(),
        ["middle/first", "middle/inner/first", "first"]
    );
}

#[tokio::test]
async fn a_long_path_is_kept_whole() {
    let mut flow = flow! { first }.boxed();
    for _ in 0..40 {
        let étage = flow;
        flow = flow! { étage }.boxed();
    }
    let events = Recorder::default();
    flow.run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(events.started(), ["étage/".repeat(40) + "first"]);
}
