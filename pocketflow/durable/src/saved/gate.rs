//! A step that waits, as it is saved. Questions, signals and sleeps are all called gates here.

use std::cmp::Ordering;
use std::time::SystemTime;

use pocketflow_core::base::{Awaits, Due, Key, NodePath, Question};
use serde_json::Value;

use super::message::Receipt;

/// The key of a gate's owner, and its own.
pub(crate) type GateId = (Key, Key);

/// One visit of a gate. It ends with an answer or by expiring, and never with both.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub key: Key,
    /// The key of the run, or of the sub-flow's piece, whose step this is part of.
    pub owner: Key,
    pub path: NodePath,
    pub question_id: String,
    /// What the `prep` of a question returned, or the name of a signal.
    pub asked: Value,
    pub awaits: Awaits,
    pub due: Option<Due>,
    /// The answer or the signal's value, as JSON text.
    pub answer: Option<String>,
    /// That of its `answer`, once a store has saved it.
    pub receipt: Option<Receipt>,
    /// Whether its due time came first.
    pub has_expired: bool,
}

impl Gate {
    /// What tells it from the other gates of its run.
    pub(crate) fn id(&self) -> GateId {
        (self.owner, self.key)
    }

    pub fn is_open(&self) -> bool {
        self.answer.is_none() && !self.has_expired
    }

    pub fn is_question(&self) -> bool {
        self.awaits == Awaits::Answer
    }

    /// Whether it stands for a `Signal` edge of the node around it. Such a gate ends a pause as any
    /// other does, but the run is not said to wait for it. Stores know it by its empty id too.
    pub(crate) fn is_edge(&self) -> bool {
        self.question_id.is_empty() && self.signal().is_some()
    }

    /// The name of the signal that it waits for, or has had.
    pub(crate) fn signal(&self) -> Option<&str> {
        match &self.awaits {
            Awaits::Signal(name) => Some(name),
            Awaits::Answer | Awaits::Time => None,
        }
    }

    /// The due time, once it has been fixed.
    pub fn due_at(&self) -> Option<SystemTime> {
        match self.due? {
            Due::At(time) => Some(time),
            Due::After(_) => None,
        }
    }

    pub(crate) fn is_due(&self, now: SystemTime) -> bool {
        self.due_at().is_some_and(|due| due <= now)
    }

    /// The question as users see it.
    pub fn question(&self) -> Question {
        self.clone().into_question()
    }

    fn into_question(self) -> Question {
        Question::new(self.question_id, self.path.to_string(), self.asked)
    }

    /// Orders gates by their items, whichever item happened to ask first.
    pub(crate) fn by_item(&self, other: &Self) -> Ordering {
        self.path.items().cmp(other.path.items())
    }
}

/// All that a paused run waits for.
#[derive(Default)]
pub struct Waits {
    /// In the order of their items.
    pub questions: Vec<Question>,
    /// The earliest due time.
    pub wake_at: Option<SystemTime>,
    /// Each name once, sorted.
    pub signals: Vec<String>,
}

impl Waits {
    /// What the open ones among `gates` wait for.
    pub fn at(mut gates: Vec<Gate>) -> Self {
        gates.retain(|gate| gate.is_open() && !gate.is_edge());
        gates.sort_by(Gate::by_item);
        let mut waits = Self {
            wake_at: gates.iter().filter_map(Gate::due_at).min(),
            ..Self::default()
        };
        for gate in gates {
            match gate.awaits {
                Awaits::Answer => waits.questions.push(gate.into_question()),
                Awaits::Signal(name) => waits.signals.push(name),
                Awaits::Time => {}
            }
        }
        waits.signals.sort_unstable();
        waits.signals.dedup();
        waits
    }
}
