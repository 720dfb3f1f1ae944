//! The stopped chats, which hold what SQLite's format 3 and Postgres's format 2 have added.
//!
//! The build `old` wrote them, and the build `new` goes on with them.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Event, Outcome, Status, Store};
use serde::Deserialize;

use super::chat_flow::{Lines, chats};
use super::finish::{HOUR, PATIENCE, open_later};
use super::work::Services;

const OLD_REPLY: &str = "old draft, old check";
const NEW_REPLY: &str = "new draft, new check";

/// What the writer was given by the store. A JSON file beside each fixture holds it.
#[derive(Deserialize)]
struct Given {
    /// That of the first event of `waiting`.
    cursor: String,
    /// That of the item which `in a reply` had in flight.
    key: String,
}

pub async fn finish_all(location: &str, given: &str) {
    let (store, services) = (open_later(location), Services::default());
    let given: Given = serde_json::from_str(given).unwrap();
    let runs = chats(&store, &services, "new");
    let misfits = runs.check().await.unwrap();
    assert!(misfits.is_empty(), "{misfits:?}");

    let checks = async {
        a_reply_goes_on_with_its_first_items(&runs, &services, &given.key).await;
        output_is_told_again(&runs, &given.cursor).await;
        a_waiting_chat_keeps_its_group_its_inbox_and_its_signal_edge(&runs).await;
        a_fork_keeps_its_once_keys(&runs).await;
        an_enqueued_step_limit_holds(&runs).await;
        a_trimmed_chat_keeps_its_last_steps(runs.clone()).await;
        a_rate_counts_the_earlier_try(&store).await;
    };
    tokio::time::timeout(PATIENCE, checks).await.unwrap();
}

/// Finishes the chat that a stored request has just started.
#[cfg(feature = "postgres")]
pub async fn finish_submitted(location: &str) {
    let runs = chats(&open_later(location), &Services::default(), "new");
    let lines = finish(&runs, "submitted").await;
    assert_eq!(lines, ["welcome", "hello", NEW_REPLY, "bye"]);
}

/// Lets the chat reply to what is queued, and then ends it by its `Signal` edge.
async fn finish(runs: &Durable<Lines>, id: &str) -> Lines {
    drop(runs.resume(id).await.unwrap());
    runs.send(id, "close", "bye").await.unwrap();
    match runs.resume(id).await.unwrap() {
        Outcome::Finished { state, .. } => state,
        outcome => panic!("`{id}` gave {outcome:?}"),
    }
}

/// The writer died in the second item, holding the only permit.
async fn a_reply_goes_on_with_its_first_items(
    runs: &Durable<Lines>,
    services: &Services,
    key: &str,
) {
    let id = "in a reply";
    assert_eq!(finish(runs, id).await, ["hello", OLD_REPLY, "bye"]);
    assert_eq!(services.calls_of(id), [["old check", key]]);
}

async fn output_is_told_again(runs: &Durable<Lines>, cursor: &str) {
    let told = [
        "Listen: finished with \"default\"",
        "reply[0]: output \"old draft\"",
        "reply[1]: output \"old check\"",
        "reply: finished with \"default\"",
    ];
    for (cursor, told) in [("", &told[..]), (cursor, &told[1..])] {
        let follow = runs.follow("waiting").after(cursor).take(told.len());
        let events: Vec<Event> = follow.try_collect().await.unwrap();
        assert_eq!(Vec::from_iter(events.iter().map(Event::to_string)), told);
    }
}

async fn a_waiting_chat_keeps_its_group_its_inbox_and_its_signal_edge(runs: &Durable<Lines>) {
    let group = runs.find().group("acme").await.unwrap();
    let mut ids = Vec::from_iter(group.iter().map(|info| &info.id));
    ids.sort();
    assert_eq!(ids, ["forked", "waiting"]);

    let info = runs.info("waiting").await.unwrap();
    assert!(matches!(info.status, Status::Paused { .. }), "{info:?}");
    let [refused] = &info.inbox[..] else {
        panic!("{info:?}");
    };
    assert_eq!(refused.value, "");
    assert!(refused.refusal.as_ref().unwrap().ends_with("say something"));

    runs.send("waiting", "close", "bye").await.unwrap();
    let outcome = runs.resume("waiting").await.unwrap();
    assert!(
        matches!(outcome, Outcome::Finished { state, .. } if state == ["hello", OLD_REPLY, "bye"])
    );
}

async fn a_fork_keeps_its_once_keys(runs: &Durable<Lines>) {
    let repeat = runs.send("forked", "message", "again").once("first");
    repeat.await.unwrap();
    assert_eq!(finish(runs, "forked").await, ["hello", NEW_REPLY, "bye"]);
}

async fn an_enqueued_step_limit_holds(runs: &Durable<Lines>) {
    let error = runs.resume("limited").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfSteps, "{error}");
    assert_eq!(runs.state("limited").await.unwrap(), ["hello"]);
    let raise = runs.resume("limited").max_steps(10);
    raise.enqueue().await.unwrap();
    assert_eq!(finish(runs, "limited").await, ["hello", NEW_REPLY, "bye"]);
}

async fn a_trimmed_chat_keeps_its_last_steps(runs: Durable<Lines>) {
    let turns = (0..50).flat_map(|turn| [format!("message {turn}"), OLD_REPLY.into()]);
    let mut lines: Lines = turns.collect();
    let history = runs.history("trimmed").await.unwrap();
    let kept = Vec::from_iter(history.iter().map(|step| step.number));
    assert_eq!(kept, Vec::from_iter(32..=100));
    for step in kept {
        let state = runs.state_at("trimmed", step).await.unwrap();
        assert_eq!(state, lines[..step as usize]);
    }

    let runs = runs.keep_steps(2);
    runs.send("trimmed", "message", "more").await.unwrap();
    lines.extend(["more", NEW_REPLY, "bye"].map(String::from));
    assert_eq!(finish(&runs, "trimmed").await, lines);
    assert_eq!(runs.state("trimmed").await.unwrap(), lines);
    assert!(runs.history("trimmed").await.unwrap().len() < history.len());
}

/// The writer took one of the day's two tries.
async fn a_rate_counts_the_earlier_try(store: &Store) {
    let limit = store.limit("daily").rate(2, 24 * HOUR);
    let cx = NodeContext::default();
    drop(limit.acquire(&cx).await.unwrap());
    let third = tokio::time::timeout(Duration::from_secs(1), limit.acquire(&cx));
    third.await.expect_err("the rate is used up");
}
