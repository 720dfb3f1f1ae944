//! All that is known of a run. It is a workflow's input and its result, so its JSON is a stored format.

use std::collections::{BTreeMap, VecDeque};

use pocketflow::__private::remote::{self, Position};
use pocketflow::{Error, ErrorKind, Question};
use serde::{Deserialize, Serialize};

use crate::fault::{Fault, error};
use crate::message::{Id, Json, Message};

/// The version of the stored format. It covers the JSON of records and tasks, and also the order in
/// which tasks are handed out, because Temporal replays that order.
pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    format: u32,
    /// The run's own, and its frame's.
    pub(crate) key: Id,
    /// How many snapshots there have been.
    pub(crate) snapshots: u64,
    pub(crate) frames: BTreeMap<Id, Frame>,
    pub(crate) end: Option<End>,
    /// The latest answers that a gate's `post` has refused since the run was at rest, by ticket.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    pub(crate) refusals: VecDeque<(Id, Fault)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum End {
    /// With the label of its action.
    Done(String),
    Failed(Fault),
}

/// The run's own flow, or a `checkpoint` sub-flow that has begun, with the step that it is in.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Frame {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seat: Option<Seat>,
    pub(crate) snapshot: Snapshot,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) results: BTreeMap<Id, Finished>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) queues: Vec<Queue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) gates: Vec<Gate>,
    /// Nothing in it can run until a question is answered.
    pub(crate) is_parked: bool,
    /// Whether a worker has failed to find one of the items that were last queued.
    pub(crate) has_missed: bool,
    /// How often the items have been queued again for that reason.
    pub(crate) requeues: u32,
}

/// Where a piece of `checkpoint` work belongs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seat {
    pub(crate) owner: Id,
    /// The path of its node.
    pub(crate) node: String,
    pub(crate) item: Item,
}

/// Its key, its index in a batch, and how many equal inputs came before it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Item(pub(crate) Id, pub(crate) Option<usize>, pub(crate) u64);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// Unique in the run, so that workers can keep a copy.
    pub(crate) number: u64,
    /// Empty until the first step is saved.
    pub(crate) position: Position,
    pub(crate) state: Json,
    /// The state that a sub-flow began with, by which it is found again if its type changes.
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub(crate) input: Json,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub(crate) path: String,
    pub(crate) end: End,
    pub(crate) data: Json,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub(crate) input: Json,
}

/// The pieces of one node that can run. The first `concurrency` of them do.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Queue {
    pub(crate) node: String,
    pub(crate) concurrency: usize,
    pub(crate) items: VecDeque<Item>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub(crate) key: Id,
    pub(crate) question: String,
    pub(crate) path: String,
    pub(crate) value: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<Answer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// Tells the client that gave it whether a refusal is its own.
    pub(crate) ticket: Id,
    pub(crate) value: Json,
}

impl Record {
    pub(crate) fn new(key: Id, state: Json) -> Self {
        let frame = Frame {
            snapshot: Snapshot {
                state,
                ..Snapshot::default()
            },
            ..Frame::default()
        };
        Self {
            format: FORMAT,
            key,
            snapshots: 0,
            frames: [(key, frame)].into(),
            end: None,
            refusals: VecDeque::new(),
        }
    }

    pub(crate) fn read(message: &Message) -> Result<Self, Error> {
        let record: Self = read_versioned(message)?;
        if !record.frames.contains_key(&record.key) {
            return Err(error(
                ErrorKind::Incompatible,
                "the stored run has no state",
            ));
        }
        Ok(record)
    }

    pub(crate) fn top(&self) -> &Frame {
        &self.frames[&self.key]
    }

    /// The key of the piece that `route` ends at, or the run's own if it is empty.
    pub(crate) fn key_at(&self, route: &[Seat]) -> Id {
        route.last().map_or(self.key, Seat::key)
    }

    /// Whether nothing will happen until a client asks for it.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.end.is_some() || self.top().is_parked
    }

    pub(crate) fn gates(&self) -> impl Iterator<Item = &Gate> {
        self.frames.values().flat_map(|frame| &frame.gates)
    }

    pub(crate) fn questions(&self) -> Result<Vec<Question>, Error> {
        self.gates()
            .filter(|gate| gate.answer.is_none())
            .map(Gate::to_question)
            .collect()
    }

    /// The frames of the sub-flows that have begun in the step that `owner` is in.
    pub(crate) fn frames_in(&self, owner: Id) -> impl Iterator<Item = (&Seat, &Frame)> {
        // Most frames have no queue, and are spared the search.
        let has_queues = self
            .frames
            .get(&owner)
            .is_some_and(|frame| !frame.queues.is_empty());
        let frames = has_queues
            .then(|| self.frames.values())
            .into_iter()
            .flatten();
        frames.filter_map(move |frame| {
            Some((
                frame.seat.as_ref().filter(|seat| seat.owner == owner)?,
                frame,
            ))
        })
    }
}

impl Seat {
    pub(crate) fn key(&self) -> Id {
        self.item.0
    }

    pub(crate) fn path(&self) -> String {
        match self.item.1 {
            Some(index) => format!("{}[{index}]", self.node),
            None => self.node.clone(),
        }
    }
}

impl Gate {
    pub(crate) fn to_question(&self) -> Result<Question, Error> {
        let value = self.value.value().map_err(unreadable)?;
        Ok(remote::question(
            self.question.clone(),
            self.path.clone(),
            value,
        ))
    }
}

/// Reads a record or a task, unless a later release wrote it.
pub(crate) fn read_versioned<T: serde::de::DeserializeOwned>(
    message: &Message,
) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    let Versioned { format } = message.read().map_err(unreadable)?;
    if format != FORMAT {
        let message =
            format!("the stored run has format {format}, and this build reads format {FORMAT}");
        return Err(error(ErrorKind::Incompatible, message));
    }
    message.read().map_err(unreadable)
}

pub(crate) fn unreadable(cause: serde_json::Error) -> Error {
    error(
        ErrorKind::Incompatible,
        format!("the stored run cannot be read: {cause}"),
    )
}
