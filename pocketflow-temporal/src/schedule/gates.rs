//! How gates open and end. The workflow alone ends a gate, so only one ending can count.

use pocketflow::__private::remote::item_indices;

use crate::gate::{Answer, Awaits, Due, Gate};
use crate::message::Id;
use crate::record::{Frame, Record};
use crate::time::Time;

/// The key of a gate's frame, and its index among that frame's gates.
type GatePlace = (Id, usize);

impl Record {
    pub(super) fn answer(&mut self, question: &str, answer: Answer) {
        let asked = self
            .open_gates()
            .find(|(_, gate)| gate.question == question);
        if let Some(place) = asked.map(|(place, _)| place) {
            self.gate_mut(place).answer = Some(answer);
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
            self.gate_mut(place).due = Some(Due::At(due.min(now)));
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
                Awaits::Signal(name) => self.mailbox.take(name, passed),
                Awaits::Answer | Awaits::Time => None,
            };
            match (signal, passed) {
                (Some(signal), _) => self.gate_mut(place).answer = Some(signal),
                (None, Some(due)) => self.gate_mut(place).due = Some(Due::Passed(due)),
                (None, None) => continue,
            }
            self.unpark(frame);
        }
    }

    fn open_gates(&self) -> impl Iterator<Item = (GatePlace, &Gate)> {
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
        loop {
            let frame = self.frame_mut(key);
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
    pub(super) fn merge_gates(&mut self, open: Vec<Gate>, now: Time) -> bool {
        let mut known = std::mem::take(&mut self.gates);
        for gate in open {
            let before = known.extract_if(.., |known| known.key == gate.key).next();
            let before = before.filter(|before| before.awaits == gate.awaits);
            // The worker's copy of a due time may be behind, after a `wake`.
            let fixed = before.as_ref().and_then(Gate::due_at);
            let due = gate.due.map(|due| match (fixed, due) {
                (Some(time), _) | (None, Due::At(time) | Due::Passed(time)) => Due::At(time),
                (None, Due::After(wait)) => Due::At(now.plus(wait)),
            });
            let ended =
                before.filter(|before| before.question == gate.question && !before.is_open());
            self.gates.push(match ended {
                Some(ended) => Gate {
                    path: gate.path,
                    ..ended
                },
                None => Gate { due, ..gate },
            });
        }
        let has_news = self.gates.iter().any(|gate| !gate.is_open());
        self.gates
            .extend(known.into_iter().filter(|gate| !gate.is_open()));
        has_news
    }
}
