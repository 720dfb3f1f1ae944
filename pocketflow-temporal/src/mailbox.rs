//! The signals that no gate has taken yet, and what a run remembers so as to take none twice.
//!
//! All of this is part of the run's record, so its limits leave most of a payload for the state.

use std::collections::{BTreeSet, VecDeque};

use pocketflow::__private::remote::once_digest;
use pocketflow::ErrorKind;
use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::gate::Answer;
use crate::message::{Id, Json};
use crate::time::Time;

const MAX_QUEUED_SIGNALS: usize = 1_000;
const MAX_QUEUED_BYTES: usize = 500_000;
const MAX_ONCE_KEYS: usize = 10_000;
const MAX_ONCE_KEY_BYTES: usize = 1024;

/// How many tickets a run remembers.
const MAX_TICKETS: usize = 100;

/// A signal as a client sends it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Signal {
    /// A random id, which is the same for every try of one call of `send`.
    pub(crate) ticket: Id,
    pub(crate) name: String,
    pub(crate) value: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) once: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Queued {
    ticket: Id,
    name: String,
    value: Json,
    sent: Time,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mailbox {
    /// Oldest first.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    queue: VecDeque<Queued>,
    /// The digest of every `once` key that the run has had.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    once: BTreeSet<Id>,
    /// The tickets of the latest signals and wakes. A call whose reply is lost is sent again, and
    /// the server recognises it only if the run has not continued as new meanwhile.
    tickets: VecDeque<Id>,
}

impl Signal {
    /// Refuses a signal that no run has room for.
    pub(crate) fn check_size(&self) -> Result<(), Fault> {
        let bytes = self.value.bytes().len();
        check(bytes, MAX_QUEUED_BYTES, "bytes in a signal")?;
        let bytes = self.once.as_ref().map_or(0, String::len);
        check(bytes, MAX_ONCE_KEY_BYTES, "bytes in a `once` key")
    }

    fn digest(&self, run: Id) -> Option<Id> {
        Some(once_digest(run.into(), &self.name, self.once.as_ref()?).into())
    }
}

impl Mailbox {
    /// Whether the run has never had a signal or a wake.
    pub(crate) fn is_unused(&self) -> bool {
        self.tickets.is_empty()
    }

    pub(crate) fn has_ticket(&self, ticket: Id) -> bool {
        self.tickets.contains(&ticket)
    }

    pub(crate) fn note_ticket(&mut self, ticket: Id) {
        if self.tickets.len() == MAX_TICKETS {
            self.tickets.pop_front();
        }
        self.tickets.push_back(ticket);
    }

    /// Whether the run with the key `run` has had this delivery before.
    pub(crate) fn has_had(&self, run: Id, signal: &Signal) -> bool {
        let digest = signal.digest(run);
        self.has_ticket(signal.ticket) || digest.is_some_and(|digest| self.once.contains(&digest))
    }

    pub(crate) fn check_room(&self, signal: &Signal) -> Result<(), Fault> {
        check(self.queue.len() + 1, MAX_QUEUED_SIGNALS, "queued signals")?;
        let values = self.queue.iter().map(|queued| &queued.value);
        let sizes = values
            .chain([&signal.value])
            .map(|value| value.bytes().len());
        check(sizes.sum(), MAX_QUEUED_BYTES, "bytes of queued signals")?;
        let keys = self.once.len() + usize::from(signal.once.is_some());
        check(keys, MAX_ONCE_KEYS, "`once` keys")
    }

    pub(crate) fn push(&mut self, run: Id, signal: Signal, sent: Time) {
        self.note_ticket(signal.ticket);
        self.once.extend(signal.digest(run));
        self.queue.push_back(Queued {
            ticket: signal.ticket,
            name: signal.name,
            value: signal.value,
            sent,
        });
    }

    pub(crate) fn queued_names(&self) -> BTreeSet<&str> {
        self.queue.iter().map(|queued| &*queued.name).collect()
    }

    /// Takes the oldest signal of that name, unless it was sent after a deadline that has `passed`.
    pub(crate) fn take(&mut self, name: &str, passed: Option<Time>) -> Option<Answer> {
        let oldest = self.queue.iter().position(|queued| queued.name == name)?;
        if passed.is_some_and(|deadline| self.queue[oldest].sent >= deadline) {
            return None;
        }
        let Queued { ticket, value, .. } = self.queue.remove(oldest)?;
        Some(Answer { ticket, value })
    }
}

fn check(amount: usize, limit: usize, what: &str) -> Result<(), Fault> {
    if amount <= limit {
        return Ok(());
    }
    let message = format!("a run on Temporal cannot have {amount} {what}; the limit is {limit}");
    Err(Fault::new(ErrorKind::Store, message))
}
