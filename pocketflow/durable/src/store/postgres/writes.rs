//! The queue of writes, and the lanes that serve it.
//!
//! Each run has a queue of its own, so its writes keep their order, and one that is locked or slow
//! holds up no other. A lane that is free takes all the runs that wait, which then share a commit.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use pocketflow_core::base::lock;
use tokio::sync::{Notify, oneshot};

use super::job::{Action, Queued};
use super::known::Known;
use super::lane::Lane;
use super::turn::{Memory, Turn};
use crate::rules::RunName;

/// The most that a batch holds. A larger job goes alone.
const MAX_JOBS: usize = 256;
const MAX_BYTES: usize = 4 << 20;

/// Of the three lanes, quick and slow work each leave one to the other.
const MAX_LANES_OF_A_KIND: usize = 2;

/// About how many runs are remembered beside those that this store drives.
const REMEMBERED_RUNS: usize = 1024;

/// Reads wait for earlier writes, but not for those that a lock has held up this long.
const HELD_UP_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Quick,
    /// A deletion, a large write, or one that may have failed its batch.
    Slow,
}

pub(super) struct Writes {
    state: Mutex<State>,
    /// Wakes the task that hands out work.
    news: Notify,
}

#[derive(Default)]
struct State {
    runs: HashMap<RunName, Entry>,
    /// By kind, the runs that wait for a lane.
    waiting: [VecDeque<RunName>; 2],
    /// By kind, how many lanes are at work.
    busy_lanes: [usize; 2],
    /// The one that was used last is at the end, so that a quiet store needs one connection.
    free_lanes: Vec<Lane>,
    is_closed: bool,
    last_job: u64,
    /// The jobs that a query over many runs waits for.
    quick_jobs: BTreeSet<u64>,
    /// Each waits for the quick jobs up to a number.
    waiters: Vec<Waiter>,
    /// When there are this many entries, those that are only remembered go.
    forget_at: usize,
    /// The runs that workers are to pass over, and until when.
    set_aside: HashMap<RunName, Instant>,
}

type Waiter = (u64, oneshot::Sender<()>);

#[derive(Default)]
struct Entry {
    jobs: VecDeque<Queued>,
    memory: Memory,
    /// Whether it waits for a lane, is in one, or pauses.
    is_active: bool,
    is_slow: bool,
    /// Each waits for this run's jobs up to a number. Dropping one wakes it.
    waiters: Vec<Waiter>,
}

fn kind_of(queued: &Queued) -> Kind {
    match queued.job.action {
        Action::Delete | Action::Purge(_) => Kind::Slow,
        _ if queued.bytes > MAX_BYTES => Kind::Slow,
        _ => Kind::Quick,
    }
}

impl Writes {
    /// Call this on the store's thread.
    pub(super) fn start(lanes: [Lane; 3]) -> Arc<Self> {
        let state = State {
            free_lanes: lanes.into(),
            ..State::default()
        };
        let writes = Arc::new(Self {
            state: Mutex::new(state),
            news: Notify::new(),
        });
        tokio::spawn(Arc::clone(&writes).hand_out_work());
        writes
    }

    /// `known` is the run as the caller has read it.
    pub(super) fn push(&self, name: &RunName, mut queued: Queued, known: Option<Known>) {
        let state = &mut *lock(&self.state);
        // A job that is dropped tells its caller that the store has closed.
        if state.is_closed {
            return;
        }
        state.last_job += 1;
        queued.number = state.last_job;
        let entry = state.entry(name);
        let (number, is_slow, was_active) = (queued.number, entry.is_slow, entry.is_active);
        entry.jobs.push_back(queued);
        entry.is_active = true;
        if !was_active {
            let kept = &mut entry.memory.known;
            kept.take_if(|kept| !kept.is_likely_current());
            keep_newer(kept, known);
        }
        if !is_slow {
            state.quick_jobs.insert(number);
        }
        if !was_active {
            state.enqueue(name.clone());
            self.news.notify_one();
        }
    }

    /// Keeps a run that has been read, since a command for it is likely to follow.
    pub(super) fn remember(&self, name: &RunName, known: Known) {
        if known.is_worth_keeping() {
            let mut state = lock(&self.state);
            let entry = state.entry(name);
            if !entry.is_active && !(entry.memory.known.as_ref()).is_some_and(|kept| kept.is_held) {
                keep_newer(&mut entry.memory.known, Some(known));
            }
        }
    }

    /// Finishes when the writes that are queued now have ended: those of `run`, or all quick ones.
    pub(super) fn caught_up(
        &self,
        run: Option<&RunName>,
    ) -> impl Future<Output = ()> + Send + use<> {
        let (state, (waiter, woken)) = (&mut *lock(&self.state), oneshot::channel());
        let waiters = match run {
            Some(run) => (state.runs.get_mut(run))
                .filter(|entry| entry.is_active)
                .map(|entry| &mut entry.waiters),
            None => (!state.quick_jobs.is_empty()).then_some(&mut state.waiters),
        };
        if let Some(waiters) = waiters {
            waiters.push((state.last_job, waiter));
        }
        woken.map(drop)
    }

    /// Makes workers pass over a run for a while, since something about it has `wasted` their time.
    pub(super) fn set_aside(&self, name: &RunName, wasted: Duration) {
        lock(&self.state).set_aside(name, wasted);
    }

    /// The ids of this flow's runs that workers are to pass over.
    pub(super) fn set_aside_ids(&self, flow: &str) -> Vec<Arc<str>> {
        let (mut state, now) = (lock(&self.state), Instant::now());
        state.set_aside.retain(|_, until| now < *until);
        let names = state.set_aside.keys().filter(|name| *name.flow == *flow);
        names.map(|name| Arc::clone(&name.id)).collect()
    }

    /// If anything was ever written, the receipts that no batch on its way could still need.
    pub(super) fn spent_receipts(&self) -> Option<Vec<i64>> {
        let state = lock(&self.state);
        let lanes = state.free_lanes.iter();
        let spent = lanes.filter(|lane| lane.batches > 0 && !lane.connection.has_strays());
        (state.last_job > 0).then(|| spent.map(|lane| lane.number).collect())
    }

    /// Drops the jobs that are left, and any that come later.
    pub(super) fn close(&self) {
        let closed = State {
            is_closed: true,
            ..State::default()
        };
        let left = std::mem::replace(&mut *lock(&self.state), closed);
        drop(left);
    }

    async fn hand_out_work(self: Arc<Self>) {
        loop {
            self.news.notified().await;
            for kind in [Kind::Quick, Kind::Slow] {
                while let Some((lane, turns)) = lock(&self.state).take_batch(kind) {
                    tokio::spawn(Arc::clone(&self).serve(lane, kind, turns));
                }
            }
        }
    }

    async fn serve(self: Arc<Self>, mut lane: Lane, kind: Kind, mut turns: Vec<Turn>) {
        lane.carry_out(&mut turns).await;
        let (mut ended, mut woken) = (Vec::new(), Vec::new());
        let mut state = lock(&self.state);
        if state.is_closed {
            return;
        }
        state.free_lanes.push(lane);
        state.busy_lanes[kind as usize] -= 1;
        for mut turn in turns {
            let first_ended = ended.len();
            ended.append(&mut turn.ended);
            for (queued, _) in &ended[first_ended..] {
                state.quick_jobs.remove(&queued.number);
            }
            if let Some((name, pause)) = state.end_turn(turn, &mut woken) {
                tokio::spawn(Arc::clone(&self).enqueue_after(name, pause));
            }
        }
        let oldest = state.quick_jobs.first().copied().unwrap_or(u64::MAX);
        woken.extend(state.waiters.extract_if(.., |(last, _)| *last < oldest));
        // A task that is woken may be dropped at once, and come back here.
        drop(state);
        for (queued, result) in ended {
            (queued.reply)(result);
        }
        drop(woken);
        self.news.notify_one();
    }

    async fn enqueue_after(self: Arc<Self>, name: RunName, pause: Duration) {
        tokio::time::sleep(pause).await;
        lock(&self.state).enqueue(name);
        self.news.notify_one();
    }
}

fn keep_newer(kept: &mut Option<Known>, read: Option<Known>) {
    if let Some(read) = read
        && kept.as_ref().is_none_or(|kept| kept.as_of < read.as_of)
    {
        *kept = Some(read);
    }
}

impl State {
    fn entry(&mut self, name: &RunName) -> &mut Entry {
        if self.runs.len() >= self.forget_at {
            let is_held = |entry: &Entry| {
                entry
                    .memory
                    .known
                    .as_ref()
                    .is_some_and(|known| known.is_held)
            };
            self.runs
                .retain(|_, entry| entry.is_active || is_held(entry));
            self.forget_at = self.runs.len() * 2 + REMEMBERED_RUNS;
        }
        self.runs.entry(name.clone()).or_default()
    }

    fn set_aside(&mut self, name: &RunName, wasted: Duration) {
        let now = Instant::now();
        let length = (wasted * 5).clamp(Duration::from_secs(1), Duration::from_secs(150));
        self.set_aside.retain(|_, until| now < *until);
        self.set_aside.insert(name.clone(), now + length);
    }

    /// Makes a run that has jobs wait for a lane.
    fn enqueue(&mut self, name: RunName) {
        let Some(entry) = self.runs.get_mut(&name) else {
            return;
        };
        let kind = match entry.memory.suspects {
            0 => entry.jobs.front().map_or(Kind::Quick, kind_of),
            _ => Kind::Slow,
        };
        if kind == Kind::Slow {
            entry.mark_as_slow(&mut self.quick_jobs);
        }
        self.waiting[kind as usize].push_back(name);
    }

    fn take_batch(&mut self, kind: Kind) -> Option<(Lane, Vec<Turn>)> {
        let waiting = &mut self.waiting[kind as usize];
        if waiting.is_empty() || self.busy_lanes[kind as usize] == MAX_LANES_OF_A_KIND {
            return None;
        }
        let lane = self.free_lanes.pop()?;
        self.busy_lanes[kind as usize] += 1;
        let (mut turns, mut count, mut bytes) = (Vec::new(), 0, 0);
        while let Some(entry) = waiting.front().and_then(|name| self.runs.get_mut(name)) {
            let is_purge = matches!(entry.jobs[0].job.action, Action::Purge(_));
            let goes_alone = is_purge || entry.memory.suspects > 0;
            let mut jobs = Vec::new();
            while let Some(next) = entry.jobs.front() {
                let has_room = count < MAX_JOBS && bytes + next.bytes <= MAX_BYTES;
                if count > 0 && (goes_alone || !has_room || kind_of(next) != kind) {
                    break;
                }
                (count, bytes) = (count + 1, bytes + next.bytes);
                jobs.extend(entry.jobs.pop_front());
            }
            let Some(name) = (!jobs.is_empty()).then(|| waiting.pop_front()).flatten() else {
                break;
            };
            turns.push(Turn::new(name, std::mem::take(&mut entry.memory), jobs));
            if goes_alone {
                break;
            }
        }
        Some((lane, turns))
    }

    /// Gives the run back if it must pause before its next turn.
    fn end_turn(&mut self, turn: Turn, woken: &mut Vec<Waiter>) -> Option<(RunName, Duration)> {
        if let Some(wasted) = turn.wasted {
            self.set_aside(&turn.name, wasted);
        }
        let entry = self.runs.get_mut(&turn.name)?;
        entry.memory = turn.memory;
        for queued in turn.jobs.into_iter().rev() {
            entry.jobs.push_front(queued);
        }
        let clash = entry.memory.clash.as_ref();
        let is_held_up = clash.is_some_and(|clash| clash.since.elapsed() > HELD_UP_AFTER);
        let next = entry.jobs.front().map_or(u64::MAX, |queued| queued.number);
        woken.extend((entry.waiters).extract_if(.., |(last, _)| is_held_up || *last < next));
        if entry.jobs.is_empty() {
            (entry.is_active, entry.is_slow) = (false, false);
            if !(entry.memory.known.as_ref()).is_some_and(Known::is_worth_keeping) {
                self.runs.remove(&turn.name);
            }
            return None;
        }
        if is_held_up {
            entry.mark_as_slow(&mut self.quick_jobs);
        }
        if turn.pause.is_none() {
            self.enqueue(turn.name);
            return None;
        }
        Some((turn.name, turn.pause?))
    }
}

impl Entry {
    /// Queries over many runs no longer wait for this one's jobs.
    fn mark_as_slow(&mut self, quick_jobs: &mut BTreeSet<u64>) {
        if !std::mem::replace(&mut self.is_slow, true) {
            for queued in &self.jobs {
                quick_jobs.remove(&queued.number);
            }
        }
    }
}
