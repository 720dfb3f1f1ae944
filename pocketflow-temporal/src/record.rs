//! All that is known of a run. A record is the workflow's input and its result, so its JSON is a
//! stored format.
//!
//! A *piece* is the saved work of a node on one input: a call of `exec`, or a whole
//! sub-flow. A *frame* holds the progress of the run's own flow, or of a piece that is a sub-flow.
//! The *owner* of a piece is the frame whose current step needs it. A *route* leads to a piece: it
//! lists the pieces around it, outermost first, and then the piece itself. The run's own flow has
//! the empty route.

use std::collections::{BTreeMap, VecDeque};

use pocketflow::__private::remote::{self, NodePath, Position, SavedData};
use pocketflow::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use crate::fault::{Fault, error};
use crate::format::Format;
use crate::gate::Gate;
use crate::inputs::Inputs;
use crate::mailbox::{Entry, Mailbox};
use crate::message::{Id, Json, Message};
use crate::time::Time;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) format: Format,
    /// The run's key, which is also the key of the frame of the run's own flow.
    pub(crate) key: Id,
    /// How many snapshots have been taken in the run. Each new one gets its number from this.
    #[serde(rename = "snapshots")]
    pub(crate) snapshot_count: u64,
    pub(crate) frames: BTreeMap<Id, Frame>,
    pub(crate) end: Option<End>,
    /// The latest answers and signals that have been refused since the run was last at rest. Each is
    /// given as its [`Answer::ticket`] and the reason.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    pub(crate) refusals: VecDeque<(Id, Fault)>,
    #[serde(default, skip_serializing_if = "Mailbox::is_unused")]
    pub(crate) mailbox: Mailbox,
}

/// How a run or a piece ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum End {
    /// It finished, with the action that has this label.
    Done(String),
    Failed(Fault),
}

impl End {
    pub(crate) fn is_cancelled(&self) -> bool {
        matches!(self, Self::Failed(fault) if fault.kind() == ErrorKind::Cancelled)
    }
}

/// The progress of the run's own flow, or of a piece whose sub-flow has begun. All fields after
/// `snapshot` belong to its current step.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Frame {
    /// The run's own flow has no address.
    #[serde(rename = "seat", skip_serializing_if = "Option::is_none")]
    pub(crate) address: Option<PieceAddress>,
    /// The visits of `snapshot`'s position when the frame last waited, or was resumed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) counted_from: Vec<u64>,
    pub(crate) snapshot: Snapshot,
    /// The pieces that have ended, by their keys.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) results: BTreeMap<Id, FinishedPiece>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) queues: Vec<Queue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) gates: Vec<Gate>,
    /// Whether nothing in this frame can run until a gate ends.
    pub(crate) is_parked: bool,
    /// Whether a worker has found that `prep` no longer gives the input of a queued piece.
    #[serde(rename = "has_missed")]
    pub(crate) has_missing_input: bool,
    /// How often the pieces have been queued again because an input was missing.
    pub(crate) requeues: u32,
}

/// Where a piece is in the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PieceAddress {
    /// The key of the frame whose current step needs the piece.
    pub(crate) owner: Id,
    /// The path of the piece's node, without the piece's own index.
    pub(crate) node: String,
    pub(crate) item: Item,
}

/// Tells one piece of a node from the others.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "StoredItem", into = "StoredItem")]
pub(crate) struct Item {
    pub(crate) key: Id,
    /// The input's index, if the node is a batch.
    pub(crate) index: Option<usize>,
    /// How many equal inputs came before this one.
    pub(crate) repeat: u64,
}

/// An item is stored as an array, because a record may hold thousands of them.
type StoredItem = (Id, Option<usize>, u64);

/// A flow's state between two steps, and the node that comes next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// No two snapshots of a run have the same number, so workers cache them by it and `revision`.
    pub(crate) number: u64,
    /// This is empty until a report has named the first step.
    pub(crate) position: Position,
    /// The data for the node at `position`, or once the run has finished, that of its action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) carried: SavedData,
    pub(crate) state: Json,
    /// The state that a sub-flow began with. In a step that has saved no `inputs`, the library finds
    /// the piece by this after the state's type has changed.
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub(crate) input: Json,
    /// Those that the step at `position` began with, for each of its nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) inputs: Vec<Inputs>,
    /// How often `inputs` have been added or replaced.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) revision: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Snapshot {
    /// Whether its flow has finished a step. A sub-flow has no `state` until then.
    pub(crate) fn has_moved(&self) -> bool {
        self.position.iter().any(|(_, visit)| *visit > 0)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FinishedPiece {
    pub(crate) path: String,
    pub(crate) end: End,
    /// The data of a sub-flow's action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) carried: SavedData,
    /// The output of `exec`, or the final state of a sub-flow.
    pub(crate) data: Json,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub(crate) input: Json,
}

/// The pieces of one node that are ready to run. The first `concurrency` of them run at once.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Queue {
    pub(crate) node: String,
    pub(crate) concurrency: usize,
    pub(crate) items: VecDeque<Item>,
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
            format: Format::LATEST,
            key,
            snapshot_count: 0,
            frames: [(key, frame)].into(),
            end: None,
            refusals: VecDeque::new(),
            mailbox: Mailbox::default(),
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

    /// The frame of the run's own flow.
    pub(crate) fn own_frame(&self) -> &Frame {
        &self.frames[&self.key]
    }

    /// The key of the piece that `route` leads to. An empty route gives the run's key.
    pub(crate) fn key_at(&self, route: &[PieceAddress]) -> Id {
        route.last().map_or(self.key, PieceAddress::key)
    }

    /// Whether nothing will happen until a client asks for it, or a time is due.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.end.is_some() || self.own_frame().is_parked
    }

    pub(crate) fn gates(&self) -> impl Iterator<Item = &Gate> {
        self.frames.values().flat_map(|frame| &frame.gates)
    }

    /// Drops what the run can go on without, which is better than to fail for its size.
    pub(crate) fn shrink(&mut self) {
        self.mailbox.limit_set_aside(0);
        for frame in self.frames.values_mut() {
            frame.snapshot.inputs.iter_mut().for_each(Inputs::shrink);
        }
    }

    pub(crate) fn inbox(&self) -> Vec<Entry> {
        self.mailbox.entries(self.gates())
    }

    /// The open gates, converted for the library.
    pub(crate) fn waits(&self) -> Result<Vec<remote::Gate>, Error> {
        let gates = self.frames.iter().flat_map(|(&owner, frame)| {
            let open = frame.gates.iter().filter(|gate| gate.is_open());
            open.map(move |gate| gate.to_remote(owner).map_err(unreadable))
        });
        gates.collect()
    }

    #[cfg(test)]
    pub(crate) fn questions(&self) -> Result<Vec<pocketflow::Question>, Error> {
        let asked = self.waits()?.into_iter().filter(remote::Gate::is_question);
        Ok(asked.map(|gate| gate.question()).collect())
    }

    /// The earliest due time of an open gate.
    pub(crate) fn first_due(&self) -> Option<Time> {
        let open = self.gates().filter(|gate| gate.is_open());
        open.filter_map(Gate::due_at).min()
    }

    /// When the run goes on by itself. One that has been stopped does not.
    pub(crate) fn wake_at(&self) -> Option<Time> {
        self.first_due().filter(|_| self.end.is_none())
    }

    /// The frames of the pieces that have begun in the current step of `owner`.
    pub(crate) fn frames_owned_by(
        &self,
        owner: Id,
    ) -> impl Iterator<Item = (&PieceAddress, &Frame)> {
        // A frame with no queue owns no pieces. Most have none, so this saves a search of all
        // frames.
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
                frame
                    .address
                    .as_ref()
                    .filter(|address| address.owner == owner)?,
                frame,
            ))
        })
    }
}

impl PieceAddress {
    pub(crate) fn key(&self) -> Id {
        self.item.key
    }

    /// The piece's path, such as `Review[2]`.
    pub(crate) fn path(&self) -> NodePath {
        NodePath::from_stored(&self.node).with_item(self.item.index)
    }
}

impl From<StoredItem> for Item {
    fn from((key, index, repeat): StoredItem) -> Self {
        Self { key, index, repeat }
    }
}

impl From<Item> for StoredItem {
    fn from(item: Item) -> Self {
        (item.key, item.index, item.repeat)
    }
}

/// Reads a record or a task, and refuses one whose format this build does not know.
pub(crate) fn read_versioned<T: serde::de::DeserializeOwned>(
    message: &Message,
) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Format,
    }

    let Versioned { format } = message.read().map_err(unreadable)?;
    format.check_known()?;
    message.read().map_err(unreadable)
}

pub(crate) fn unreadable(cause: serde_json::Error) -> Error {
    error(
        ErrorKind::Incompatible,
        format!("the stored run cannot be read: {cause}"),
    )
}
