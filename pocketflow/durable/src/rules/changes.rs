//! What a command comes to: the rows to write, and the verdict for whoever gave it.

use std::time::SystemTime;

use pocketflow_core::base::{Amounts, Due};

use super::command::Marks;
use super::run::{Header, QueuedSignal, Run};
use super::time::to_time;
use crate::saved::{Gate, GateId, Peeked, Receipt, SavedGate};

#[derive(Debug, PartialEq)]
pub(crate) struct Changes {
    /// As it is afterwards, which may be as it was.
    pub(crate) header: Header,
    /// In the order in which to carry them out.
    pub(crate) effects: Vec<Effect>,
    pub(crate) verdict: Verdict,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// Adds or replaces a gate. Any due time is `Due::At`.
    PutGate(Gate),
    RemoveGate(GateId),
    MoveDue(GateId, i64),
    /// Adds a signal, or puts one back, at the place that its number gives it.
    QueueSignal(QueuedSignal),
    /// Removes the signal with this name and number.
    TakeSignal(String, i64),
    /// Keeps a message to be shown, and drops any that a run's inbox then has no room for.
    SetAside(SetAside),
    /// Notes what has become of the signal with this name and `once` key.
    NoteDelivery(String, String, KeyUse),
    /// What the step in flight has taken now counts for the step after, as an edit comes first.
    PostponeDeliveries,
    PutMarks(Marks),
    /// Replaces all of the run's totals.
    PutSpent(Amounts),
    ClearTries,
}

/// A signal or an answer that will never be used.
#[derive(Debug, PartialEq)]
pub(crate) struct SetAside {
    /// That of the signal, or the path of the gate.
    pub(crate) name: String,
    pub(crate) is_answer: bool,
    pub(crate) receipt: Receipt,
    /// As JSON text.
    pub(crate) value: String,
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KeyUse {
    Queued,
    /// By the step in flight. The store keeps that step's number, so that later forks have the key.
    Taken,
    /// The key may be given again.
    Freed,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Done,
    /// The run is no longer as it was `Seen`, and must be read again. What comes with the command,
    /// such as an edited state, is not to be written.
    Stale,
    /// The same for a driver whose run another has taken over.
    Lost,
    /// The driver's write is saved, since it is paid for, but the run has been cancelled.
    Cancelled,
    /// The run is cancelled, and its driver has yet to let go.
    StillDriven,
    Gate(Box<SavedGate>),
    Released(Released),
    Peeked(Box<Peeked>),
}

impl Verdict {
    /// What a driver's write of a gate gives, unless it has lost the run or that is cancelled.
    pub(crate) fn into_gate(self) -> SavedGate {
        match self {
            Self::Gate(gate) => *gate,
            _ => unreachable!("the write of a gate gives that gate"),
        }
    }

    /// The same for its release.
    pub(crate) fn into_released(self) -> Released {
        match self {
            Self::Released(released) => released,
            _ => unreachable!("a release says how the run stands"),
        }
    }
}

/// How a run stands once its driver has paused it.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Released {
    pub(crate) wake_at: Option<SystemTime>,
    /// Whether something that it waits for has come while it was driven.
    pub(crate) is_ready: bool,
}

impl Run {
    /// Makes this what a store has once it has written `changes`. A step is the store's to add.
    #[cfg_attr(not(any(test, feature = "postgres")), expect(dead_code))]
    pub(crate) fn absorb(&mut self, changes: &Changes) {
        self.header.clone_from(&changes.header);
        for effect in &changes.effects {
            match effect {
                Effect::PutGate(gate) => drop(self.gates.insert(gate.id(), gate.clone())),
                Effect::RemoveGate(id) => drop(self.gates.remove(id)),
                Effect::MoveDue(id, due) => {
                    if let Some(gate) = self.gates.get_mut(id) {
                        gate.due = Some(Due::At(to_time(*due)));
                    }
                }
                Effect::QueueSignal(signal) => {
                    let is_older = |it: &QueuedSignal| it.receipt.number < signal.receipt.number;
                    let place = self.signals.partition_point(is_older);
                    self.signals.insert(place, signal.clone());
                }
                Effect::TakeSignal(_, number) => {
                    (self.signals).retain(|signal| signal.receipt.number != *number);
                }
                Effect::NoteDelivery(name, once, KeyUse::Freed) => {
                    self.deliveries.remove(&(name.clone(), once.clone()));
                }
                Effect::NoteDelivery(name, once, _) => {
                    self.deliveries.insert((name.clone(), once.clone()));
                }
                Effect::PutMarks(marks) => {
                    self.tags.extend(marks.tags.clone());
                    (marks.group.iter()).for_each(|group| self.group.clone_from(group));
                }
                Effect::PutSpent(spent) => {
                    (self.totals.iter_mut()).for_each(|totals| totals.spent.clone_from(spent));
                }
                Effect::SetAside(_) | Effect::PostponeDeliveries | Effect::ClearTries => {}
            }
        }
    }
}
