//! Failovers to a standby that lacks the newest commits. The simulation has many more, at random.

use std::collections::BTreeSet;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Status};
use pocketflow_tests::postgres::Server;

use crate::fixtures::*;

/// Adds a kilobyte to the trail, and logs its number and key.
#[derive(Clone)]
struct Turn(Server, Log);

#[derive(Action)]
enum Talk {
    GoesOn,
    Ends,
}

#[node]
impl Turn {
    fn prep(trail: &Trail) -> usize {
        trail.len() + 1
    }

    async fn exec(&self, turn: &usize, cx: &NodeContext) -> String {
        let Self(server, log) = self;
        log.add(format!("{turn} {}", cx.key()));
        match (turn, log.lines().len()) {
            (16, 16) => server.add_lagging_standby(),
            (31, 31) => server.fail_over(),
            _ => {}
        }
        words_of(*turn)
    }

    fn post(trail: &mut Trail, words: String) -> Talk {
        trail.push(words);
        if trail.len() < 40 {
            Talk::GoesOn
        } else {
            Talk::Ends
        }
    }
}

fn words_of(turn: usize) -> String {
    format!("{turn:04} ").repeat(200)
}

fn talk(turn: Turn) -> BoxNode<Trail> {
    flow! { turn - "goes_on" >> turn; turn - "ends" >> return }.boxed()
}

struct SavedTalk(Turn);

#[node(checkpoint)]
impl SavedTalk {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    fn flow(&self) -> BoxNode<Trail> {
        talk(self.0.clone())
    }

    fn post(trail: &mut Trail, talked: Trail, _: ()) {
        *trail = talked;
    }
}

async fn assert_lost_turns_run_again(flow_of: fn(Turn) -> BoxNode<Trail>) {
    let (server, log) = (Server::start(), Log::default());
    let store = connect(server.database().url()).await;
    let runs = flow_of(Turn(server, log.clone())).durable(store, "talk");
    // Turn 31 builds on saves that are gone, so its driver must stop.
    in_time(runs.start("a", Trail::new())).await.unwrap_err();
    let is_free = async || runs.status("a").await.unwrap() != Status::Running;
    until("the run is free", is_free).await;

    let all_turns = Vec::from_iter((1..=40).map(words_of));
    assert_eq!(finished(runs.resume("a")).await, all_turns);
    assert_eq!(runs.state("a").await.unwrap(), all_turns);
    let lines = log.lines();
    let number = |line: &String| line.split_once(' ').unwrap().0.parse::<usize>().unwrap();
    let turns = Vec::from_iter(lines.iter().map(number));
    assert_eq!(turns, Vec::from_iter((1..=31).chain(16..=40)));
    assert_eq!(BTreeSet::from_iter(lines).len(), 40, "a turn had two keys");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn lost_steps_run_again_under_the_same_keys() {
    assert_lost_turns_run_again(talk).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn lost_turns_of_a_growing_sub_flow_run_again_under_the_same_keys() {
    assert_lost_turns_run_again(|turn| SavedTalk(turn).boxed()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_whose_release_is_lost_is_not_kept_by_a_store_that_lives_on() {
    let (server, log) = (Server::start(), Log::default());
    let hold = Hold::new("one", &log);
    let runs = hold.on(connect(server.database().url()).await);
    let driven = tokio::spawn(finished(runs.start("a", Trail::new())));
    log.until("one begins a").await;
    server.add_lagging_standby();
    hold.release_all();
    driven.await.unwrap();

    server.fail_over();
    let is_ready = async || runs.status("a").await.unwrap() == Status::Ready;
    until("the run is ready again", is_ready).await;
    assert_eq!(finished(runs.resume("a")).await, ["one"]);
}
