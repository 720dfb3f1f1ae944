//! The rows of many runs, as the arguments of `pocketflow.write_runs`.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use pocketflow_core::base::{Due, Key};
use serde_json::{Map, Value, json};

use super::fields::escaped;
use super::job::{NewPiece, NewStep, Rows};
use super::known::Known;
use super::rows::delivery_text;
use crate::rules::time::{later, to_nanos, to_time};
use crate::rules::{Effect, GateId, Header, KeyUse, QueuedSignal, RunName, SetAside, Tags};
use crate::saved::{EventRow, Gate, INBOX_LENGTH, Receipt, RecordingRow, Tries};
use crate::store::amounts::{amounts_to_text, options_to_text};
use crate::store::failure::failure_details;
use crate::store::gate::{as_json, awaits_name};

/// What several commands in a row come to for one run. The database removes before it adds, so a
/// removal here also takes out what earlier commands have added.
#[derive(Default)]
pub(super) struct Edits<'a> {
    /// The columns of the run's row that are not in its header.
    columns: Map<String, Value>,
    clears_work: bool,
    clears_tries: bool,
    cleared_owners: Vec<Key>,
    removed_gates: Vec<GateId>,
    moved_gates: Vec<(GateId, i64)>,
    /// Each with the place that it gets if it is new.
    gates: HashMap<GateId, (i64, Gate)>,
    /// Each with its input, which an earlier save of the piece may have brought.
    pieces: HashMap<GateId, (&'a NewPiece, &'a [u8])>,
    /// These and the steps each have their time.
    tries: HashMap<GateId, (&'a Tries, i64)>,
    steps: Vec<(&'a NewStep, i64)>,
    /// By number.
    signals: BTreeMap<i64, QueuedSignal>,
    taken_signals: Vec<(String, i64)>,
    set_aside: Vec<SetAside>,
    /// Each with the step that was in flight.
    deliveries: HashMap<String, (KeyUse, i64)>,
    /// The step after which the deliveries are postponed.
    postponed_deliveries: Option<i64>,
    origin: Option<(i64, i64)>,
    tags: Tags,
    /// Each with the step that was in flight.
    recording: Vec<(&'a RecordingRow, i64)>,
    first_kept: Option<u64>,
    /// Each with the step that was in flight.
    events: Vec<(&'a EventRow, i64)>,
    graph: Option<&'a str>,
    driver: Option<(i64, i64)>,
    /// The `once` keys that were taken to be new.
    pub(super) assumed_new: Vec<String>,
    pub(super) deletes: bool,
}

impl<'a> Edits<'a> {
    pub(super) fn add_effects(&mut self, effects: Vec<Effect>, known: &mut Known) {
        let last_step = known.run.last_step;
        let mut next_place = || {
            known.last_place += 1;
            self.columns
                .insert("last_place".into(), known.last_place.into());
            known.last_place
        };
        let (mut budget, mut options, mut spent, mut group) = (None, None, None, None);
        for effect in effects {
            match effect {
                Effect::PutGate(gate) => {
                    let earlier = self.gates.get(&gate.id()).map(|(place, _)| *place);
                    let place = earlier.unwrap_or_else(&mut next_place);
                    self.gates.insert(gate.id(), (place, gate));
                }
                Effect::RemoveGate(id) => {
                    self.gates.remove(&id);
                    self.removed_gates.push(id);
                }
                Effect::MoveDue(id, due) => match self.gates.get_mut(&id) {
                    Some((_, gate)) => gate.due = Some(Due::At(to_time(due))),
                    None => self.moved_gates.push((id, due)),
                },
                Effect::QueueSignal(signal) => {
                    _ = self.signals.insert(signal.receipt.number, signal)
                }
                Effect::TakeSignal(name, number) => {
                    self.signals.remove(&number);
                    self.taken_signals.push((name, number));
                }
                Effect::SetAside(message) => self.set_aside.push(message),
                Effect::NoteDelivery(name, once, usage) => {
                    (self.deliveries).insert(delivery_text(&name, &once), (usage, last_step + 1));
                }
                Effect::PostponeDeliveries => self.postponed_deliveries = Some(last_step),
                Effect::PutMarks(marks) => {
                    self.tags.extend(marks.tags);
                    group = marks.group.or(group);
                    budget = amounts_to_text(&marks.budget).or(budget);
                    options = options_to_text(&marks.options).or(options);
                }
                Effect::PutSpent(totals) => spent = amounts_to_text(&totals),
                Effect::ClearTries => {
                    self.tries.clear();
                    self.clears_tries = true;
                }
            }
        }
        for (column, text) in [
            ("budget", budget),
            ("options", options),
            ("spent", spent),
            ("group_name", group),
        ] {
            (self.columns).extend(text.map(|text| (column.into(), text.into())));
        }
    }

    /// Has the write check that a `once` key is new, unless it is this write that frees the key.
    pub(super) fn assume_new(&mut self, delivery: String) {
        if !self.deliveries.contains_key(&delivery) {
            self.assumed_new.push(delivery);
        }
    }

    pub(super) fn add_rows(&mut self, rows: &'a Rows, known: &mut Known, now: i64) {
        if rows.clears_work || !rows.cleared_owners.is_empty() {
            let is_cleared = |owner| rows.clears_work || rows.cleared_owners.contains(&owner);
            known.clear_gates(is_cleared);
            self.gates.retain(|id, _| !is_cleared(id.0));
            self.pieces.retain(|id, _| !is_cleared(id.0));
            self.tries.retain(|id, _| !is_cleared(id.0));
            self.clears_work |= rows.clears_work;
            self.cleared_owners.extend(&rows.cleared_owners);
        }
        let in_flight = known.run.last_step + 1;
        (self.recording).extend(rows.recording.iter().map(|row| (row, in_flight)));
        (self.events).extend(rows.events.iter().map(|row| (row, in_flight)));
        for step in &rows.steps {
            if let Some(first) = step.first_kept {
                self.first_kept = Some(first);
                self.set("first_step", first);
            }
            known.run.last_step = step.number;
            self.columns.insert("last_step".into(), step.number.into());
            self.steps.push((step, now));
        }
        for new in &rows.pieces {
            let (id, input) = ((new.piece.id.owner, new.piece.id.key), &new.piece.input[..]);
            let earlier = self.pieces.get(&id).filter(|_| input.is_empty());
            let input = earlier.map_or(input, |(_, input)| *input);
            self.pieces.insert(id, (new, input));
        }
        if let Some(tries) = &rows.tries {
            self.tries.insert((tries.owner, tries.key), (tries, now));
        }
        self.graph = rows.graph.as_deref().or(self.graph);
        self.origin = rows.origin.or(self.origin);
        self.driver = rows.driver.or(self.driver);
    }

    pub(super) fn set(&mut self, column: &str, value: impl Into<Value>) {
        self.columns.insert(column.into(), value.into());
    }

    /// Sets the columns that differ from `old`, or all.
    pub(super) fn set_header(&mut self, old: Option<&Header>, new: &Header) {
        if old.is_none_or(|old| (&old.standing, &old.refusal) != (&new.standing, &new.refusal)) {
            let (status, message, failure) = new.standing.columns(new.refusal.as_ref());
            self.set("status", status);
            self.set("message", message);
            self.set("failure", failure.map(failure_details));
        }
        if old.is_some_and(|old| old.is_draining != new.is_draining) {
            self.set("draining", new.is_draining);
        }
        let numbers = |header: &Header| {
            [
                ("driver", header.driver),
                ("lease_token", Some(header.lease)),
                ("ready_at", header.ready_at),
                ("updated", Some(header.updated)),
                ("deaths", Some(header.deaths.min(i32::MAX as u32).into())),
                ("queued_signals", Some(header.queued_signals.into())),
                ("last_message", Some(header.last_message)),
            ]
        };
        let old = old.map(numbers);
        for (at, (column, value)) in numbers(new).into_iter().enumerate() {
            if old.is_none_or(|old| old[at].1 != value) {
                self.set(column, value);
            }
        }
    }
}

/// What a write counts on.
pub(super) struct Guard {
    pub(super) number: i64,
    pub(super) revision: i64,
    /// A driver that must still be alive.
    pub(super) driver: Option<i64>,
    /// The number by which the writer may have taken the run's next turn.
    pub(super) turn: Option<i64>,
    /// Whether to take that turn now, in case this write is refused too.
    pub(super) takes_turn: bool,
}

#[derive(Default)]
pub(super) struct Batch<'a> {
    lists: BTreeMap<&'static str, Vec<Value>>,
    blobs: Vec<Cow<'a, [u8]>>,
    calls: usize,
    drivers: BTreeMap<i64, i64>,
    /// By the flow and its graph, the calls that bring it.
    graphs: BTreeMap<(String, &'a str), Vec<usize>>,
}

impl<'a> Batch<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.calls == 0
    }

    fn push(&mut self, list: &'static str, row: Value) {
        self.lists.entry(list).or_default().push(row);
    }

    /// Gives its place. SQL counts from 1.
    fn blob(&mut self, bytes: impl Into<Cow<'a, [u8]>>) -> usize {
        self.blobs.push(bytes.into());
        self.blobs.len()
    }

    /// A run with no `guard` is new. All such must be added last.
    pub(super) fn add(
        &mut self,
        name: &RunName,
        guard: Option<Guard>,
        mut edits: Edits<'a>,
        known: &mut Known,
    ) {
        self.calls += 1;
        let (call, columns) = (self.calls, Value::from(std::mem::take(&mut edits.columns)));
        match guard {
            Some(guard) => {
                for once in &edits.assumed_new {
                    self.push("assumed_new", json!({ "call": call, "once": once }));
                }
                let mut row =
                    json!({ "number": guard.number, "was": guard.revision, "alive": guard.driver });
                row["columns"] = columns;
                if let Some(turn) = guard.turn {
                    row["turn"] = turn.into();
                }
                if guard.takes_turn {
                    self.push(
                        "turns",
                        json!({ "number": guard.number, "turn": guard.turn }),
                    );
                }
                self.push("runs", row);
            }
            None => self.push("new", columns),
        }
        self.add_removals(call, &edits);
        self.add_work(call, &edits);
        for (key, value) in &edits.tags {
            let tag = json!({ "call": call, "flow": *name.flow, "key": key, "value": value });
            self.push("tags", tag);
        }
        if let Some(graph) = edits.graph {
            let calls = self.graphs.entry((name.flow.to_string(), graph));
            calls.or_default().push(call);
        }
        self.drivers.extend(edits.driver);
        self.add_waits(call, edits, known);
    }

    fn add_removals(&mut self, call: usize, edits: &Edits<'a>) {
        for (list, is_in) in [
            ("cleared_runs", edits.clears_work),
            ("cleared_tries", edits.clears_tries),
            ("deleted", edits.deletes),
        ] {
            if is_in {
                self.push(list, call.into());
            }
        }
        if let Some(first) = edits.first_kept {
            self.push("trims", json!({ "call": call, "first_step": first }));
        }
        for owner in &edits.cleared_owners {
            let row = json!({ "call": call, "owner": owner.to_string() });
            self.push("cleared_owners", row);
        }
        for id in &edits.removed_gates {
            self.push("removed_gates", keyed(call, *id, json!({})));
        }
        for (name, number) in &edits.taken_signals {
            let row = json!({ "call": call, "name": as_json(name), "number": number });
            self.push("taken_signals", row);
        }
    }

    fn add_work(&mut self, call: usize, edits: &Edits<'a>) {
        for &(step, time) in &edits.steps {
            let row = json!({
                "call": call,
                "number": step.number,
                "path": step.path,
                "action": step.action,
                "time": time,
                "stage": step.stage,
                "version": step.version,
                "root": self.blob(&step.root),
                "depth": step.depth,
                "next_chunk": step.next_chunk,
                "checksum": step.checksum,
                "took": step.took,
            });
            self.push("steps", row);
            if let count @ 1.. = step.chunks.len() {
                let (number, bytes) = (step.next_chunk - count as i64, self.blobs.len() + 1);
                self.blobs.extend(step.chunks.iter().map(Cow::from));
                let row = json!({ "call": call, "number": number, "bytes": bytes, "count": count });
                self.push("chunks", row);
            }
        }
        for (&id, &(new, input)) in &edits.pieces {
            let row = json!({
                "path": new.piece.id.path.to_string(),
                "stage": new.stage,
                "checksum": new.checksum,
                "version": new.version,
                "data": self.blob(&new.piece.data),
                "input": self.blob(input),
            });
            self.push("pieces", keyed(call, id, row));
        }
        for (&id, &(tries, time)) in &edits.tries {
            let (pause, failure) = (tries.next.as_ref().ok(), tries.next.as_ref().err());
            let row = json!({
                "failed": tries.failed,
                "next_at": pause.map(|pause| later(time, *pause)),
                "pause": pause.map(|pause| later(0, *pause)),
                "message": failure.map(|failure| &failure.message),
                "failure": failure.map(failure_details),
            });
            self.push("tries", keyed(call, id, row));
        }
        for (place, &(row, step)) in edits.events.iter().enumerate() {
            let (least, lines) = (EventRow::first_number(step), self.blob(&row.0[..]));
            let row = json!({ "call": call, "place": place, "least_number": least, "step": step, "lines": lines });
            self.push("events", row);
        }
        for (row, step) in &edits.recording {
            let lines = self.blob(&row.lines);
            let row = json!({ "call": call, "number": row.number, "restarts": row.restarts, "lines": lines, "step": step });
            self.push("tape", row);
        }
    }

    fn add_waits(&mut self, call: usize, edits: Edits<'a>, known: &mut Known) {
        for (id, due) in edits.moved_gates {
            self.push("moved_gates", keyed(call, id, json!({ "due": due })));
        }
        for (id, (place, gate)) in edits.gates {
            let (question, due) = (gate.asked.to_string(), gate.due_at().map(to_nanos));
            known.note_size(question.len() + gate.answer.as_ref().map_or(0, String::len));
            let row = json!({
                "place": place,
                "question_id": gate.question_id,
                "path": gate.path.to_string(),
                "awaits": awaits_name(&gate.awaits),
                "question": self.blob(question.into_bytes()),
                "due": due,
                "answer": gate.answer.map(|answer| self.blob(answer.into_bytes())),
                "expired": gate.has_expired,
            });
            self.push("gates", keyed(call, id, with_receipt(gate.receipt, row)));
        }
        for signal in edits.signals.into_values() {
            let value = self.blob(signal.value.into_bytes());
            let row = json!({ "call": call, "name": as_json(&signal.name), "value": value });
            self.push("signals", with_receipt(Some(signal.receipt), row));
        }
        for message in edits.set_aside {
            let row = json!({
                "call": call,
                "signal": (!message.is_answer).then(|| as_json(&message.name)),
                "path": message.is_answer.then_some(&message.name),
                "refusal": message.reason,
                "value": self.blob(message.value.into_bytes()),
                "kept": INBOX_LENGTH,
            });
            self.push("set_aside", with_receipt(Some(message.receipt), row));
        }
        for (once, (usage, step)) in edits.deliveries {
            let (list, step) = match usage {
                KeyUse::Queued => ("deliveries", None),
                KeyUse::Taken => ("deliveries", Some(step)),
                KeyUse::Freed => ("freed_deliveries", None),
            };
            self.push(list, json!({ "call": call, "once": once, "step": step }));
        }
        if let Some(after) = edits.postponed_deliveries {
            self.push(
                "postponed_deliveries",
                json!({ "call": call, "after": after }),
            );
        }
        if let Some((origin, step)) = edits.origin {
            self.push(
                "forks",
                json!({ "call": call, "origin": origin, "step": step }),
            );
        }
    }

    /// The batch as JSON text, and its blobs.
    pub(super) fn finish(self) -> (String, Vec<Cow<'a, [u8]>>) {
        let (lists, blobs) = self.into_parts();
        (escaped(lists).to_string(), blobs)
    }

    /// The same, but as an object whose strings are not yet escaped.
    pub(super) fn into_parts(mut self) -> (Value, Vec<Cow<'a, [u8]>>) {
        for (driver, milliseconds) in std::mem::take(&mut self.drivers) {
            let row = json!({ "driver": driver, "milliseconds": milliseconds });
            self.push("drivers", row);
        }
        for ((flow, graph), calls) in std::mem::take(&mut self.graphs) {
            let row = json!({ "calls": calls, "flow": flow, "graph": graph });
            self.push("flows", row);
        }
        (Value::from_iter(self.lists), self.blobs)
    }
}

fn keyed(call: usize, (owner, key): GateId, mut row: Value) -> Value {
    row["call"] = call.into();
    (row["owner"], row["key"]) = (owner.to_string().into(), key.to_string().into());
    row
}

fn with_receipt(receipt: Option<Receipt>, mut row: Value) -> Value {
    row["unchecked"] = (receipt.as_ref().is_some_and(|it| it.is_unchecked)).into();
    if let Some(receipt) = receipt {
        (row["number"], row["sent"]) = (receipt.number.into(), receipt.sent.into());
        row["once"] = receipt.once.into();
    }
    row
}
