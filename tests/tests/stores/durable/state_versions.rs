use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Store};
use serde_json::{Value, json};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

/// Version 1 of the flow, whose state is one word.
fn first_build(store: &Store) -> Durable<String> {
    let (begin, gate) = (|_: &mut String| {}, |_: &mut String| {});
    flow! { begin >> gate }.durable(store.clone(), "runs")
}

fn third_build(store: &Store) -> Durable<Trail> {
    let (begin, gate) = (|_: &mut Trail| {}, Note);
    let runs = flow! { begin >> gate }.durable(store.clone(), "runs");
    runs.migrate(3, |state: &mut Value| {
        state.as_array_mut().unwrap().push(json!("third"))
    })
    .migrate(2, |state| *state = json!([state]))
}

#[tokio::test]
async fn older_states_are_rewritten_in_order_and_once() {
    let store = in_memory();
    let (old, new) = (first_build(&store), third_build(&store));
    old.start("a", "word".to_owned()).enqueue().await.unwrap();
    assert_eq!(new.state("a").await.unwrap(), ["word", "third"]);
    assert_eq!(old.state("a").await.unwrap(), "word");

    let asked = question(new.resume("a").await);
    assert_eq!(
        finished(new.answer("a", asked.id, "yes").await),
        ["word", "third", "yes"]
    );
    new.fork("a", 0, "b").await.unwrap();
    new.fork("a", 1, "c").await.unwrap();
    for id in ["b", "c"] {
        assert_eq!(new.state(id).await.unwrap(), ["word", "third"]);
    }
    assert_says(
        &fails(old.resume("c").await, ErrorKind::Incompatible),
        "version 3",
    );
}

#[tokio::test]
async fn check_gives_the_unfinished_runs_that_do_not_fit_and_writes_nothing() {
    let store = in_memory();
    let (old, new) = (first_build(&store), third_build(&store));
    for id in 0..300 {
        old.start(id.to_string(), String::new())
            .enqueue()
            .await
            .unwrap();
    }
    let asked = question(new.start("done", trail(&[])).await);
    finished(new.answer("done", asked.id, "yes").await);
    question(new.start("newer", trail(&[])).await);
    let before = old.find().await.unwrap();

    assert!(new.check().await.unwrap().is_empty());
    let [(id, error)] = old.check().await.unwrap().try_into().unwrap();
    assert_eq!(
        (id.as_str(), error.kind()),
        ("newer", ErrorKind::Incompatible)
    );
    assert_eq!(Nap.durable(store, "runs").check().await.unwrap().len(), 301);
    assert_eq!(old.find().await.unwrap(), before);
}

#[tokio::test]
async fn a_migration_that_panics_leaves_its_run_and_the_worker_alone() {
    let store = in_memory();
    let old = first_build(&store);
    old.start("a", String::new()).enqueue().await.unwrap();
    let new = old.migrate(2, |_| panic!("no such field"));
    let worker = Working::on(&new);
    new.start("b", String::new()).enqueue().await.unwrap();
    finished(new.wait("b").await);
    assert!(worker.failures()[0].to_string().contains("no such field"));
    finished(old.resume("a").await);
}

#[test]
#[should_panic(expected = "its first migration is `migrate(2, …)`")]
fn there_is_no_migration_to_version_1() {
    let _ = first_build(&in_memory()).migrate(1, |_| {});
}
