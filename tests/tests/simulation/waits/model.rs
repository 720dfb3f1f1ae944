//! What one run does on each request, worked out without the library.

use std::collections::{HashMap, HashSet, VecDeque};

use pocketflow::ErrorKind::{self, Busy, NotAsked};

use super::flows::{BAD_ANSWER, Diary};
use super::lanes::{Part, Pass, Phase, Visit};
use super::script::{Act, ROUNDS, Signal, Step};
use super::view::{Asked, Condition, View};
use crate::store::GateRow;

pub type Reply = Result<(), ErrorKind>;

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Ready,
    Running,
    Paused,
    Cancelled,
    Finished,
}

pub struct Run {
    pub id: String,
    standing: Standing,
    steps: Vec<Part>,
    edits: u32,
    signals: HashMap<Signal, VecDeque<(u64, u32)>>,
    deliveries: HashSet<(Signal, usize)>,
    set_aside: Vec<u32>,
}

/// What drivers do.
impl Run {
    pub fn new(id: &str, script: &[Step]) -> Self {
        let round = |round| Part::steps(script, &Diary::new(id).in_round(round), true);
        Self {
            id: id.to_owned(),
            standing: Standing::Ready,
            steps: (0..ROUNDS).flat_map(round).collect(),
            edits: 0,
            signals: HashMap::new(),
            deliveries: HashSet::new(),
            set_aside: Vec::new(),
        }
    }

    /// Takes the run as far as workers can.
    pub fn work(&mut self, now: u64) {
        if self.standing == Standing::Running {
            self.pass(now, false);
        }
        while self.is_ready(now) {
            self.pass(now, true);
        }
    }

    /// The same, with a service that replies at once.
    pub fn work_unhindered(&mut self, now: u64) {
        self.work(now);
        while self.standing == Standing::Running {
            self.calls().iter().for_each(|name| self.reply(name));
            self.work(now);
        }
    }

    fn pass(&mut self, now: u64, is_first: bool) {
        let mut pass = Pass {
            now,
            edits: self.edits,
            signals: &mut self.signals,
            is_first,
            has_refused: false,
            set_aside: &mut self.set_aside,
        };
        let is_over = self.steps.iter_mut().all(|step| step.advance(&mut pass));
        self.standing = if is_over {
            Standing::Finished
        } else if pass.has_refused {
            Standing::Ready
        } else if !self.calls().is_empty() {
            Standing::Running
        } else if self.visits().any(|visit| self.has_news_for(visit, now)) {
            Standing::Ready
        } else {
            Standing::Paused
        };
    }

    fn has_signal_for(&self, visit: &Visit) -> bool {
        let is_queued = |signal| (self.signals.get(&signal)).is_some_and(|queue| !queue.is_empty());
        matches!(visit.act, Act::Receive(signal) if is_queued(signal))
    }

    fn has_news_for(&self, visit: &Visit, now: u64) -> bool {
        let has_signal = self.has_signal_for(visit);
        visit.phase == Phase::Waiting && (visit.value.is_some() || visit.is_due(now) || has_signal)
    }

    pub fn reply(&mut self, name: &str) {
        let mut visits = self.visits_mut();
        if let Some(call) = visits.find(|visit| visit.name == name) {
            call.phase = Phase::Ended;
        }
    }

    pub fn lose_driver(&mut self) {
        self.change(Standing::Running, Standing::Ready);
    }

    fn change(&mut self, from: Standing, to: Standing) {
        if self.standing == from {
            self.standing = to;
        }
    }
}

/// What others ask for.
impl Run {
    pub fn answer(&mut self, (name, edits): &Asked, value: u32, now: u64) -> Reply {
        self.refuse_if_ended()?;
        let asks = |visit: &&mut Visit| {
            (&visit.name, visit.edits) == (name, *edits) && visit.is_open() && !visit.is_due(now)
        };
        self.visits_mut().find(asks).ok_or(NotAsked)?.value = Some(value);
        self.change(Standing::Paused, Standing::Ready);
        Ok(())
    }

    pub fn send(&mut self, signal: Signal, value: u32, once: Option<usize>, now: u64) -> Reply {
        if once.is_some_and(|key| self.deliveries.contains(&(signal, key))) {
            return Ok(());
        }
        self.refuse_if_ended()?;
        self.deliveries.extend(once.map(|key| (signal, key)));
        (self.signals.entry(signal).or_default()).push_back((now, value));
        if self.awaited().contains(&signal) {
            self.change(Standing::Paused, Standing::Ready);
        }
        Ok(())
    }

    pub fn wake(&mut self, now: u64) -> Reply {
        self.refuse_if_ended()?;
        let first = *self.timers().first().ok_or(NotAsked)?;
        let is_first = |visit: &Visit| visit.is_open() && visit.due == Some(first);
        let has_signal = (self.visits()).any(|visit| is_first(visit) && self.has_signal_for(visit));
        let woken = self.visits_mut().find(|visit| is_first(visit)).unwrap();
        woken.due = Some(if has_signal { first.min(now) } else { 0 });
        self.change(Standing::Paused, Standing::Ready);
        Ok(())
    }

    pub fn cancel(&mut self) -> Reply {
        if self.is_finished() {
            return Err(NotAsked);
        }
        self.standing = Standing::Cancelled;
        Ok(())
    }

    pub fn resume(&mut self, now: u64) -> Reply {
        if self.standing == Standing::Running {
            return Err(Busy);
        }
        if self.is_cancelled() || self.is_ready(now) {
            self.standing = Standing::Ready;
        }
        Ok(())
    }

    pub fn edit(&mut self) -> Reply {
        if self.is_finished() {
            return Err(NotAsked);
        }
        let holds_value = |visit: &Visit| visit.is_stored() && visit.value.is_some();
        if self.standing == Standing::Running || self.visits().any(holds_value) {
            return Err(Busy);
        }
        self.edits += 1;
        self.change(Standing::Paused, Standing::Ready);
        Ok(())
    }

    fn refuse_if_ended(&self) -> Reply {
        match self.standing {
            Standing::Finished | Standing::Cancelled => Err(NotAsked),
            _ => Ok(()),
        }
    }
}

/// What there is to see.
impl Run {
    fn visits(&self) -> impl Iterator<Item = &Visit> {
        self.steps.iter().flat_map(Part::visits)
    }

    fn visits_mut(&mut self) -> impl Iterator<Item = &mut Visit> {
        self.steps.iter_mut().flat_map(Part::visits_mut)
    }

    fn open_gates(&self) -> impl Iterator<Item = &Visit> {
        self.visits().filter(|visit| visit.is_open())
    }

    pub fn is_finished(&self) -> bool {
        self.standing == Standing::Finished
    }

    pub fn is_cancelled(&self) -> bool {
        self.standing == Standing::Cancelled
    }

    fn is_ready(&self, now: u64) -> bool {
        let is_due = self.open_gates().any(|gate| gate.is_due(now));
        self.standing == Standing::Ready || (self.standing == Standing::Paused && is_due)
    }

    pub fn has_bad_answer(&self) -> bool {
        let is_bad = |visit: &Visit, value| value == BAD_ANSWER || visit.is_outdated(self.edits);
        (self.visits()).any(|visit| visit.value.is_some_and(|value| is_bad(visit, value)))
    }

    /// The due times of the open gates, earliest first.
    pub fn timers(&self) -> Vec<u64> {
        sorted(self.open_gates().filter_map(|gate| gate.due))
    }

    pub fn awaited(&self) -> Vec<Signal> {
        let awaits =
            |signal: &Signal| (self.open_gates()).any(|gate| gate.act == Act::Receive(*signal));
        Signal::ALL.into_iter().filter(awaits).collect()
    }

    pub fn waits_at(&self, name: &str) -> bool {
        (self.visits()).any(|visit| visit.name == name && visit.is_stored())
    }

    pub fn signals_of_flow(&self) -> Vec<Signal> {
        let is_taken = |signal: &Signal| {
            self.visits()
                .any(|visit| visit.act == Act::Receive(*signal))
        };
        Signal::ALL.into_iter().filter(is_taken).collect()
    }

    pub fn calls(&self) -> Vec<String> {
        let calls = self.visits().filter(|visit| visit.phase == Phase::Calling);
        sorted(calls.map(|call| call.name.clone()))
    }

    pub fn view(&self, now: u64) -> View {
        let condition = match self.standing {
            Standing::Paused if !self.is_ready(now) => Condition::Paused {
                wake_at: self.timers().first().copied(),
                signals: sorted(self.awaited().iter().map(|signal| signal.name().to_owned())),
            },
            Standing::Ready | Standing::Paused => Condition::Ready,
            Standing::Running => Condition::Running,
            Standing::Cancelled => Condition::Cancelled,
            Standing::Finished => Condition::Finished,
        };
        let asks = |gate: &&Visit| gate.is_question() && !gate.is_due(now) && !self.is_cancelled();
        let questions = self.open_gates().filter(asks);
        let gates = self.visits().filter(|visit| visit.is_stored());
        let held = self.visits().filter(|visit| visit.is_stored());
        let queued = self.signals.values().flatten().map(|(_, value)| *value);
        let unused = queued.chain(held.filter_map(|visit| visit.value));
        let set_aside = self.set_aside.iter().map(|value| (*value, true));
        View {
            inbox: sorted(unused.map(|value| (value, false)).chain(set_aside)),
            calls: match condition {
                Condition::Running => self.calls(),
                _ => Vec::new(),
            },
            condition,
            questions: sorted(questions.map(|gate| (gate.name.clone(), gate.edits))),
            edits: self.edits,
            entries: sorted(self.steps.iter().filter_map(Part::entries).flatten()),
            gates: sorted(gates.map(|gate| GateRow {
                due: gate.due,
                value: gate.value,
                has_expired: gate.phase == Phase::Ended && gate.value.is_none(),
            })),
        }
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
