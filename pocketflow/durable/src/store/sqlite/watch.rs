//! Requests that are answered only once the store has changed, such as a wait for a run to end.
//!
//! A change by this process is looked at as soon as it is committed. SQLite cannot tell of those by
//! other processes, so every watch is also looked at on a tick.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::db::{Db, Topic, hash_of};
use crate::rules::time::between;

const TICK: Duration = Duration::from_millis(100);

/// With very many watches the tick slows down, to this many times as long as it takes.
const IDLE_PER_BUSY: u32 = 10;

pub(super) trait Watch: Send {
    /// Replies if it can, and gives whether it is over, as it is once nobody waits for it.
    fn look(&mut self, db: &Db) -> bool;

    fn is_awaited(&self) -> bool;
}

pub(super) struct Watches {
    by_topic: HashMap<Topic, Vec<Box<dyn Watch>>>,
    next_tick: Instant,
}

impl Watches {
    pub(super) fn new() -> Self {
        Self {
            by_topic: HashMap::new(),
            next_tick: Instant::now(),
        }
    }

    pub(super) fn add(&mut self, topic: Topic, watch: Box<dyn Watch>) {
        if self.by_topic.is_empty() {
            self.next_tick = Instant::now() + TICK;
        }
        self.by_topic.entry(topic).or_default().push(watch);
    }

    /// How long the thread may sleep, if there is anything to wake up for.
    pub(super) fn next_look_in(&self, db: &Db) -> Option<Duration> {
        let tick = self.next_tick.saturating_duration_since(Instant::now());
        // The floor keeps a clock that stands still from making the thread spin.
        let wait_for = |due| between(db.clock.now(), due).max(Duration::from_millis(1));
        let due = db.news.borrow().next_due.map(wait_for);
        (!self.by_topic.is_empty()).then(|| due.map_or(tick, |due| due.min(tick)))
    }

    /// The topics that may have changed with no word from this store.
    fn topics_of_a_tick(&mut self, db: &Db) -> Vec<Topic> {
        self.by_topic.retain(|_, watches| {
            watches.retain(|watch| watch.is_awaited());
            !watches.is_empty()
        });
        let mut topics = Vec::from_iter(self.by_topic.keys().copied());
        // If this fails, each watch gets an error of its own.
        match db.flows_to_look_at() {
            Ok(flows) => {
                topics.retain(|topic| !matches!(topic, Topic::EmptyQueue(_)));
                topics.extend(flows.iter().map(|flow| Topic::EmptyQueue(hash_of(flow))));
            }
            Err(_) => db.news.borrow_mut().next_due = None,
        }
        topics
    }

    /// Looks at the watches whose topic may have changed. No transaction may be open.
    pub(super) fn look(&mut self, db: &Db) {
        let began = Instant::now();
        let mut topics = std::mem::take(&mut db.news.borrow_mut().changed);
        let is_due = (db.news.borrow().next_due).is_some_and(|due| due <= db.clock.now());
        let is_tick = !self.by_topic.is_empty() && (is_due || began >= self.next_tick);
        if is_tick {
            topics.extend(self.topics_of_a_tick(db));
            self.next_tick = began + TICK;
        }
        topics.retain(|topic| self.by_topic.contains_key(topic));
        topics.sort_unstable();
        topics.dedup();
        if topics.is_empty() {
            return;
        }
        // If this fails, so do the reads, each with an error of its own.
        let _ = db.execute("BEGIN", []);
        for topic in topics {
            let mut watches = self.by_topic.remove(&topic).unwrap_or_default();
            watches.retain_mut(|watch| !watch.look(db));
            if !watches.is_empty() {
                self.by_topic.insert(topic, watches);
            }
        }
        let _ = db.execute("ROLLBACK", []);
        if is_tick {
            self.next_tick = began + TICK.max(began.elapsed() * IDLE_PER_BUSY);
        }
    }
}
