//! How reports and stops change a record.

use std::collections::BTreeSet;

use pocketflow::ErrorKind;

use crate::fault::Fault;
use crate::gate::Gate;
use crate::message::{Id, Json};
use crate::record::{End, FinishedPiece, Frame, PieceAddress, Queue, Record, Snapshot};
use crate::task::Report;
use crate::time::Time;

/// How often a step's pieces may be queued again because `prep` gave other inputs. A new build may
/// cause that once or twice, but a `prep` that differs on every call would loop for ever.
const MAX_REQUEUES: u32 = 3;

/// How many refused answers a record keeps.
const MAX_REFUSALS: usize = 100;

impl Record {
    /// Applies the report of the task at `route`. The frame that owns that task must still exist.
    pub(super) fn apply(&mut self, route: &[PieceAddress], report: Report, now: Time) {
        let address_of = |key| route.iter().find(|address| address.key() == key);
        match report {
            Report::Moved {
                outer,
                position,
                carried,
                state,
                input,
            } => {
                let key = outer.unwrap_or_else(|| self.ensure_frame(route.last(), input));
                self.end_step(key);
                self.snapshot_count += 1;
                let number = self.snapshot_count;
                let snapshot = &mut self.frame_mut(key).snapshot;
                *snapshot = Snapshot {
                    number,
                    position,
                    carried,
                    state,
                    input: std::mem::take(&mut snapshot.input),
                };
            }
            Report::Ended {
                key,
                end,
                carried,
                data,
                input,
            } => {
                self.end_step(key);
                let Some(address) = address_of(key) else {
                    let snapshot = &mut self.frame_mut(self.key).snapshot;
                    (snapshot.state, snapshot.carried) = (data, carried);
                    self.end = Some(end);
                    return;
                };
                let input = self
                    .frames
                    .remove(&key)
                    .map_or(input, |frame| frame.snapshot.input);
                let owner = self.dequeue(address);
                owner.results.insert(
                    key,
                    FinishedPiece {
                        path: address.path().to_string(),
                        end,
                        carried,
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
                let key = self.ensure_frame(route.last(), input);
                self.record_waiting(key, queues, gates, now);
            }
            Report::Refused { gate: key, fault } => {
                let frame = self.frame_mut(self.key_at(route));
                let gate = frame.gates.iter_mut().find(|gate| gate.key == key);
                let refused = gate.and_then(|gate| gate.answer.take());
                self.refusals
                    .extend(refused.map(|answer| (answer.ticket, fault)));
                if self.refusals.len() > MAX_REFUSALS {
                    self.refusals.pop_front();
                }
            }
            Report::Missed { key } => {
                if let Some(address) = address_of(key) {
                    self.dequeue(address).has_missing_input = true;
                }
            }
            Report::Dropped { gates, fault } => {
                for gate in &mut self.frame_mut(self.key_at(route)).gates {
                    gate.answer.take_if(|_| gates.contains(&gate.key));
                }
                self.stop(fault);
            }
            Report::Failed(fault) => self.stop(fault),
        }
    }

    /// Stops the run. If it has already ended, the earlier reason is kept.
    pub(super) fn stop(&mut self, fault: Fault) {
        self.end.get_or_insert(End::Failed(fault.shortened()));
    }

    pub(super) fn frame_mut(&mut self, key: Id) -> &mut Frame {
        self.frames
            .get_mut(&key)
            .expect("a frame is removed only with those inside it")
    }

    /// Gives the key of a piece's frame, and makes the frame if there is none yet. `None` stands
    /// for the run's own flow.
    fn ensure_frame(&mut self, address: Option<&PieceAddress>, input: Json) -> Id {
        let Some(address) = address else {
            return self.key;
        };
        self.frames.entry(address.key()).or_insert_with(|| {
            self.snapshot_count += 1;
            let snapshot = Snapshot {
                number: self.snapshot_count,
                input,
                ..Snapshot::default()
            };
            Frame {
                address: Some(address.clone()),
                snapshot,
                ..Frame::default()
            }
        });
        address.key()
    }

    /// Takes a piece out of its owner's queue, and gives the owner's frame.
    fn dequeue(&mut self, address: &PieceAddress) -> &mut Frame {
        let owner = self.frame_mut(address.owner);
        for queue in owner
            .queues
            .iter_mut()
            .filter(|queue| queue.node == address.node)
        {
            if let Some(place) = queue
                .items
                .iter()
                .position(|item| item.key == address.key())
            {
                queue.items.remove(place);
            }
        }
        owner
    }

    /// Forgets the pieces, queues and gates of a frame's current step.
    fn end_step(&mut self, key: Id) {
        self.remove_frames_owned_by(key, &BTreeSet::new());
        if let Some(frame) = self.frames.get_mut(&key) {
            let Frame {
                address, snapshot, ..
            } = std::mem::take(frame);
            *frame = Frame {
                address,
                snapshot,
                ..Frame::default()
            };
        }
    }

    fn remove_frames_owned_by(&mut self, owner: Id, except: &BTreeSet<Id>) {
        let inner = self
            .frames_owned_by(owner)
            .map(|(address, _)| address.key());
        for key in inner
            .filter(|key| !except.contains(key))
            .collect::<Vec<_>>()
        {
            self.remove_frames_owned_by(key, &BTreeSet::new());
            self.frames.remove(&key);
        }
    }

    /// Records the pieces and the gates that the current step of the frame `key` is waiting for.
    fn record_waiting(&mut self, key: Id, mut queues: Vec<Queue>, open: Vec<Gate>, now: Time) {
        let frame = self.frame_mut(key);
        frame.requeues += u32::from(std::mem::take(&mut frame.has_missing_input));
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
            .map(|item| item.key)
            .collect();
        self.remove_frames_owned_by(key, &listed);
        for Queue { node, items, .. } in &mut queues {
            items.retain(|&item| {
                let Some(begun) = self.frames.get_mut(&item.key) else {
                    return true;
                };
                begun.address = Some(PieceAddress {
                    owner: key,
                    node: node.clone(),
                    item,
                });
                !begun.is_parked
            });
        }

        let frame = self.frame_mut(key);
        frame.results.retain(|key, _| !listed.contains(key));
        let has_news = frame.merge_gates(open, now);
        frame.is_parked = !has_news && queues.iter().all(|queue| queue.items.is_empty());
        frame.queues = queues;
        if frame.is_parked
            && let Some(address) = frame.address.clone()
        {
            self.dequeue(&address);
        }
    }
}
