use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::try_join_all;
use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Store};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

/// The group and the id of each run, as it begins.
#[derive(Clone, Default)]
struct Starts(Arc<Mutex<Vec<(String, String)>>>);

#[node]
impl Starts {
    fn post(&self, _: &mut Trail, cx: &NodeContext) {
        let (group, id) = (cx.group().unwrap_or("none"), cx.run_id().unwrap());
        self.0.lock().unwrap().push((group.into(), id.into()));
    }
}

impl Starts {
    fn all(&self) -> Vec<(String, String)> {
        self.0.lock().unwrap().clone()
    }

    /// Drives so many runs, one at a time, and gives their groups in order.
    async fn first(&self, count: usize, runs: &Durable<Trail>) -> Vec<String> {
        let worker = Working::start(runs.worker().slots(1));
        until(async || self.all().len() >= count).await;
        worker.shut_down().await;
        let starts = self.all().into_iter().take(count);
        starts.map(|(group, _)| group).collect()
    }
}

async fn enqueue(runs: &Durable<Trail>, group: &str, count: usize) {
    let start = |number| runs.start(format!("{group}-{number}"), vec![]).group(group);
    let all = (0..count).map(|number| start(number).enqueue());
    try_join_all(all).await.unwrap();
}

#[tokio::test]
async fn a_group_shows_in_the_context_and_the_info_and_goes_to_a_fork() {
    let starts = Starts::default();
    let noted = starts.clone();
    let runs = flow! { Parcel >> noted }.durable(in_memory(), "f");
    let odd = "it's \"é\0\u{1}";
    waits(runs.start("started", vec![]).group(odd).await);
    waits(runs.start("alone", vec![]).await);
    runs.fork("started", 0, "fork").await.unwrap();
    for group in ["first", "second"] {
        let send = runs.send("sent", "parcel", "box").or_start(Trail::new());
        send.group(group).await.unwrap();
    }
    for id in ["started", "alone", "fork"] {
        runs.send(id, "parcel", "box").await.unwrap();
    }

    let groups = [Some(odd), None, Some(odd), Some("first")];
    for (id, group) in ["started", "alone", "fork", "sent"].into_iter().zip(groups) {
        assert_eq!(runs.info(id).await.unwrap().group.as_deref(), group);
        finished(runs.resume(id).await);
        assert_eq!(starts.all().pop().unwrap().0, group.unwrap_or("none"));
    }
}

#[tokio::test]
async fn a_query_by_group_pages_and_combines_with_the_other_filters() {
    let runs = Starts::default().durable(in_memory(), "f");
    for (id, group) in [("1", "a"), ("2", "b"), ("3", "a"), ("4", ""), ("5", "a")] {
        let start = runs.start(id, vec![]).group(group).tag("id", id);
        start.enqueue().await.unwrap();
    }
    finished(runs.resume("3").await);
    let ids = async |query: pocketflow::Find<Trail>| {
        String::from_iter(query.await.unwrap().into_iter().map(|info| info.id))
    };
    let of = |group| runs.find().group(group);
    assert_eq!(ids(of("a")).await, "135");
    assert_eq!(ids(of("")).await, "4");
    assert_eq!(ids(of("a").ready().newest_first()).await, "51");
    assert_eq!(ids(of("a").tag("id", "2")).await, "");
    let first = runs.info("1").await.unwrap().cursor;
    assert_eq!(ids(of("a").after(first).limit(1)).await, "3");
    assert_eq!(of("b").delete().await.unwrap(), 0);
    assert_eq!(of("a").delete().await.unwrap(), 1);
}

#[tokio::test]
async fn a_group_that_cannot_hold_is_refused() {
    let runs = Parcel.durable(in_memory(), "f");
    let long = runs.start("r", vec![]).group("x".repeat(257));
    assert_says(&fails(long.await, ErrorKind::Store), "the limit is 256");
    waits(runs.start("r", vec![]).group("x".repeat(256)).await);
    let send = runs.send("r", "parcel", "box").group("a");
    assert_says(&fails(send.await, ErrorKind::Failed), "needs `or_start`");
    let worker = runs.worker().slots_per_group(0);
    assert_says(&fails(worker.run().await, ErrorKind::Failed), "at least 1");
}

#[tokio::test]
async fn groups_take_turns_however_many_runs_came_first() {
    // The worker fetches the whole of the first queue, and only a part of the second.
    for crowd in [20, 600] {
        let starts = Starts::default();
        let runs = starts.clone().durable(in_memory(), "f");
        enqueue(&runs, "b", crowd).await;
        enqueue(&runs, "", 10).await;
        enqueue(&runs, "a", 10).await;
        assert_eq!(starts.first(30, &runs).await, ["none", "a", "b"].repeat(10));
    }
}

#[tokio::test]
async fn within_a_group_the_longest_ready_goes_first() {
    let starts = Starts::default();
    let runs = starts.clone().durable(in_memory(), "f");
    enqueue(&runs, "crowd", 100).await;
    for id in ["z", "y", "x", "w"] {
        runs.start(id, vec![]).group("a").enqueue().await.unwrap();
    }
    starts.first(8, &runs).await;
    let ids = starts.all().into_iter().filter(|start| start.0 == "a");
    assert_eq!(String::from_iter(ids.map(|start| start.1)), "zyxw");
}

#[tokio::test]
async fn each_of_more_groups_than_one_look_takes_in_has_a_turn_before_any_has_two() {
    let starts = Starts::default();
    let runs = starts.clone().durable(in_memory(), "f");
    enqueue(&runs, "m", 100).await;
    let start = |id: usize| runs.start(id.to_string(), vec![]);
    let name = |id| format!("{}{id}", ["a", "z"][id % 2]);
    let all = (0..600).map(|id| start(id).group(name(id)).enqueue());
    try_join_all(all).await.unwrap();
    let mut groups = starts.first(601, &runs).await;
    groups.sort();
    groups.dedup();
    assert_eq!(groups.len(), 601);
}

#[tokio::test]
async fn a_timer_that_is_due_has_its_groups_turn() {
    let (disk, clock, starts) = (Disk::new(), Clock::new(), Starts::default());
    let noted = starts.clone();
    let runs = flow! { Nap >> noted }.durable(clock.open(&disk), "f");
    let sleep = |id: usize, group| runs.start(id.to_string(), vec![]).group(group);
    let crowd = (0..200).map(|id| sleep(id, "a"));
    try_join_all(crowd).await.unwrap();
    clock.advance(HOUR);
    waits(sleep(200, "b").await);
    clock.advance(4 * HOUR);
    waits(sleep(201, "aa").await);
    assert_eq!(starts.first(3, &runs).await, ["a", "b", "a"]);
}

#[tokio::test]
async fn a_group_at_its_most_slots_leaves_the_rest_to_others() {
    let calls = Calls::default();
    let (hold, starts) = (Hold::new(&calls), Starts::default());
    let (held, noted) = (hold.clone(), starts.clone());
    let runs = flow! { noted >> held }.durable(in_memory(), "f");
    enqueue(&runs, "a", 300).await;
    let _worker = Working::start(runs.worker().slots(10).slots_per_group(3));
    until(async || calls.count("hold") == 3).await;
    for (group, working) in [("b", 6), ("", 9)] {
        enqueue(&runs, group, 5).await;
        until(async || calls.count("hold") == working).await;
    }
    let mut counts = HashMap::new();
    for (group, _) in starts.all() {
        *counts.entry(group).or_insert(0) += 1;
    }
    assert_eq!(Vec::from_iter(counts.into_values()), [3, 3, 3]);
    hold.release();
    until(async || runs.find().finished().count().await.unwrap() == 310).await;
}

#[tokio::test]
async fn of_many_idle_flows_each_hears_of_another_stores_work() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let (own, other) = (clock.open(&disk), clock.open(&disk));
    let open = |store: &Store, flow: usize| Nap.durable(store.clone(), flow.to_string());
    let _workers = Vec::from_iter((0..20).map(|flow| Working::on(&open(&own, flow))));
    for flow in [3, 17, 3] {
        let runs = open(&other, flow);
        runs.start("r", vec![]).enqueue().await.unwrap();
        until_paused(&runs, "r").await;
        clock.advance(4 * HOUR);
        finished(runs.wait("r").await);
        runs.delete("r").await.unwrap();
    }
}
