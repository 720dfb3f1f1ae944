//! Failovers to a standby that lacks the newest commits. The simulation has many more, at random.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Status};
use pocketflow_tests::postgres::{Server, Session};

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

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nor_is_one_whose_driver_hears_of_its_release_only_after_the_failover() {
    let (server, log) = (Server::start(), Log::default());
    let (database, hold) = (server.database(), Hold::new("one", &log));
    let runs = hold.on(connect(database.url()).await);
    let mut drive = runs.start("a", Trail::new());
    tokio::select! {
        _ = &mut drive => panic!("the step is held"),
        () = log.until("one begins a") => server.add_lagging_standby(),
    }
    hold.release_all();
    // These polls queue the last step. A lock keeps its reply from coming at once.
    let other = Session::open(&database.url());
    other.query("BEGIN; LOCK pocketflow.steps").unwrap();
    let waiting = "SELECT pid FROM pg_locks WHERE NOT granted";
    while other.query(waiting).unwrap().is_empty() {
        let polled = std::future::poll_fn(|task| Poll::Ready(Pin::new(&mut drive).poll(task)));
        assert!(polled.await.is_pending());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    other.query("COMMIT").unwrap();
    let is = async |status| runs.status("a").await.unwrap() == status;
    until("it is saved", async || is(Status::Finished).await).await;

    server.fail_over();
    let expiry = || database.sql("SELECT expires FROM pocketflow.drivers");
    let at_failover = expiry();
    until("the lease is renewed", async || expiry() != at_failover).await;
    // Its step was saved, as far as this driver knows.
    assert_eq!(finished(drive).await, ["one"]);
    until("it is ready again", async || is(Status::Ready).await).await;
}
