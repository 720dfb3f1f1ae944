//! The signals that no gate holds, the messages that were set aside, and what a run remembers so as
//! to take none twice.
//!
//! All of this is part of the run's record, so its limits leave most of a payload for the state.

use std::collections::{BTreeSet, VecDeque};

use pocketflow::__private::remote::once_digest;
use pocketflow::ErrorKind;
use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::gate::{Answer, Awaits, Gate, Receipt};
use crate::message::{Id, Json};
use crate::time::Time;

const MAX_QUEUED_SIGNALS: usize = 1_000;
const MAX_QUEUED_BYTES: usize = 500_000;
const MAX_ONCE_KEYS: usize = 10_000;
const MAX_ONCE_KEY_BYTES: usize = 1024;

const MAX_SET_ASIDE: usize = 100;
const MAX_SET_ASIDE_BYTES: usize = 100_000;
const MAX_REASON_BYTES: usize = 1_000;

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
    /// Whether the run's waits are to be visited again, since a build has renamed their signal.
    /// Only the check of a request may look at the build, so it has the client send this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) renews_waits: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Queued {
    ticket: Id,
    name: String,
    value: Json,
    sent: Time,
    #[serde(default)]
    number: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    once: Option<Id>,
    /// The nodes that could not read it in the run's current step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unread_by: Vec<String>,
}

/// A message as `inbox` shows it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The signal's name, or the path of the gate that asked.
    pub(crate) name: String,
    pub(crate) value: Json,
    pub(crate) sent: Time,
    number: u64,
    pub(crate) refusal: Option<String>,
}

impl Entry {
    /// The message that `gate` holds.
    fn at(gate: &Gate) -> Option<Self> {
        let Receipt { sent, number, .. } = gate.receipt.clone().unwrap_or_default();
        Some(Self {
            value: gate.answer.as_ref()?.value.clone(),
            name: match &gate.awaits {
                Awaits::Signal(name) => name.clone(),
                Awaits::Answer | Awaits::Time => gate.path.clone(),
            },
            sent,
            number,
            refusal: None,
        })
    }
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
    /// Oldest first.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    set_aside: VecDeque<Entry>,
    /// How many messages the run has accepted.
    accepted: u64,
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
    /// Whether the run has never had a message or a wake.
    pub(crate) fn is_unused(&self) -> bool {
        self.tickets.is_empty() && self.set_aside.is_empty() && self.accepted == 0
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

    pub(crate) fn next_receipt(&mut self, sent: Time) -> Receipt {
        self.accepted += 1;
        Receipt {
            sent,
            number: self.accepted,
            ..Receipt::default()
        }
    }

    pub(crate) fn push(&mut self, run: Id, signal: Signal, sent: Time) {
        let (once, number) = (signal.digest(run), self.next_receipt(sent).number);
        self.note_ticket(signal.ticket);
        self.once.extend(once);
        self.queue.push_back(Queued {
            ticket: signal.ticket,
            name: signal.name,
            value: signal.value,
            sent,
            number,
            once,
            unread_by: Vec::new(),
        });
    }

    pub(crate) fn queued_names(&self) -> BTreeSet<&str> {
        self.queue.iter().map(|queued| &*queued.name).collect()
    }

    /// Takes the oldest signal of that name that `node` may read, unless it was sent after a deadline
    /// that has `passed`.
    pub(crate) fn take(
        &mut self,
        name: &str,
        node: &str,
        passed: Option<Time>,
    ) -> Option<(Answer, Receipt)> {
        let oldest = self.queue.iter().position(|queued| {
            queued.name == name && queued.unread_by.iter().all(|other| other != node)
        })?;
        if passed.is_some_and(|deadline| self.queue[oldest].sent >= deadline) {
            return None;
        }
        let Queued {
            ticket,
            value,
            sent,
            number,
            once,
            unread_by,
            ..
        } = self.queue.remove(oldest)?;
        Some((
            Answer { ticket, value },
            Receipt {
                sent,
                number,
                once,
                unread_by,
            },
        ))
    }

    /// Returns the signal that `gate` holds to its place in the queue. `unread_by` is a node that is
    /// not to get it again.
    pub(crate) fn put_back(&mut self, gate: Gate, unread_by: Option<String>) {
        let (Awaits::Signal(name), Some(Answer { ticket, value })) = (gate.awaits, gate.answer)
        else {
            return;
        };
        let Receipt {
            sent,
            number,
            once,
            unread_by: mut nodes,
        } = gate.receipt.unwrap_or_default();
        nodes.extend(unread_by);
        let place = self.queue.partition_point(|queued| queued.number < number);
        self.queue.insert(
            place,
            Queued {
                ticket,
                name,
                value,
                sent,
                number,
                once,
                unread_by: nodes,
            },
        );
    }

    /// Offers every signal to every node again, since another build may read more.
    pub(crate) fn forget_unread(&mut self) {
        (self.queue.iter_mut()).for_each(|queued| queued.unread_by.clear());
    }

    /// Keeps the message that `gate` holds only to be shown, and frees its `once` key.
    pub(crate) fn set_aside(&mut self, gate: &Gate, mut reason: String) {
        let Some(entry) = Entry::at(gate) else { return };
        if let Some(once) = gate.receipt.as_ref().and_then(|receipt| receipt.once) {
            self.once.remove(&once);
        }
        if reason.len() > MAX_REASON_BYTES {
            reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
            reason.push('…');
        }
        if self.set_aside.len() == MAX_SET_ASIDE {
            self.set_aside.pop_front();
        }
        let refusal = Some(reason);
        self.set_aside.push_back(Entry { refusal, ..entry });
        self.limit_set_aside(MAX_SET_ASIDE_BYTES);
    }

    /// Keeps the newest values that fit in `room` bytes among those set aside. The rest become `null`.
    pub(crate) fn limit_set_aside(&mut self, mut room: usize) {
        for Entry { value, .. } in self.set_aside.iter_mut().rev() {
            match room.checked_sub(value.bytes().len()) {
                Some(left) => room = left,
                None => *value = Json::default(),
            }
        }
    }

    /// All that is queued, set aside, or held by one of the run's `gates`, in the order sent.
    pub(crate) fn entries<'a>(&self, gates: impl Iterator<Item = &'a Gate>) -> Vec<Entry> {
        let queued = self.queue.iter().map(|queued| Entry {
            name: queued.name.clone(),
            value: queued.value.clone(),
            sent: queued.sent,
            number: queued.number,
            refusal: None,
        });
        let mut entries = Vec::from(self.set_aside.clone());
        entries.extend(gates.filter_map(Entry::at).chain(queued));
        entries.sort_by_key(|entry| entry.number);
        entries
    }
}

fn check(amount: usize, limit: usize, what: &str) -> Result<(), Fault> {
    if amount <= limit {
        return Ok(());
    }
    let message = format!("a run on Temporal cannot have {amount} {what}; the limit is {limit}");
    Err(Fault::new(ErrorKind::Store, message))
}
