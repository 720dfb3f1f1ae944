//! What reports and answers do to a record.

use std::collections::BTreeSet;

use pocketflow::ErrorKind;

use crate::fault::Fault;
use crate::message::{Id, Json};
use crate::record::{Answer, End, Finished, Frame, Gate, Queue, Record, Seat, Snapshot};
use crate::task::Report;

/// A new build may change a node's inputs once or twice. A `prep` that always does would never end.
const MAX_REQUEUES: u32 = 3;

const MAX_REFUSALS: usize = 100;

impl Record {
    /// `route` is that of the task, whose owner's frame must still be there.
    pub(super) fn apply(&mut self, route: &[Seat], report: Report) {
        let seat_of = |key| route.iter().find(|seat| seat.key() == key);
        match report {
            Report::Moved {
                position,
                state,
                input,
            } => {
                let key = self.begin(route.last(), input);
                self.end_step(key);
                self.snapshots += 1;
                let number = self.snapshots;
                let snapshot = &mut self.frame(key).snapshot;
                *snapshot = Snapshot {
                    number,
                    position,
                    state,
                    input: std::mem::take(&mut snapshot.input),
                };
            }
            Report::Ended {
                key,
                end,
                data,
                input,
            } => {
                self.end_step(key);
                let Some(seat) = seat_of(key) else {
                    self.frame(self.key).snapshot.state = data;
                    self.end = Some(end);
                    return;
                };
                let input = self
                    .frames
                    .remove(&key)
                    .map_or(input, |frame| frame.snapshot.input);
                let owner = self.dequeue(seat);
                owner.results.insert(
                    key,
                    Finished {
                        path: seat.path(),
                        end,
                        data,
                        input,
                    },
                );
            }
            Report::Waits {
                queues,
                gates,
                input,
            } => {
                let key = self.begin(route.last(), input);
                self.wait(key, queues, gates);
            }
            Report::Refused { gate: key, fault } => {
                let frame = self.frame(self.key_at(route));
                let gate = frame.gates.iter_mut().find(|gate| gate.key == key);
                let refused = gate.and_then(|gate| gate.answer.take());
                self.refusals
                    .extend(refused.map(|answer| (answer.ticket, fault)));
                if self.refusals.len() > MAX_REFUSALS {
                    self.refusals.pop_front();
                }
            }
            Report::Missed { key } => {
                if let Some(seat) = seat_of(key) {
                    self.dequeue(seat).has_missed = true;
                }
            }
            Report::Failed(fault) => self.stop(fault),
        }
    }

    /// The first reason to stop is the one that is kept.
    pub(super) fn stop(&mut self, fault: Fault) {
        self.end.get_or_insert(End::Failed(fault.shortened()));
    }

    pub(super) fn answer(&mut self, question: &str, answer: Answer) {
        let asked = self.frames.iter_mut().find_map(|(&key, frame)| {
            Some((
                key,
                frame
                    .gates
                    .iter_mut()
                    .find(|gate| gate.question == question)?,
            ))
        });
        let Some((mut key, gate)) = asked else { return };
        gate.answer = Some(answer);
        loop {
            let frame = self.frame(key);
            let was_parked = std::mem::take(&mut frame.is_parked);
            let Some(seat) = frame.seat.clone() else {
                return;
            };
            key = seat.owner;
            let mut queues = self.frame(key).queues.iter_mut();
            if was_parked && let Some(queue) = queues.find(|queue| queue.node == seat.node) {
                // It is next in line, and pushes aside none that are running.
                queue
                    .items
                    .insert(queue.concurrency.min(queue.items.len()), seat.item);
            }
        }
    }

    fn frame(&mut self, key: Id) -> &mut Frame {
        self.frames
            .get_mut(&key)
            .expect("a frame is removed only with those inside it")
    }

    /// Gives a piece its frame, if it has none yet. No seat stands for the run's own frame.
    fn begin(&mut self, seat: Option<&Seat>, input: Json) -> Id {
        let Some(seat) = seat else { return self.key };
        self.frames.entry(seat.key()).or_insert_with(|| {
            self.snapshots += 1;
            let snapshot = Snapshot {
                number: self.snapshots,
                input,
                ..Snapshot::default()
            };
            Frame {
                seat: Some(seat.clone()),
                snapshot,
                ..Frame::default()
            }
        });
        seat.key()
    }

    /// Takes a piece out of its owner's queue, and gives that owner.
    fn dequeue(&mut self, seat: &Seat) -> &mut Frame {
        let owner = self.frame(seat.owner);
        for queue in owner
            .queues
            .iter_mut()
            .filter(|queue| queue.node == seat.node)
        {
            if let Some(place) = queue.items.iter().position(|item| item.0 == seat.key()) {
                queue.items.remove(place);
            }
        }
        owner
    }

    /// Forgets all that belongs to the step that a frame is in.
    fn end_step(&mut self, key: Id) {
        self.remove_frames_in(key, &BTreeSet::new());
        if let Some(frame) = self.frames.get_mut(&key) {
            let Frame { seat, snapshot, .. } = std::mem::take(frame);
            *frame = Frame {
                seat,
                snapshot,
                ..Frame::default()
            };
        }
    }

    fn remove_frames_in(&mut self, owner: Id, except: &BTreeSet<Id>) {
        let inner = self.frames_in(owner).map(|(seat, _)| seat.key());
        for key in inner
            .filter(|key| !except.contains(key))
            .collect::<Vec<_>>()
        {
            self.remove_frames_in(key, &BTreeSet::new());
            self.frames.remove(&key);
        }
    }

    fn wait(&mut self, key: Id, mut queues: Vec<Queue>, open: Vec<Gate>) {
        let frame = self.frame(key);
        frame.requeues += u32::from(std::mem::take(&mut frame.has_missed));
        if frame.requeues > MAX_REQUEUES
            && let Some(Queue { node, .. }) = queues.first()
        {
            frame.requeues = 0;
            let message = format!(
                "`{node}` has `checkpoint`, so on Temporal its `prep` must give the same input \
                 whenever it sees the same state, but each worker got another"
            );
            return self.stop(Fault::new(ErrorKind::Failed, message).at(node));
        }

        let listed: BTreeSet<Id> = queues
            .iter()
            .flat_map(|queue| &queue.items)
            .map(|item| item.0)
            .collect();
        self.remove_frames_in(key, &listed);
        for Queue { node, items, .. } in &mut queues {
            items.retain(|&item| {
                let Some(begun) = self.frames.get_mut(&item.0) else {
                    return true;
                };
                begun.seat = Some(Seat {
                    owner: key,
                    node: node.clone(),
                    item,
                });
                !begun.is_parked
            });
        }

        let frame = self.frame(key);
        frame.results.retain(|key, _| !listed.contains(key));
        let is_answered = frame.merge_gates(open);
        frame.is_parked = !is_answered && queues.iter().all(|queue| queue.items.is_empty());
        frame.queues = queues;
        if frame.is_parked
            && let Some(seat) = frame.seat.clone()
        {
            self.dequeue(&seat);
        }
    }
}

impl Frame {
    /// Keeps the answers, and makes `open` the only open gates. True if one of those has been
    /// answered since the worker looked.
    fn merge_gates(&mut self, open: Vec<Gate>) -> bool {
        let mut known = std::mem::take(&mut self.gates);
        for gate in open {
            let before = known.extract_if(.., |known| known.key == gate.key).next();
            self.gates.push(
                match before.filter(|before| before.question == gate.question) {
                    Some(before) => Gate {
                        path: gate.path,
                        ..before
                    },
                    None => gate,
                },
            );
        }
        let is_answered = self.gates.iter().any(|gate| gate.answer.is_some());
        self.gates
            .extend(known.into_iter().filter(|gate| gate.answer.is_some()));
        is_answered
    }
}
