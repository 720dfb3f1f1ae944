use pocketflow::prelude::*;
use pocketflow_tests::Recorder;

use crate::core::fixtures::{Log, first, last, second};

#[derive(Action, Clone, Copy, Debug, PartialEq)]
enum Review {
    Accept,
    Retry,
    Unclear,
    Reject,
}

/// The reviews still to come.
type Script = Vec<Review>;

fn draft(_: &mut Script) {}

fn review(script: &mut Script) -> Review {
    script.remove(0)
}

fn publish(_: &mut Script) {}

async fn route<A>(flow: &impl Node<Script, A>, script: &[Review]) -> (String, A) {
    let events = Recorder::default();
    let action = flow
        .run(&mut script.to_vec())
        .observe(events.observer())
        .await
        .unwrap();
    (events.started().join(" "), action)
}

#[tokio::test]
async fn the_first_name_is_the_start_and_other_lines_come_in_any_order() {
    let again = first;
    let mut log = Log::new();
    flow! { first >> second; last >> again; second >> last }
        .run(&mut log)
        .await
        .unwrap();
    assert_eq!(log, ["first", "second", "last", "first"]);
}

#[tokio::test]
async fn a_flow_may_be_one_node_and_ends_with_its_action() {
    assert_eq!(
        route(&flow! { review }, &[Review::Reject]).await,
        ("review".into(), Review::Reject)
    );
}

#[tokio::test]
async fn several_labels_may_share_an_edge() {
    let flow = flow! {
        draft >> review;
        review - "retry" | "unclear" >> draft;
        review - "accept" >> publish;
        review - "reject" >> return;
    };
    let (path, ()) = route(&flow, &[Review::Unclear, Review::Retry, Review::Accept]).await;
    assert_eq!(path, "draft review draft review draft review publish");
    assert_eq!(route(&flow, &[Review::Reject]).await.0, "draft review");
}

#[tokio::test]
async fn the_wildcard_takes_only_what_no_label_does_even_when_written_first() {
    let flow = flow! { review - _ >> review; review - "accept" >> publish };
    let (path, ()) = route(&flow, &[Review::Reject, Review::Retry, Review::Accept]).await;
    assert_eq!(path, "review review review publish");
}

#[tokio::test]
async fn a_flow_ends_with_the_value_of_its_return_or_of_an_edgeless_node() {
    #[derive(Action, Debug, PartialEq)]
    enum Patch {
        Applied,
        Dropped,
        Parked,
    }
    let apply = |_: &mut Script| Patch::Applied;
    let flow = flow! {
        review - "accept" >> apply;
        review - "reject" >> return Patch::Dropped;
        review - _ >> return Patch::Parked;
    };
    assert_eq!(route(&flow, &[Review::Accept]).await.1, Patch::Applied);
    assert_eq!(route(&flow, &[Review::Reject]).await.1, Patch::Dropped);
    assert_eq!(route(&flow, &[Review::Unclear]).await.1, Patch::Parked);
}

#[tokio::test]
async fn a_simple_loop_ends_quietly_on_the_other_action() {
    #[derive(Action)]
    enum Verdict {
        Accept,
        Retry,
    }
    let a = first;
    let b = |log: &mut Log| {
        if log.len() < 2 {
            Verdict::Retry
        } else {
            Verdict::Accept
        }
    };
    let events = Recorder::default();
    flow! { a >> b; b - "retry" >> a }
        .run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap();
    let lap = ["started a", "finished a", "started b", "finished b"];
    assert_eq!(events.outline(), [&lap[..], &lap, &["ended"]].concat());
}

#[tokio::test]
async fn default_is_the_label_of_a_bare_edge() {
    let mut log = Log::new();
    flow! { first - "default" >> last }
        .run(&mut log)
        .await
        .unwrap();
    assert_eq!(log, ["first", "last"]);
}

#[tokio::test]
async fn a_path_is_named_by_its_last_segment() {
    let events = Recorder::default();
    let flow = flow! { crate::core::fixtures::first >> crate::core::fixtures::last };
    flow.run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(events.started(), ["first", "last"]);
}
