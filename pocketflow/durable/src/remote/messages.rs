//! What the engine asks a worker to do, and what the worker reports.

use std::sync::Arc;

use pocketflow_core::base::{Error, Event, Key, NodePath};
use pocketflow_json::KeyScheme;

use crate::saved::{FixedInputs, Gate, Piece, PieceId, Position, SavedData, Stage};

pub type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// The next step of the target. That is the last piece of `route`, or with none, the run's own flow.
pub struct Assignment {
    pub run_id: Arc<str>,
    pub key: Key,
    pub key_scheme: KeyScheme,
    /// Where the run's own flow stands. An empty position is the start.
    pub position: Position,
    pub carried: SavedData,
    pub state: Vec<u8>,
    pub route: Vec<Waypoint>,
    /// What is saved of the route's pieces, and of those that the target owns.
    pub pieces: Vec<Piece>,
    /// The inputs that the target's step began with, for each node that has saved work.
    pub inputs: Vec<(PieceId, FixedInputs)>,
    /// The target's own gates.
    pub gates: Vec<Gate>,
    pub observer: Option<Observer>,
}

impl Assignment {
    /// The pieces as a journal takes them, which has the inputs among them.
    pub(super) fn all_pieces(&self) -> Vec<Piece> {
        let inputs = (self.inputs.iter()).map(|(id, inputs)| inputs.to_piece(id.clone()));
        self.pieces.iter().cloned().chain(inputs).collect()
    }

    pub(super) fn gate(&self, key: Key) -> Option<&Gate> {
        self.gates.iter().find(|gate| gate.key == key)
    }
}

/// `input` is the state that the target began with, if it is a sub-flow and has just begun.
pub enum Report {
    /// The target has moved on. Or it has failed, and a piece on the route ends on that account.
    Saved {
        key: Key,
        stage: Stage,
        data: Vec<u8>,
        input: Option<Vec<u8>>,
        /// The target's gates whose answers and signals are now part of what is saved.
        used: Vec<Key>,
    },
    /// The target needs these pieces done and these gates ended first.
    Waits {
        plans: Vec<Plan>,
        gates: Vec<Gate>,
        input: Option<Vec<u8>>,
        /// Where the target's first step is, if it has just come to that.
        position: Position,
        /// The inputs that its step has just fixed.
        inputs: Vec<(PieceId, FixedInputs)>,
        /// Whether it has more to do as soon as this is stored.
        goes_on: bool,
    },
    /// This gate of the target cannot use its answer or signal. If it `is_unread`, another node can.
    Refused {
        gate: Key,
        error: Error,
        is_unread: bool,
    },
    /// `prep` no longer gives the input of this piece of the route.
    Missed {
        key: Key,
    },
    Failed(Error),
}

/// A piece of saved work, and how to find its input again.
#[derive(Clone, Copy)]
pub struct Item {
    pub key: Key,
    /// Where in its batch it was seen. Another call of `prep` may put it elsewhere.
    pub index: Option<usize>,
    /// How many equal inputs came before it.
    pub repeat: u64,
}

/// The unfinished pieces of one node.
pub struct Plan {
    pub path: NodePath,
    pub concurrency: usize,
    pub items: Vec<Item>,
}

/// A piece on the way from the run's own flow to the target.
#[derive(Clone)]
pub struct Waypoint {
    /// The path of its node, without the item's index.
    pub path: NodePath,
    pub item: Item,
    /// Those that the piece's step began with.
    pub inputs: Option<Arc<FixedInputs>>,
}
