//! Random commands on a run in memory, with a clock that jumps both ways, and what must hold after each.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use pocketflow_core::base::{Awaits, Due, Error, ErrorKind, Key, NodePath, SavedError};

use super::time::to_nanos;
use super::*;
use crate::saved::Gate;

const SIGNALS: [&str; 2] = ["paid", "sent"];

struct World {
    random: Key,
    now: i64,
    run: Run,
    /// Every lease that a driver has been given, and what readers have seen.
    leases: Vec<i64>,
    seen: Vec<Seen>,
    /// The values of the signals and answers that were accepted, and neither used nor set aside.
    owed: BTreeSet<String>,
    once_keys: HashSet<(String, String)>,
    /// Whether an answer has been enqueued since the last claim.
    has_new_answer: bool,
}

fn name() -> RunName {
    let (flow, id) = ("flow".into(), "run".into());
    RunName { flow, id }
}

fn gate_id(number: usize) -> GateId {
    (
        Key::default(),
        Key::default().derive(b"gate", number as u64),
    )
}

fn failure() -> SavedError {
    SavedError::of(&Error::new("down"))
}

impl World {
    fn new(seed: u64) -> Self {
        let header = begin(&name(), None, &Marks::default(), 1000, 0)
            .unwrap()
            .header;
        Self {
            random: Key::default().derive(b"", seed),
            now: 1000,
            seen: vec![Seen::of(&header, 0)],
            run: Run::new(header, Liveness::Gone, 0),
            leases: vec![-1],
            owed: BTreeSet::new(),
            once_keys: HashSet::new(),
            has_new_answer: false,
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random = self.random.derive(b"", 0);
        self.random.short().unsigned_abs() as usize % bound
    }

    /// Mostly the last of `count`.
    fn recent(&mut self, count: usize) -> usize {
        count - 1 - [0, self.below(count)][usize::from(self.below(8) == 0)]
    }

    fn gate(&mut self) -> Gate {
        let number = self.below(4);
        let (owner, key) = gate_id(number);
        let awaits = match number {
            0 => Awaits::Answer,
            1 => Awaits::Time,
            _ => Awaits::Signal(SIGNALS[number - 2].to_owned()),
        };
        let wait = Duration::from_nanos(self.below(60) as u64);
        Gate {
            key,
            owner,
            path: NodePath::from_stored(&format!("gate{number}")),
            question_id: self.below(2).to_string(),
            asked: "what?".into(),
            due: (awaits == Awaits::Time || self.below(2) == 0).then_some(Due::After(wait)),
            awaits,
            answer: None,
            receipt: None,
            has_expired: false,
        }
    }

    fn answer(&mut self) -> Answer {
        Answer {
            gate: gate_id(self.below(6) / 4),
            question_id: self.below(2).to_string(),
            value: self.random.short().to_string(),
        }
    }

    fn marks(&mut self) -> Marks {
        let (first, count) = (self.below(80), [0, 0, 30][self.below(3)]);
        let tags = (first..first + count).map(|key| (key.to_string(), String::new()));
        Marks {
            tags: tags.collect(),
            ..Marks::default()
        }
    }

    fn write(&mut self) -> Write {
        match self.below(12) {
            0 => Write::Step {
                is_last: self.below(12) == 0,
                unused: (0..4).filter(|_| self.below(2) == 0).map(gate_id).collect(),
            },
            1 => Write::Piece {
                is_progress: self.below(2) == 0,
                unused: Vec::new(),
            },
            2 => Write::Other,
            3..8 => {
                let (gate, passes_over) = (self.gate(), self.below(4) == 0);
                let held = self
                    .run
                    .gates
                    .get(&gate.id())
                    .filter(|it| it.signal().is_some());
                let held = held.and_then(|held| Some(held.receipt.as_ref()?.number));
                Write::Gate(gate.into(), held.filter(|_| passes_over))
            }
            kind => {
                let standing = match kind {
                    8 => [Standing::Ready, Standing::Failed(failure())][self.below(2)].clone(),
                    _ => Standing::Paused,
                };
                let mut gates = GateChanges::default();
                gates.known_signals.extend(SIGNALS.map(str::to_owned));
                match self.below(6) {
                    0 => gates.put.push(self.gate()),
                    1 => gates
                        .refused
                        .push((gate_id(self.below(4)), "no".to_owned())),
                    2 => gates.withdrawn.push(gate_id(self.below(4))),
                    _ => {}
                }
                Write::Release(standing, gates.into())
            }
        }
    }

    fn command(&mut self) -> Command {
        let (lease, seen) = (self.recent(self.leases.len()), self.recent(self.seen.len()));
        let (lease, seen) = (self.leases[lease], self.seen[seen]);
        match self.below(32) {
            0..6 => Command::Claim {
                seen,
                driver: (self.below(4) > 0).then_some(7),
                starts_afresh: self.below(2) == 0,
                answer: (self.below(6) == 0).then(|| self.answer()),
                marks: Marks::default(),
            },
            6..19 => Command::Write(lease, self.write()),
            19 => Command::Abandon(lease),
            20 => Command::Edit(seen),
            21..24 => Command::Answer(self.answer(), self.marks()),
            24..27 => Command::Send(Signal {
                stamp: None,
                name: SIGNALS[self.below(2)].to_owned(),
                value: self.random.short().to_string(),
                once: (self.below(2) == 0).then(|| self.below(4).to_string()),
                is_awaited_at: None,
            }),
            27 => Command::Wake(None),
            28 => Command::Cancel(None),
            29 => Command::TryAgain(None),
            30 => Command::Mark(self.marks()),
            _ => Command::NoteMisfit(failure()),
        }
    }

    /// Lets time pass, perhaps ends the driver, and perhaps lets someone read the run.
    fn drift(&mut self) {
        self.now += self.below(12) as i64 - 3;
        if self.run.is_driven() && self.below(16) == 0 {
            self.run.liveness = [Liveness::Gone, Liveness::Dropped][self.below(2)];
        }
        if !self.run.is_driven() && self.below(2) == 0 {
            self.seen
                .push(Seen::of(&self.run.header, self.run.last_step));
        }
    }

    /// Does what a store does with the `changes`, and keeps the books.
    fn store(&mut self, command: &Command, changes: &Changes) {
        self.run.absorb(changes);
        for effect in &changes.effects {
            if let Effect::SetAside(SetAside {
                name,
                receipt,
                value,
                ..
            }) = effect
            {
                assert!(self.owed.remove(value));
                let key = receipt.once.clone().map(|once| (name.clone(), once));
                assert!(key.is_none_or(|key| self.once_keys.remove(&key)));
            }
        }
        match (command, &changes.verdict) {
            (_, Verdict::Stale | Verdict::Lost) => {}
            (Command::Claim { driver, answer, .. }, _) => {
                self.owed
                    .extend(answer.iter().map(|answer| answer.value.clone()));
                self.run.liveness = driver.map_or(Liveness::Gone, |_| Liveness::Alive);
                self.leases.extend(driver.map(|_| changes.header.lease));
                self.has_new_answer = false;
            }
            (Command::Write(_, Write::Step { unused, .. }), _) => {
                let used = self
                    .run
                    .gates
                    .drain()
                    .filter(|(id, _)| !unused.contains(id));
                for value in used.filter_map(|(_, gate)| gate.answer) {
                    assert!(self.owed.remove(&value));
                }
                self.run.last_step += 1;
            }
            (Command::Edit(_), _) => {
                self.run.last_step += 1;
            }
            (Command::Answer(answer, _), _) => {
                self.owed.insert(answer.value.clone());
                self.has_new_answer = true;
            }
            (
                Command::Send(Signal {
                    name, value, once, ..
                }),
                _,
            ) => {
                let is_new = |once| self.once_keys.insert((name.clone(), once));
                if once.clone().is_none_or(is_new) {
                    self.owed.insert(value.clone());
                }
            }
            _ => {}
        }
    }
}

/// The least that a store may read for a command.
fn only_what_is_needed(run: &Run, needs: &Needs<'_>) -> Run {
    let mut least = Run::new(run.header.clone(), run.liveness, run.last_step);
    for (id, gate) in &run.gates {
        let awaited = gate.signal();
        let is_wait = gate.is_open() && (gate.due.is_some() || awaited.is_some());
        if needs.gates.contains(id)
            || (needs.answered_gate && gate.answer.is_some())
            || (is_wait && awaited.is_some() && awaited == needs.gate_awaiting)
        {
            least.gates.insert(*id, gate.clone());
        } else if needs.open_waits && is_wait {
            let asked = serde_json::Value::Null;
            least.gates.insert(
                *id,
                Gate {
                    asked,
                    ..gate.clone()
                },
            );
        }
    }
    for name in SIGNALS {
        let mut named = run.signals.iter().filter(|signal| signal.name == name);
        if let Some((name, passed_over)) = needs.oldest_signal {
            (least.signals).extend(named.find(|it| it.is_for(name, passed_over)).cloned());
        } else if let Some(newest) = named.next_back().filter(|_| needs.signal_names) {
            (least.signals).push(QueuedSignal::unread(name.into(), newest.receipt.number));
        }
    }
    let is_wanted = |(name, once): &&(String, String)| needs.delivery == Some((name, once));
    (least.deliveries).extend(run.deliveries.iter().filter(is_wanted).cloned());
    (least.tags).extend(run.tags.clone().into_iter().filter(|_| needs.tags));
    least
}

/// Calls `check` with the run before each command that is not refused, and the world after it.
fn after_each_command(mut check: impl FnMut(&Run, &Command, &Changes, &mut World)) {
    for seed in 0..300 {
        let mut world = World::new(seed);
        for _ in 0..120 {
            world.drift();
            let (command, before) = (world.command(), world.run.clone());
            if let Ok(changes) = apply(&name(), &before, &command, world.now, world.random.short())
            {
                world.store(&command, &changes);
                check(&before, &command, &changes, &mut world);
            }
        }
    }
}

#[test]
fn what_a_command_needs_decides_it_as_the_whole_run_does() {
    let mut refusals = BTreeSet::new();
    after_each_command(|_, _, _, world| {
        // A run seldom finishes, so each state gets several commands.
        for _ in 0..3 {
            let command = world.command();
            let least = only_what_is_needed(&world.run, &command.needs());
            let [by_least, by_all] = [&least, &world.run].map(|run| {
                apply(&name(), run, &command, world.now, 1).map_err(|error| format!("{error:?}"))
            });
            assert_eq!(by_least, by_all);
            refusals.extend(
                by_all
                    .err()
                    .filter(|refusal| !refusal.contains("the limit is")),
            );
        }
    });
    // The commands do reach the rules' corners.
    assert!(refusals.len() >= 12, "{refusals:#?}");
}

#[test]
fn signals_are_taken_in_order_and_in_time() {
    let mut taken = 0;
    after_each_command(|before, command, changes, world| {
        if let Command::Write(_, Write::Gate(_, passed_over)) = command
            && let [.., Effect::PutGate(gate)] = &changes.effects[..]
            && (changes.effects.iter()).any(|effect| matches!(effect, Effect::TakeSignal(..)))
        {
            let name = gate.signal().unwrap();
            let oldest = before
                .signals
                .iter()
                .find(|it| it.is_for(name, *passed_over));
            let QueuedSignal { receipt, value, .. } = oldest.unwrap();
            assert_eq!(gate.answer.as_ref(), Some(value));
            let due = gate.due_at().map(to_nanos);
            assert!(due.is_none_or(|due| receipt.sent < due || world.now < due));
            taken += 1;
        }
    });
    assert!(taken > 300, "{taken}");
}

#[test]
fn each_accepted_message_is_in_one_place_until_it_is_used_or_set_aside() {
    let (mut put_back, mut set_aside) = (0, 0);
    after_each_command(
        |_,
         command,
         changes,
         World {
             run,
             owed,
             once_keys,
             ..
         }| {
            let held = run.gates.values().filter_map(|gate| gate.answer.as_ref());
            let mut kept = Vec::from_iter(held.chain(run.signals.iter().map(|it| &it.value)));
            kept.sort();
            assert_eq!(kept, Vec::from_iter(&*owed));
            assert_eq!(changes.header.queued_signals as usize, run.signals.len());
            assert_eq!(run.deliveries, *once_keys);
            for effect in &changes.effects {
                match (command, effect) {
                    (Command::Write(..), Effect::QueueSignal(_)) => put_back += 1,
                    (_, Effect::SetAside(_)) => set_aside += 1,
                    _ => {}
                }
            }
        },
    );
    assert!(put_back > 30 && set_aside > 10, "{put_back}, {set_aside}");
}

#[test]
fn a_run_never_sleeps_through_what_it_waits_for() {
    let mut pauses = 0;
    after_each_command(|_, _, Changes { header, .. }, world| {
        if header.standing == Standing::Ready && header.driver.is_none() {
            assert!(header.ready_at.is_some(), "no worker would find it");
        }
        if header.standing != Standing::Paused {
            return;
        }
        let open = || world.run.gates.values().filter(|gate| gate.is_open());
        for QueuedSignal { name, .. } in &world.run.signals {
            assert!(open().all(|gate| gate.awaits != Awaits::Signal(name.clone())));
        }
        assert_eq!(
            header.ready_at,
            open().filter_map(Gate::due_at).min().map(to_nanos)
        );
        assert!(!world.has_new_answer && header.driver.is_none());
        pauses += 1;
    });
    assert!(pauses > 1000, "{pauses}");
}

#[test]
fn a_gate_ends_once_and_only_its_driver_opens_it_again() {
    after_each_command(|before, command, _, world| {
        for (id, gate) in &world.run.gates {
            assert!(gate.answer.is_none() || !gate.has_expired);
            let is_reopened = match command {
                Command::Write(_, Write::Release(_, gates)) => {
                    gates.refused.iter().any(|it| it.0 == *id)
                }
                Command::Write(_, Write::Gate(gate, Some(_))) => gate.id() == *id,
                _ => false,
            };
            let same = (before.gates.get(id)).filter(|old| old.question_id == gate.question_id);
            if let Some(ended) = same.filter(|old| !old.is_open() && !is_reopened) {
                assert_eq!(
                    (&ended.answer, ended.has_expired),
                    (&gate.answer, gate.has_expired)
                );
            }
        }
    });
}

#[test]
fn only_the_latest_driver_writes_and_nobody_takes_its_run_while_it_lives() {
    after_each_command(|before, command, changes, world| match command {
        Command::Write(..) if changes.verdict == Verdict::Lost => {
            assert!(changes.effects.is_empty() && changes.header == before.header);
        }
        Command::Write(lease, _) => assert_eq!(world.leases.last(), Some(lease)),
        Command::Abandon(_) => assert_eq!(changes.header.deaths, before.header.deaths),
        _ if before.is_driven() => {
            let held = |header: &Header| (header.driver, header.lease, header.deaths);
            assert_eq!(held(&changes.header), held(&before.header));
        }
        _ => {
            let has_died = before.header.driver.is_some() && before.liveness == Liveness::Gone;
            assert!(changes.header.deaths <= before.header.deaths + u32::from(has_died));
        }
    });
}

#[test]
fn a_cancel_is_undone_only_on_request_and_an_ended_run_refuses_the_rest() {
    after_each_command(|before, command, changes, world| {
        if !matches!(command, Command::Claim { .. } | Command::TryAgain(_))
            && matches!(
                before.header.standing,
                Standing::Finished | Standing::Cancelled { .. }
            )
        {
            assert_eq!(changes.header.standing, before.header.standing);
            for late in [
                Command::Wake(None),
                Command::Answer(world.answer(), Marks::default()),
            ] {
                let refusal = apply(&name(), &world.run, &late, world.now, 1).unwrap_err();
                assert_eq!(refusal.kind(), ErrorKind::NotAsked);
            }
        }
        assert!(world.run.tags.len() <= limits::MAX_TAGS);
    });
}
