//! What the engine asks a worker to do, and what the worker reports.

use std::sync::Arc;

use pocketflow_core::base::{Error, Event, Key, NodePath};
use pocketflow_json::KeyScheme;

use crate::saved::{Gate, Piece, Position, SavedData, Stage};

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
    /// The target's own gates.
    pub gates: Vec<Gate>,
    pub observer: Option<Observer>,
}

/// `input` is the state that the target began with, if it is a sub-flow and has just begun.
pub enum Report {
    /// The target has moved on. Or it has failed, and a piece on the route ends on that account.
    Saved {
        key: Key,
        stage: Stage,
        data: Vec<u8>,
        input: Option<Vec<u8>>,
    },
    /// The target needs these pieces done and these gates ended first.
    Waits {
        plans: Vec<Plan>,
        gates: Vec<Gate>,
        input: Option<Vec<u8>>,
    },
    /// The answer to this gate of the target is thrown away.
    Refused { gate: Key, error: Error },
    /// `prep` no longer gives the input of this piece of the route.
    Missed { key: Key },
    /// The signals that the `dropped` gates of the target had are thrown away.
    Failed { error: Error, dropped: Vec<Key> },
}

/// A piece of `checkpoint` work, and how to find its input again.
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
}
