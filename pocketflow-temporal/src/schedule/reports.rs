//! How reports and stops change a record.

use std::collections::BTreeSet;

use pocketflow::__private::remote::Position;
use pocketflow::ErrorKind;

use super::inbox::Unused;
use crate::fault::Fault;
use crate::gate::Gate;
use crate::inputs::Inputs;
use crate::message::{Id, Json};
use crate::record::{End, FinishedPiece, Frame, PieceAddress, Queue, Record, Snapshot};
use crate::task::Report;
use crate::time::Time;

/// How often a step's pieces may be queued again because `prep` gave other inputs. A new build may
/// cause that once or twice, but a `prep` that differs on every call would loop for ever.
const MAX_REQUEUES: u32 = 3;

impl Snapshot {
    /// Keeps what a step has begun with.
    fn fix(&mut self, position: Position, inputs: Vec<Inputs>) {
        if self.position.is_empty() {
            self.position = position;
        }
        for new in inputs {
            self.inputs.retain(|old| old.node != new.node);
            self.inputs.push(new);
            self.revision += 1;
        }
    }
}

impl Record {
    /// Applies the report of the task at `route`. The frame that owns that task must still exist.
    pub(super) fn apply(
        &mut self,
        route: &[PieceAddress],
        report: Report,
        now: Time,
        may_put_back: &dyn Fn() -> bool,
    ) {
        let mut unused = Vec::new();
        self.apply_report(route, report, now, &mut unused);
        for unused in unused {
            self.keep_unused(unused, may_put_back);
        }
    }

    /// Adds to `unused` the messages that gates lose.
    fn apply_report(
        &mut self,
        route: &[PieceAddress],
        report: Report,
        now: Time,
        unused: &mut Vec<Unused>,
    ) {
        let address_of = |key| route.iter().find(|address| address.key() == key);
        match report {
            Report::Moved {
                outer,
                position,
                carried,
                state,
                input,
                used,
            } => {
                self.remove_used(route, used);
                let key = outer.unwrap_or_else(|| self.ensure_frame(route.last(), input));
                self.end_step(key, unused);
                self.snapshot_count += 1;
                let number = self.snapshot_count;
                let needs_input = !self.format.fixes_steps();
                let snapshot = &mut self.frame_mut(key).snapshot;
                let input = needs_input.then(|| std::mem::take(&mut snapshot.input));
                *snapshot = Snapshot {
                    number,
                    position,
                    carried,
                    state,
                    input: input.unwrap_or_default(),
                    ..Snapshot::default()
                };
                if self.format.limits_loops()
                    && let Err(fault) = self.frames[&key].check_steps()
                {
                    self.stop(fault);
                }
            }
            Report::Ended {
                key,
                end,
                carried,
                data,
                input,
                used,
            } => {
                self.remove_used(route, used);
                self.end_step(key, unused);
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
                let input = if self.format.fixes_steps() {
                    Json::default()
                } else {
                    input
                };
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
                position,
                inputs,
                goes_on,
            } => {
                let key = self.ensure_frame(route.last(), input);
                self.frame_mut(key).snapshot.fix(position, inputs);
                if goes_on {
                    return;
                }
                self.record_waiting(key, queues, gates, now, unused);
            }
            Report::Refused {
                gate: key,
                fault,
                is_unread,
            } => {
                let frame = self.frame_mut(self.key_at(route));
                let gate = frame.gates.iter_mut().find(|gate| gate.key == key);
                unused.extend(gate.map(|gate| match is_unread {
                    true => Unused::Unread(gate.reopen(), fault),
                    false => Unused::Refused(gate.reopen(), fault),
                }));
            }
            Report::Missed { key } => {
                if let Some(address) = address_of(key) {
                    self.dequeue(address).has_missing_input = true;
                }
            }
            Report::Dropped { gates, fault } => {
                let held = self.frame_mut(self.key_at(route)).gates.iter_mut();
                let dropped = held.filter(|gate| gates.contains(&gate.key));
                unused.extend(dropped.map(|gate| Unused::Refused(gate.reopen(), fault.clone())));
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

    /// Removes the gates of the task at `route` whose messages its step has `used`.
    fn remove_used(&mut self, route: &[PieceAddress], used: Option<Vec<Id>>) {
        if let Some(frame) = self.frames.get_mut(&self.key_at(route)) {
            (frame.gates)
                .retain(|gate| used.as_ref().is_some_and(|used| !used.contains(&gate.key)));
        }
    }

    /// Forgets the pieces, queues and gates of a frame's current step.
    fn end_step(&mut self, key: Id, unused: &mut Vec<Unused>) {
        self.remove_frames_owned_by(key, &BTreeSet::new(), unused);
        if let Some(frame) = self.frames.get_mut(&key) {
            let Frame {
                address,
                counted_from,
                snapshot,
                gates,
                ..
            } = std::mem::take(frame);
            *frame = Frame {
                address,
                counted_from,
                snapshot,
                ..Frame::default()
            };
            unused.extend(gates.into_iter().filter_map(Unused::left));
        }
        if key == self.key {
            self.mailbox.forget_unread();
        }
    }

    fn remove_frames_owned_by(
        &mut self,
        owner: Id,
        except: &BTreeSet<Id>,
        unused: &mut Vec<Unused>,
    ) {
        let inner = self
            .frames_owned_by(owner)
            .map(|(address, _)| address.key());
        for key in inner
            .filter(|key| !except.contains(key))
            .collect::<Vec<_>>()
        {
            self.end_step(key, unused);
            self.frames.remove(&key);
        }
    }

    /// Records the pieces and the gates that the current step of the frame `key` is waiting for.
    fn record_waiting(
        &mut self,
        key: Id,
        mut queues: Vec<Queue>,
        open: Vec<Gate>,
        now: Time,
        unused: &mut Vec<Unused>,
    ) {
        let frame = self.frame_mut(key);
        frame.requeues += u32::from(std::mem::take(&mut frame.has_missing_input));
        if frame.requeues > MAX_REQUEUES
            && let Some(Queue { node, .. }) = queues.first()
        {
            frame.requeues = 0;
            let message = format!(
                "`{node}` got other inputs from `prep` on each worker, and cannot read the first \
                 ones back; make them the same for the same state, or small and `Deserialize`, or \
                 write `#[node(repeatable)]`"
            );
            return self.stop(Fault::new(ErrorKind::Failed, message).at(node));
        }

        let listed: BTreeSet<Id> = queues
            .iter()
            .flat_map(|queue| &queue.items)
            .map(|item| item.key)
            .collect();
        self.remove_frames_owned_by(key, &listed, unused);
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
        let has_news = frame.merge_gates(open, now, unused);
        frame.is_parked = !has_news && queues.iter().all(|queue| queue.items.is_empty());
        frame.queues = queues;
        if frame.is_parked
            && let Some(address) = frame.address.clone()
        {
            self.dequeue(&address);
        }
    }
}
