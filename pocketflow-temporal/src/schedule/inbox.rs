//! What becomes of an answer or a signal that a gate holds, if no step uses it.

use pocketflow::ErrorKind;

use crate::fault::Fault;
use crate::gate::{Awaits, Gate};
use crate::record::Record;

/// How many refusals a record keeps for the calls that wait.
const MAX_REFUSALS: usize = 100;

/// A gate that has lost its message, and why.
pub(super) enum Unused {
    /// Its step has ended without it, or its node now waits for something else.
    Left(Gate),
    /// Its node cannot read the signal, which another node can.
    Unread(Gate, Fault),
    /// `post` has refused it, or the question has changed.
    Refused(Gate, Fault),
}

impl Unused {
    /// The one of a gate that is removed, if it holds a message.
    pub(super) fn left(gate: Gate) -> Option<Self> {
        gate.answer.is_some().then_some(Self::Left(gate))
    }

    /// The one of a gate whose node now asks something else than was answered.
    pub(super) fn outdated(gate: Gate) -> Self {
        let path = &gate.path;
        let message = format!(
            "`{path}` now asks another question than the one that was answered; its `prep` must \
             give the same question for the same state"
        );
        let fault = Fault::new(ErrorKind::BadAnswer, message).at(path);
        Self::Refused(gate, fault)
    }
}

impl Record {
    /// Puts a signal back in the queue, or sets a message aside. `may_put_back` is false only in a
    /// replay of a history in which such a signal was dropped.
    pub(super) fn keep_unused(&mut self, unused: Unused, may_put_back: &dyn Fn() -> bool) {
        match unused {
            Unused::Left(gate) if !matches!(gate.awaits, Awaits::Signal(_)) => {
                let reason = format!("`{}` stopped waiting before it took this", gate.path);
                self.mailbox.set_aside(&gate, reason);
            }
            Unused::Left(gate) if may_put_back() => self.mailbox.put_back(gate, None),
            Unused::Left(_) => {}
            Unused::Unread(gate, _) if may_put_back() => {
                let node = gate.node();
                self.mailbox.put_back(gate, Some(node));
            }
            Unused::Unread(gate, fault) | Unused::Refused(gate, fault) => {
                self.mailbox.set_aside(&gate, fault.message.clone());
                let ticket = gate.answer.map(|answer| answer.ticket);
                self.refusals.extend(ticket.map(|ticket| (ticket, fault)));
                if self.refusals.len() > MAX_REFUSALS {
                    self.refusals.pop_front();
                }
            }
        }
    }
}
