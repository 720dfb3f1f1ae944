//! A step that waits for an answer, a signal or a time, as records, tasks and reports hold it.

use std::time::Duration;

use pocketflow::__private::remote::{self, NodePath};
use serde::{Deserialize, Serialize};

use crate::message::{Id, Json};
use crate::time::Time;

/// One visit of a gate. It ends with an answer or by expiring, and never with both.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub(crate) key: Id,
    /// The question's id. Gates of the other kinds have one too, which tells their visits apart.
    pub(crate) question: String,
    pub(crate) path: String,
    /// What the `prep` of a question returned, or the name of a signal.
    pub(crate) value: Json,
    #[serde(default, skip_serializing_if = "Awaits::is_answer")]
    pub(crate) awaits: Awaits,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) due: Option<Due>,
    /// The answer, or the signal that the gate has taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<Answer>,
    /// How `answer` came. Earlier releases did not keep this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) receipt: Option<Receipt>,
    /// Whether `wake` has made it due, which holds even if the clock then goes back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_woken: bool,
}

/// What a run notes of a message as it accepts it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) sent: Time,
    /// Its place among all the run's messages, which several sent at one time need.
    pub(crate) number: u64,
    /// The digest of its `once` key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) once: Option<Id>,
    /// The nodes that could not read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unread_by: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Awaits {
    #[default]
    Answer,
    Signal(String),
    Time,
}

/// When a sleep ends, or a deadline passes.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Due {
    /// Only a report has this. The workflow turns it into a time by its own clock.
    After(Duration),
    At(Time),
    /// This time came before any answer or signal.
    Passed(Time),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// A random id, by which the client that gave this answer recognises a refusal of it.
    pub(crate) ticket: Id,
    pub(crate) value: Json,
}

impl Awaits {
    pub(crate) fn is_answer(&self) -> bool {
        *self == Self::Answer
    }

    pub(crate) fn is_signal(&self, name: &str) -> bool {
        matches!(self, Self::Signal(awaited) if awaited == name)
    }
}

impl Gate {
    pub(crate) fn is_open(&self) -> bool {
        self.answer.is_none() && !self.has_expired()
    }

    fn has_expired(&self) -> bool {
        matches!(self.due, Some(Due::Passed(_)))
    }

    pub(crate) fn due_at(&self) -> Option<Time> {
        match self.due? {
            Due::At(time) | Due::Passed(time) => Some(time),
            Due::After(_) => None,
        }
    }

    /// The due time, if it has come by `now`.
    pub(crate) fn due_by(&self, now: Time) -> Option<Time> {
        self.due_at().filter(|due| self.is_woken || *due <= now)
    }

    /// Its path without indices, which the gates of all of a batch's items share.
    pub(crate) fn node(&self) -> String {
        Vec::from_iter(NodePath::from_stored(&self.path).names()).join("/")
    }

    /// Opens it again, and gives it as it was.
    pub(crate) fn reopen(&mut self) -> Self {
        let (answer, receipt) = (self.answer.take(), self.receipt.take());
        Self {
            answer,
            receipt,
            ..self.clone()
        }
    }

    /// Converts it for the library. `owner` is the key of its frame.
    pub(crate) fn to_remote(&self, owner: Id) -> serde_json::Result<remote::Gate> {
        let answer = self.answer.as_ref();
        Ok(remote::Gate {
            key: self.key.into(),
            owner: owner.into(),
            path: NodePath::from_stored(&self.path),
            question_id: self.question.clone(),
            asked: self.value.value()?,
            awaits: match &self.awaits {
                Awaits::Answer => remote::Awaits::Answer,
                Awaits::Signal(name) => remote::Awaits::Signal(name.clone()),
                Awaits::Time => remote::Awaits::Time,
            },
            due: self.due_at().map(|time| remote::Due::At(time.into())),
            answer: answer.map(|answer| answer.value.text().to_owned()),
            has_expired: self.has_expired(),
            // The library's own is for a store, and a worker only asks whether there is one.
            receipt: answer.map(|_| remote::Receipt::default()),
        })
    }
}

/// A worker reports only open gates.
impl From<remote::Gate> for Gate {
    fn from(gate: remote::Gate) -> Self {
        Self {
            key: gate.key.into(),
            value: (&gate.asked).into(),
            question: gate.question_id,
            path: gate.path.to_string(),
            awaits: match gate.awaits {
                remote::Awaits::Answer => Awaits::Answer,
                remote::Awaits::Signal(name) => Awaits::Signal(name),
                remote::Awaits::Time => Awaits::Time,
            },
            due: gate.due.map(|due| match due {
                remote::Due::After(wait) => Due::After(wait),
                remote::Due::At(time) => Due::At(time.into()),
            }),
            answer: None,
            receipt: None,
            is_woken: false,
        }
    }
}
