//! One chat for each seed, and what must hold once it has come to rest.

use std::time::Duration;

use futures_util::StreamExt;
use pocketflow::prelude::*;
use pocketflow::{Durable, Event, EventKind, Status};
use pocketflow_tests::{Disk, Random, transcript, uses_postgres};
use tokio::sync::oneshot;

use super::flow::{AT_ONCE, Chat, World, flow};
use crate::drive::new_runtime;
use crate::seeds::seeds_or;

const NAMES: [&str; 2] = ["message", "stop"];

/// A worker with a store and a thread of its own. Dropping it is like the death of its process.
struct Worker {
    kill: Option<oneshot::Sender<()>>,
    thread: Option<std::thread::JoinHandle<()>>,
}

impl Worker {
    fn start(chats: Durable<Chat>) -> Self {
        let (kill, killed) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            let runtime = new_runtime();
            runtime.spawn(chats.worker().run());
            let _ = runtime.block_on(killed);
        });
        let (kill, thread) = (Some(kill), Some(thread));
        Self { kill, thread }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill = None;
        self.thread.take().unwrap().join().unwrap();
    }
}

/// Follows the chat from the last of the `events`, until it `has_enough` or the time is over.
async fn follow(
    chats: &Durable<Chat>,
    events: &mut Vec<Event>,
    time: Duration,
    has_enough: impl Fn(&[Event]) -> bool,
) {
    let cursor = events.last().map_or("", |last| last.cursor().unwrap());
    let mut stream = chats.follow("a").after(cursor);
    let reading = async {
        while !has_enough(events) {
            events.push(stream.next().await.unwrap().unwrap());
        }
    };
    let _ = tokio::time::timeout(time, reading).await;
}

/// Tool calls overlap, so only the order of the others is fixed.
fn pieces(text: &str) -> (Vec<&str>, Vec<&str>) {
    let (mut tools, others): (Vec<_>, _) = text.split(';').partition(|it| it.starts_with("tool"));
    tools.sort_unstable();
    (tools, others)
}

async fn chat(seed: u64) {
    let (disk, world, mut random) = (Disk::new(), World::new(seed), Random::new(!seed));
    let open = |store| flow(&world, seed.is_multiple_of(2)).durable(store, "chat");
    let (home, away) = (open(disk.open()), open(disk.open()));
    let (mut worker, mut deaths) = (Worker::start(home.clone()), 0);
    let (mut sent, mut events) = ([Vec::new(), Vec::new()], Vec::new());
    for number in 0..20 {
        let kind = usize::from(random.one_in(3));
        sent[kind].push(format!("{} {number};", NAMES[kind]));
        // A worker hears at once only of what its own store saves.
        let sender = if random.one_in(4) { &away } else { &home };
        let delivery = sender.send("a", NAMES[kind], sent[kind].last());
        delivery.or_start(Chat::new()).await.unwrap();
        let time = Duration::from_millis(random.below(25) as u64);
        follow(&away, &mut events, time, |_| false).await;
        if !seed.is_multiple_of(3) && random.one_in(4) {
            drop(worker);
            (worker, deaths) = (Worker::start(home.clone()), deaths + 1);
        }
    }

    let rest = async {
        loop {
            let info = home.info("a").await.unwrap();
            match info.status {
                Status::Paused { .. } if info.inbox.is_empty() => break,
                Status::Failed { message, .. } => panic!("seed {seed}: {message}"),
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    let minutes = Duration::from_secs(180);
    let rested = tokio::time::timeout(minutes, rest).await;
    rested.unwrap_or_else(|_| panic!("seed {seed}: the chat never came to rest"));
    let (state, steps) = (
        home.state("a").await.unwrap(),
        home.history("a").await.unwrap(),
    );

    for (name, sent) in NAMES.into_iter().zip(sent) {
        let taken = Vec::from_iter(state.iter().filter(|it| it.starts_with(name)).cloned());
        assert_eq!(taken, sent, "seed {seed}: each is taken once, in order");
    }

    // Only a death can come between a call's return and its save.
    let returned = world.returned.lock().unwrap().clone();
    let kept = state.iter().filter(|it| it.starts_with("tool")).count();
    let lost = returned.len().checked_sub(kept);
    assert!(
        lost.is_some_and(|lost| lost <= deaths * AT_ONCE),
        "seed {seed}: {returned:?} returned over {deaths} deaths, and {state:?} is kept"
    );

    let saved = state.concat();
    // A node inside another also tells of its end if it shares its saved step with that one.
    let is_outermost = |path: &&str| !path.contains(['/', '[']);
    let steps = Vec::from_iter(steps.iter().map(|step| &*step.path).filter(is_outermost));
    let finished = |events: &[Event]| {
        let is_finished = |event: &&Event| matches!(event.kind(), EventKind::Finished { .. });
        let paths = events.iter().filter(is_finished).map(Event::path);
        Vec::from_iter(paths.filter(is_outermost).map(str::to_owned))
    };
    let has_all = |events: &[Event]| {
        finished(events).len() >= steps.len() && events.last().unwrap().ending().is_some()
    };
    follow(&away, &mut events, minutes, has_all).await;
    assert_eq!(finished(&events), steps, "seed {seed}");
    assert_eq!(pieces(&transcript(&events)), pieces(&saved), "seed {seed}");
}

#[tokio::test]
async fn no_message_or_finished_call_is_lost_and_a_follower_sees_what_is_saved() {
    for seed in seeds_or(if uses_postgres() { 0..6 } else { 0..18 }) {
        chat(seed).await;
    }
}
