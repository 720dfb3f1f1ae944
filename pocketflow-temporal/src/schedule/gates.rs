//! How gates open and end. The workflow alone ends a gate, so only one ending can count.

use pocketflow::__private::remote::item_indices;

use super::inbox::Unused;
use crate::gate::{Answer, Awaits, Due, Gate, Receipt};
use crate::message::Id;
use crate::record::{Frame, Record};
use crate::time::Time;

/// The key of a gate's frame, and its index among that frame's gates.
type GatePlace = (Id, usize);

impl Record {
    pub(super) fn answer(&mut self, question: &str, answer: Answer, now: Time) {
        let asked = self
            .open_gates()
            .find(|(_, gate)| gate.question == question);
        if let Some(place) = asked.map(|(place, _)| place) {
            let receipt = self.mailbox.next_receipt(now);
            self.give(place, (answer, receipt));
            self.unpark(place.0);
        }
    }

    /// Makes the earliest sleep or deadline due `now`.
    pub(super) fn wake(&mut self, now: Time) {
        let Some(due) = self.first_due() else { return };
        if let Some(&place) = self
            .in_item_order(|gate| gate.due_at() == Some(due))
            .first()
        {
            let gate = self.gate_mut(place);
            (gate.due, gate.is_woken) = (Some(Due::At(due.min(now))), true);
        }
    }

    /// Has workers visit the waits again that are not for the signal `name`, as they may be by now.
    pub(super) fn renew_waits(&mut self, name: &str) {
        for (frame, _) in self.in_item_order(|gate| !gate.awaits.is_signal(name)) {
            self.unpark(frame);
        }
    }

    /// Gives queued signals to the gates that wait for them, and expires the others that are due.
    pub(super) fn end_gates(&mut self, now: Time) {
        let names = self.mailbox.queued_names();
        let may_end = |gate: &Gate| {
            gate.due_by(now).is_some()
                || matches!(&gate.awaits, Awaits::Signal(name) if names.contains(name.as_str()))
        };
        for place @ (frame, index) in self.in_item_order(may_end) {
            let gate = &self.frames[&frame].gates[index];
            let passed = gate.due_by(now);
            let signal = match &gate.awaits {
                Awaits::Signal(name) => self.mailbox.take(name, &gate.node(), passed),
                Awaits::Answer | Awaits::Time => None,
            };
            match (signal, passed) {
                (Some(signal), _) => self.give(place, signal),
                (None, Some(due)) => self.gate_mut(place).due = Some(Due::Passed(due)),
                (None, None) => continue,
            }
            self.unpark(frame);
        }
    }

    /// The gate holds the message until its step is saved.
    fn give(&mut self, place: GatePlace, (answer, receipt): (Answer, Receipt)) {
        let gate = self.gate_mut(place);
        (gate.answer, gate.receipt) = (Some(answer), Some(receipt));
    }

    pub(super) fn open_gates(&self) -> impl Iterator<Item = (GatePlace, &Gate)> {
        let gates = self.frames.iter().flat_map(|(&key, frame)| {
            let gates = frame.gates.iter().enumerate();
            gates.map(move |(index, gate)| ((key, index), gate))
        });
        gates.filter(|(_, gate)| gate.is_open())
    }

    /// The open gates that are `wanted`. They are sorted because frames are in a random order.
    fn in_item_order(&self, wanted: impl Fn(&Gate) -> bool) -> Vec<GatePlace> {
        let mut gates: Vec<_> = self.open_gates().filter(|(_, gate)| wanted(gate)).collect();
        gates.sort_by_cached_key(|(_, gate)| item_indices(&gate.path));
        gates.into_iter().map(|(place, _)| place).collect()
    }

    fn gate_mut(&mut self, (frame, index): GatePlace) -> &mut Gate {
        &mut self.frame_mut(frame).gates[index]
    }

    /// Lets the frame `key` and all the frames around it run again.
    fn unpark(&mut self, mut key: Id) {
        let limits_loops = self.format.limits_loops();
        loop {
            let frame = self.frame_mut(key);
            if limits_loops {
                frame.count_steps_anew();
            }
            let was_parked = std::mem::take(&mut frame.is_parked);
            let Some(address) = frame.address.clone() else {
                return;
            };
            key = address.owner;
            let mut queues = self.frame_mut(key).queues.iter_mut();
            if was_parked && let Some(queue) = queues.find(|queue| queue.node == address.node) {
                // The piece goes first among those that wait, behind the ones that are running.
                queue
                    .items
                    .insert(queue.concurrency.min(queue.items.len()), address.item);
            }
        }
    }
}

impl Frame {
    /// Makes `open` the frame's only open gates, and keeps every ending. Returns true if one of the
    /// gates in `open` ended while the worker that reported them was still at work.
    pub(super) fn merge_gates(
        &mut self,
        open: Vec<Gate>,
        now: Time,
        unused: &mut Vec<Unused>,
    ) -> bool {
        let mut known = std::mem::take(&mut self.gates);
        for gate in open {
            let mut before = known.extract_if(.., |known| known.key == gate.key).next();
            let other_kind = before.take_if(|before| before.awaits != gate.awaits);
            unused.extend(other_kind.and_then(Unused::left));
            let is_woken = gate.due.is_some() && before.as_ref().is_some_and(|gate| gate.is_woken);
            // The worker's copy of a due time may be behind, after a `wake`.
            let fixed = before.as_ref().and_then(Gate::due_at);
            let due = gate.due.map(|due| match (fixed, due) {
                (Some(time), _) | (None, Due::At(time) | Due::Passed(time)) => Due::At(time),
                (None, Due::After(wait)) => Due::At(now.plus(wait)),
            });
            let other_visit = before.take_if(|before| before.question != gate.question);
            unused.extend(match other_visit.filter(|other| other.answer.is_some()) {
                Some(other) if other.awaits.is_answer() => Some(Unused::outdated(other)),
                other => other.map(Unused::Left),
            });
            self.gates
                .push(match before.filter(|before| !before.is_open()) {
                    Some(ended) => Gate {
                        path: gate.path,
                        ..ended
                    },
                    None => Gate {
                        due,
                        is_woken,
                        ..gate
                    },
                });
        }
        let has_news = self.gates.iter().any(|gate| !gate.is_open());
        self.gates
            .extend(known.into_iter().filter(|gate| !gate.is_open()));
        has_news
    }
}
