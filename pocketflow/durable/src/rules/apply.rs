//! The rules themselves. An error is a refusal, and changes nothing.

use std::collections::HashMap;

use pocketflow_core::base::{Amounts, Due, Error, ErrorKind, Key};

use super::changes::{Changes, Effect, KeyUse, Released, SetAside, Verdict};
use super::command::{Answer, Command, GateChanges, Marks, Seen, Signal, Write};
use super::limits;
use super::run::{Header, Liveness, QueuedSignal, Run, RunName, Standing};
use super::time::{between, later, to_nanos, to_time};
use crate::saved::{Gate, GateId, Peek, Peeked, Receipt, SavedGate, Stamp};

// Why an answer is set aside that no `post` has refused.
const QUESTION_CHANGED: &str = "its question has changed";
const QUESTION_WITHDRAWN: &str = "its question was withdrawn before the answer was used";

/// Decides a command at the time `now`. `new_lease` is a random number, in case the run needs one.
pub(crate) fn apply(
    name: &RunName,
    run: &Run,
    command: &Command,
    now: i64,
    new_lease: i64,
) -> Result<Changes, Error> {
    let mut decision = Decision {
        name,
        run,
        now,
        new_lease,
        header: run.header.clone(),
        effects: Vec::new(),
    };
    let verdict = decision.decide(command)?;
    Ok(Changes {
        header: decision.header,
        effects: decision.effects,
        verdict,
    })
}

/// A run that is started or forked, for the store with the number `driver` or for any worker.
pub(crate) fn begin(
    name: &RunName,
    driver: Option<i64>,
    marks: &Marks,
    now: i64,
    lease: i64,
) -> Result<Changes, Error> {
    let header = Header {
        standing: Standing::Ready,
        refusal: None,
        driver,
        lease,
        ready_at: driver.is_none().then_some(now),
        updated: now,
        deaths: 0,
        is_draining: false,
        queued_signals: 0,
        last_message: 0,
    };
    let run = Run::new(header, Liveness::Alive, 0);
    apply(name, &run, &Command::Mark(marks.clone()), now, lease)
}

/// A run that has a driver can be neither claimed, edited nor deleted.
pub(crate) fn check_free(name: &RunName, is_driven: bool) -> Result<(), Error> {
    match is_driven {
        true => Err(name.error(
            ErrorKind::Busy,
            "is being driven by another task or process",
        )),
        false => Ok(()),
    }
}

/// An edit might change a question that has been answered, so the answer must be taken first.
pub(crate) fn check_edit<'a>(
    name: &RunName,
    standing: &Standing,
    gates: impl IntoIterator<Item = &'a Gate>,
) -> Result<(), Error> {
    if *standing == Standing::Finished {
        return Err(name.error(ErrorKind::NotAsked, "has finished; fork it instead"));
    }
    match gates.into_iter().any(|gate| gate.answer.is_some()) {
        true => Err(name.error(ErrorKind::Busy, "has an answer that it has not yet taken")),
        false => Ok(()),
    }
}

/// The one of a run's `gates` that takes an answer to this question at the time `now`.
pub(crate) fn gate_for_answer<'a>(
    name: &RunName,
    standing: &Standing,
    gates: impl IntoIterator<Item = &'a Gate>,
    question_id: &str,
    now: i64,
) -> Result<&'a Gate, Error> {
    if let Standing::Cancelled { by_request: true } = standing {
        return Err(ended(name, "was cancelled", "takes no answer"));
    }
    let takes_it = |gate: &&Gate| {
        gate.question_id == question_id
            && gate.is_question()
            && gate.is_open()
            && !gate.is_due(to_time(now))
    };
    let found = gates.into_iter().find(takes_it);
    found.ok_or_else(|| name.not_asked(question_id))
}

fn ended(name: &RunName, how: &str, so: &str) -> Error {
    name.error(ErrorKind::NotAsked, format!("{how}, and {so}"))
}

/// A command that is being decided.
struct Decision<'a> {
    name: &'a RunName,
    /// As it was read.
    run: &'a Run,
    now: i64,
    new_lease: i64,
    /// As it will be.
    header: Header,
    effects: Vec<Effect>,
}

impl Decision<'_> {
    fn decide(&mut self, command: &Command) -> Result<Verdict, Error> {
        match command {
            Command::Claim {
                seen,
                driver,
                starts_afresh,
                answer,
                marks,
            } => {
                if !self.is_as_seen(seen) {
                    return Ok(Verdict::Stale);
                }
                if seen.named_driver {
                    // That driver may have written since the run was read. Shut it out, then read again.
                    self.shut_out_driver();
                    return Ok(Verdict::Stale);
                }
                answer.iter().try_for_each(|answer| self.answer(answer))?;
                self.mark(marks)?;
                self.claim(*driver, *starts_afresh);
            }
            Command::Write(lease, write) => return Ok(self.write(*lease, write)),
            Command::Abandon(lease) => self.abandon(*lease),
            Command::NoteShutdown(lease) => self.header.is_draining |= self.header.lease == *lease,
            Command::Spend(run_key, amounts) => self.spend(*run_key, amounts)?,
            Command::Edit(seen) => return self.edit(seen),
            Command::Answer(answer, marks) => {
                self.answer(answer)?;
                self.mark(marks)?;
                match self.run.is_driven() {
                    // This tells the driver's release that the run must not pause.
                    true => self.header.ready_at = Some(self.now),
                    false => self.enqueue(),
                }
            }
            Command::Send(signal) => self.send(signal)?,
            Command::Peek(peek) => return Ok(Verdict::Peeked(Box::new(self.peek(peek)))),
            Command::Wake(stamp) => {
                self.check_unchanged(stamp)?;
                self.wake()?;
            }
            Command::Cancel(stamp) => {
                self.check_unchanged(stamp)?;
                return self.cancel();
            }
            Command::CancelFound(filter) => {
                if !filter.matches(self.run, self.now) {
                    let what = "no longer matches the query";
                    return Err(self.name.error(ErrorKind::NotAsked, what));
                }
                return self.cancel();
            }
            Command::TryAgain(stamp) => {
                self.check_unchanged(stamp)?;
                check_free(self.name, self.run.is_driven())?;
                if !self.has_stopped() {
                    let what = "has neither failed nor been cancelled";
                    return Err(self.name.error(ErrorKind::NotAsked, what));
                }
                self.enqueue();
            }
            Command::Mark(marks) => self.mark(marks)?,
            Command::NoteMisfit(refusal) => {
                if self.header.standing_at(self.now) == Standing::Ready && !self.run.is_driven() {
                    self.header.refusal = Some(refusal.clone());
                }
            }
        }
        Ok(Verdict::Done)
    }
}

/// Taking a run, and making it ready.
impl Decision<'_> {
    fn is_as_seen(&self, seen: &Seen) -> bool {
        self.header.lease == seen.lease && !self.run.is_driven()
    }

    fn has_stopped(&self) -> bool {
        matches!(
            self.header.standing,
            Standing::Failed(_) | Standing::Cancelled { .. }
        )
    }

    /// Ends the lease of a run that has no live driver. Whoever has read it must read it again.
    fn shut_out_driver(&mut self) {
        let header = &mut self.header;
        header.lease = self.new_lease;
        if header.driver.take().is_some() {
            let has_died = self.run.liveness == Liveness::Gone && !header.is_draining;
            header.deaths = header.deaths.saturating_add(has_died.into());
            if header.standing == Standing::Ready {
                // The run keeps an early place in the queue.
                header.ready_at = Some(header.updated);
            }
        }
    }

    fn claim(&mut self, driver: Option<i64>, starts_afresh: bool) {
        self.make_ready();
        let header = &mut self.header;
        (header.driver, header.lease, header.refusal) = (driver, self.new_lease, None);
        header.ready_at = header.ready_at.filter(|_| driver.is_none());
        header.is_draining = false;
        if starts_afresh {
            header.deaths = 0;
            self.effects.push(Effect::ClearTries);
        }
    }

    /// Leaves a run with no live driver to the workers.
    fn enqueue(&mut self) {
        self.shut_out_driver();
        self.claim(None, self.has_stopped());
    }

    /// A run that is ready or due already keeps its place in the queue.
    fn make_ready(&mut self) {
        let (header, now) = (&mut self.header, self.now);
        header.ready_at = Some(header.ready_at.map_or(now, |since| since.min(now)));
        (header.standing, header.updated) = (Standing::Ready, now);
    }

    fn unpause(&mut self) {
        if self.header.standing == Standing::Paused {
            self.make_ready();
        }
    }

    fn abandon(&mut self, lease: i64) {
        let header = &mut self.header;
        if header.lease == lease
            && header.driver.take().is_some()
            && header.standing == Standing::Ready
        {
            header.ready_at = Some(self.now);
        }
    }
}

/// What others than the driver ask for.
impl Decision<'_> {
    fn refuse_if_ended(&self, so: &str) -> Result<(), Error> {
        match self.header.standing {
            Standing::Finished => Err(ended(self.name, "has finished", so)),
            Standing::Cancelled { .. } => Err(ended(self.name, "was cancelled", so)),
            _ => Ok(()),
        }
    }

    fn check_unchanged(&self, stamp: &Option<Stamp>) -> Result<(), Error> {
        match stamp.is_none_or(|stamp| stamp == self.header.stamp(self.run.last_step)) {
            true => Ok(()),
            false => Err((self.name).error(ErrorKind::NotAsked, "has changed since it was read")),
        }
    }

    fn answer(&mut self, answer: &Answer) -> Result<(), Error> {
        let (standing, gate) = (&self.header.standing, self.run.gates.get(&answer.gate));
        let gate = gate_for_answer(self.name, standing, gate, &answer.question_id, self.now)?;
        let receipt = Some(self.accept());
        self.effects.push(Effect::PutGate(Gate {
            answer: Some(answer.value.clone()),
            receipt,
            ..gate.clone()
        }));
        Ok(())
    }

    fn spend(&mut self, run_key: Key, amounts: &Amounts) -> Result<(), Error> {
        let totals = (self.run.totals.as_ref()).filter(|totals| totals.run_key == run_key);
        let deleted = || self.name.error(ErrorKind::NotFound, "has been deleted");
        let mut spent = totals.ok_or_else(deleted)?.spent.clone();
        for (name, amount) in amounts {
            let total = spent.entry(name.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
        self.effects.push(Effect::PutSpent(spent));
        Ok(())
    }

    fn mark(&mut self, marks: &Marks) -> Result<(), Error> {
        if !marks.is_empty() {
            limits::check_tags(self.name, &marks.tags, &self.run.tags)?;
            limits::check_group(self.name, marks.group.as_deref())?;
            self.effects.push(Effect::PutMarks(marks.clone()));
        }
        Ok(())
    }

    fn send(&mut self, signal: &Signal) -> Result<(), Error> {
        limits::check_signal(self.name, signal)?;
        self.check_unchanged(&signal.stamp)?;
        let (name, once) = (&signal.name, &signal.once);
        // A sender may repeat a delivery even after the run has ended.
        let is_repeat = |once| self.run.deliveries.contains(&(name.clone(), once));
        if once.clone().is_some_and(is_repeat) {
            return Ok(());
        }
        self.refuse_if_ended("takes no signal")?;
        limits::check_queued_signals(self.name, self.header.queued_signals as usize + 1)?;
        // Another build may have paused the run. In the sender's, that gate may wait for this name,
        // or have an edge for it.
        let would_take = |gate: &Gate| {
            let is_awaited_at = signal.is_awaited_at.as_ref();
            gate.signal() == Some(name) || is_awaited_at.is_some_and(|test| test(&gate.path))
        };
        if (self.run.gates.values()).any(|gate| gate.is_open() && would_take(gate)) {
            self.unpause();
        }
        let receipt = Receipt {
            once: once.clone(),
            is_unchecked: signal.is_awaited_at.is_none(),
            ..self.accept()
        };
        self.queue_signal(name, receipt, signal.value.clone());
        Ok(())
    }

    fn wake(&mut self) -> Result<(), Error> {
        self.refuse_if_ended("cannot be woken")?;
        let open = self.run.gates.values().filter(|gate| gate.is_open());
        let timers = open.filter_map(|gate| Some((gate.due_at()?, gate)));
        let Some((due, gate)) = timers.min_by_key(|&(due, gate)| (due, &gate.path)) else {
            let what = "has no sleep or deadline to end";
            return Err(self.name.error(ErrorKind::NotAsked, what));
        };
        // No clock can be set back to before 0. But a signal that has come must stay in time.
        let due = match self.next_signal(gate, None) {
            Some(_) => to_nanos(due).min(self.now),
            None => 0,
        };
        self.effects.push(Effect::MoveDue(gate.id(), due));
        self.unpause();
        Ok(())
    }

    fn cancel(&mut self) -> Result<Verdict, Error> {
        if self.header.standing == Standing::Finished {
            return Err(ended(self.name, "has finished", "cannot be cancelled"));
        }
        let header = &mut self.header;
        header.standing = Standing::Cancelled { by_request: true };
        (header.refusal, header.ready_at, header.updated) = (None, None, self.now);
        // A live driver keeps its lease, so as to save what it has.
        if self.run.is_driven() {
            return Ok(Verdict::StillDriven);
        }
        self.shut_out_driver();
        Ok(Verdict::Done)
    }

    fn edit(&mut self, seen: &Seen) -> Result<Verdict, Error> {
        // A driver that seemed dead may have saved a step since.
        if !self.is_as_seen(seen) || self.run.last_step != seen.last_step {
            return Ok(Verdict::Stale);
        }
        check_edit(self.name, &self.header.standing, self.run.gates.values())?;
        self.shut_out_driver();
        (self.header.updated, self.header.deaths) = (self.now, 0);
        self.effects.push(Effect::PostponeDeliveries);
        // What failed on the old state may go well on the new one.
        self.effects.push(Effect::ClearTries);
        self.unpause();
        Ok(Verdict::Done)
    }
}

/// Signals and answers. Each is queued, held by a gate or set aside, until a saved step has used it.
impl<'a> Decision<'a> {
    fn accept(&mut self) -> Receipt {
        self.header.last_message += 1;
        Receipt {
            number: self.header.last_message,
            sent: self.now,
            ..Receipt::default()
        }
    }

    fn note_key(&mut self, name: &str, receipt: &Receipt, usage: KeyUse) {
        let noted = |once| Effect::NoteDelivery(name.to_owned(), once, usage);
        self.effects.extend(receipt.once.clone().map(noted));
    }

    fn queue_signal(&mut self, name: &str, receipt: Receipt, value: String) {
        self.header.queued_signals = self.header.queued_signals.saturating_add(1);
        self.note_key(name, &receipt, KeyUse::Queued);
        self.effects.push(Effect::QueueSignal(QueuedSignal {
            name: name.to_owned(),
            receipt,
            value,
        }));
    }

    fn peek(&self, peek: &Peek) -> Peeked {
        let mut peeked = Peeked {
            last_message: self.header.last_message,
            ..Peeked::default()
        };
        let mut queued = self.run.signals.iter();
        match peek {
            Peek::Names => peeked.names.extend(queued.map(|it| it.name.clone())),
            Peek::Oldest(name, after) => {
                let oldest = queued.find(|it| it.is_for(name, *after));
                peeked.oldest = oldest.map(|it| (it.receipt.number, it.value.clone()));
            }
        }
        peeked
    }

    fn next_signal(&self, gate: &Gate, passed_over: Option<i64>) -> Option<&'a QueuedSignal> {
        let name = gate.signal()?;
        (self.run.signals.iter()).find(|signal| signal.is_for(name, passed_over))
    }

    fn take_signal(&mut self, signal: &QueuedSignal, gate: &mut Gate) {
        let QueuedSignal { name, receipt, .. } = signal;
        self.header.queued_signals = self.header.queued_signals.saturating_sub(1);
        (self.effects).push(Effect::TakeSignal(name.clone(), receipt.number));
        self.note_key(name, receipt, KeyUse::Taken);
        (gate.answer, gate.receipt) = (Some(signal.value.clone()), Some(receipt.clone()));
    }

    /// Empties a gate, and sets aside what it held.
    fn set_aside(&mut self, gate: &mut Gate, reason: &str) {
        let Some(value) = gate.answer.take() else {
            return;
        };
        let receipt = gate.receipt.take().unwrap_or_else(|| self.accept());
        let name = (gate.signal()).map_or_else(|| gate.path.to_string(), str::to_owned);
        self.note_key(&name, &receipt, KeyUse::Freed);
        self.effects.push(Effect::SetAside(SetAside {
            name,
            is_answer: gate.is_question(),
            receipt,
            value,
            reason: reason.to_owned(),
        }));
    }

    /// Empties a gate that has not used what it held. A signal goes back to its place in the queue.
    /// An answer is good for no other gate, and is set aside for this `reason`.
    fn give_back(&mut self, gate: &mut Gate, reason: &str) {
        let Some(name) = gate.signal().map(str::to_owned) else {
            return self.set_aside(gate, reason);
        };
        if let Some(value) = gate.answer.take() {
            let receipt = gate.receipt.take().unwrap_or_else(|| self.accept());
            self.queue_signal(&name, receipt, value);
        }
    }

    fn give_back_all(&mut self, unused: &[GateId]) {
        let held = unused.iter().filter_map(|id| self.run.gates.get(id));
        for gate in held.filter(|gate| gate.answer.is_some()) {
            self.give_back(&mut gate.clone(), QUESTION_WITHDRAWN);
        }
    }
}

/// What the driver writes.
impl Decision<'_> {
    fn write(&mut self, lease: i64, write: &Write) -> Verdict {
        let holds_run = self.header.driver.is_some() && self.run.liveness != Liveness::Gone;
        if !holds_run || self.header.lease != lease {
            return Verdict::Lost;
        }
        let verdict = match write {
            Write::Step { is_last, unused } => {
                self.give_back_all(unused);
                if *is_last {
                    self.release(&Standing::Finished, &GateChanges::default());
                }
                (self.header.updated, self.header.deaths) = (self.now, 0);
                Verdict::Done
            }
            Write::Piece {
                is_progress,
                unused,
            } => {
                self.give_back_all(unused);
                if *is_progress {
                    self.header.deaths = 0;
                }
                Verdict::Done
            }
            Write::Other => Verdict::Done,
            Write::Gate(gate, passed_over) => {
                Verdict::Gate(Box::new(self.save_gate(gate, *passed_over)))
            }
            Write::Release(standing, gates) => Verdict::Released(self.release(standing, gates)),
        };
        match self.run.header.standing {
            Standing::Cancelled { .. } => Verdict::Cancelled,
            _ => verdict,
        }
    }

    /// A driver's `gate` with the due time and any ending of the `stored` one. The driver's own copy
    /// may be behind, after an answer or a `wake`. A stored gate that it replaces gives back what it held.
    fn brought_up_to_date(&mut self, gate: &Gate, mut stored: Option<Gate>) -> Gate {
        let mut gate = gate.clone();
        let is_same = |it: &Gate| it.awaits == gate.awaits && it.question_id == gate.question_id;
        let stored_due =
            (stored.as_ref().filter(|it| it.awaits == gate.awaits)).and_then(|it| it.due);
        if let Some(mut replaced) = stored.take_if(|stored| !is_same(stored)) {
            self.give_back(&mut replaced, QUESTION_CHANGED);
        }
        gate.due = gate.due.map(|due| match stored_due.unwrap_or(due) {
            Due::After(wait) => Due::At(to_time(later(self.now, wait))),
            Due::At(time) => Due::At(to_time(to_nanos(time))),
        });
        match stored.filter(|stored| !stored.is_open()) {
            Some(ended) => {
                (gate.answer, gate.receipt) = (ended.answer, ended.receipt);
                gate.has_expired = ended.has_expired;
            }
            None if gate.is_due(to_time(self.now)) => gate.answer = None,
            // The driver has had this answer from `answer_with`.
            None if gate.answer.is_some() => gate.receipt = Some(self.accept()),
            None => {}
        }
        gate
    }

    fn save_gate(&mut self, gate: &Gate, passed_over: Option<i64>) -> SavedGate {
        let mut stored = self.run.gates.get(&gate.id()).cloned();
        let is_passed_over = |gate: &&mut Gate| {
            (gate.receipt.as_ref()).is_some_and(|held| Some(held.number) == passed_over)
        };
        if let Some(stored) = stored.as_mut().filter(is_passed_over) {
            self.give_back(stored, QUESTION_CHANGED);
        }
        let mut gate = self.brought_up_to_date(gate, stored);
        let due = gate.due_at().map(to_nanos);
        let passed = due.filter(|due| *due <= self.now);
        if gate.is_open()
            && let Some(oldest) = self.next_signal(&gate, passed_over)
            && passed.is_none_or(|deadline| oldest.receipt.sent < deadline)
        {
            self.take_signal(oldest, &mut gate);
        }
        gate.has_expired |= gate.answer.is_none() && passed.is_some();
        self.effects.push(Effect::PutGate(gate.clone()));
        let time_left = due.map(|due| between(self.now, due));
        SavedGate { gate, time_left }
    }

    fn release(&mut self, standing: &Standing, gates: &GateChanges) -> Released {
        let changed = self.change_gates(gates);
        let mut released = Released::default();
        if *standing == Standing::Paused {
            let unchanged = (self.run.gates.iter()).filter(|(id, _)| !changed.contains_key(id));
            let all = unchanged
                .map(|(_, gate)| gate)
                .chain(changed.values().flatten());
            released = self.wait_at(all.filter(|gate| gate.is_open()), gates);
        }
        if let Standing::Failed(_) = standing {
            self.effects.push(Effect::ClearTries);
        }
        let header = &mut self.header;
        header.driver = None;
        if let Standing::Cancelled { .. } = header.standing {
            return released;
        }
        (header.standing, header.ready_at) = match standing {
            _ if released.is_ready => (Standing::Ready, Some(self.now)),
            Standing::Ready => (Standing::Ready, Some(self.now)),
            standing => (standing.clone(), released.wake_at.map(to_nanos)),
        };
        let goes_on = matches!(standing, Standing::Ready | Standing::Paused);
        (header.refusal, header.updated) = (gates.refusal.clone().filter(|_| goes_on), self.now);
        // A run that is only handed on has not shown that it does its drivers no harm.
        if header.standing != Standing::Ready {
            header.deaths = 0;
        }
        released
    }

    /// Gives what each of these gates has become, which for one that is withdrawn is nothing.
    fn change_gates(&mut self, changes: &GateChanges) -> HashMap<GateId, Option<Gate>> {
        let mut changed = HashMap::new();
        let run = self.run;
        let stored = |changed: &HashMap<_, Option<Gate>>, id| match changed.get(&id) {
            Some(gate) => gate.clone(),
            None => run.gates.get(&id).cloned(),
        };
        for (id, reason) in &changes.refused {
            if let Some(mut gate) = stored(&changed, *id) {
                self.set_aside(&mut gate, reason);
                self.effects.push(Effect::PutGate(gate.clone()));
                changed.insert(*id, Some(gate));
            }
        }
        for &id in &changes.withdrawn {
            if let Some(mut gate) = stored(&changed, id) {
                self.give_back(&mut gate, QUESTION_WITHDRAWN);
            }
            changed.insert(id, None);
            self.effects.push(Effect::RemoveGate(id));
        }
        for gate in &changes.put {
            let gate = self.brought_up_to_date(gate, stored(&changed, gate.id()));
            self.effects.push(Effect::PutGate(gate.clone()));
            changed.insert(gate.id(), Some(gate));
        }
        changed
    }

    /// When a run that pauses at these `open` gates is due, and whether it need wait at all.
    fn wait_at<'a>(
        &self,
        open: impl Iterator<Item = &'a Gate> + Clone,
        changes: &GateChanges,
    ) -> Released {
        let queued = self.run.signals.iter();
        let mut newest: HashMap<&str, i64> =
            queued.map(|it| (&*it.name, it.receipt.number)).collect();
        let has_unknown_signal = newest
            .keys()
            .any(|name| !changes.known_signals.contains(*name));
        for effect in &self.effects {
            // No gate has looked at a signal that is being put back.
            if let Effect::QueueSignal(signal) = effect {
                newest.insert(&signal.name, i64::MAX);
            }
        }
        let has_signal = |gate: &Gate| {
            let is_new = |name| newest.get(name) > changes.passed_over.get(&gate.id());
            gate.signal().is_some_and(is_new)
        };
        let wake_at = open.clone().filter_map(Gate::due_at).min();
        let has_answer = self.header.ready_at.is_some();
        let is_due = wake_at.is_some_and(|due| to_nanos(due) <= self.now);
        Released {
            wake_at,
            is_ready: has_answer
                || is_due
                || has_unknown_signal
                || open.into_iter().any(has_signal),
        }
    }
}
