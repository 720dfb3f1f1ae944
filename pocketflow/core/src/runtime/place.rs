//! Where in a run some work is.
//!
//! Places form a chain of borrows from the current node up to the run. Paths and keys are worked
//! out from that chain when someone asks, so a step that needs neither pays for neither.

use std::sync::{Arc, OnceLock};

use super::monitor::Monitor;
use crate::base::{Error, ErrorKind, Key, NodePath, PathText};

/// The path and the key that those of a run's nodes start from. The default has an empty path,
/// and draws a random key when one is first needed.
#[derive(Default)]
pub struct Origin(OnceLock<Box<Start>>);

struct Start {
    path: PathText,
    key: Key,
    visits: u32,
    stand_in_monitor: OnceLock<Arc<Monitor>>,
}

impl Start {
    fn new(path: PathText, key: Key, visits: u32) -> Box<Self> {
        let stand_in_monitor = OnceLock::new();
        Box::new(Self {
            path,
            key,
            visits,
            stand_in_monitor,
        })
    }
}

impl Origin {
    pub fn new(path: PathText, key: Key, visits: u32) -> Self {
        Self(Start::new(path, key, visits).into())
    }

    #[inline]
    fn path(&self) -> Option<&PathText> {
        let path = &self.0.get()?.path;
        (!path.is_empty()).then_some(path)
    }

    fn start(&self) -> &Start {
        self.0
            .get_or_init(|| Start::new(PathText::default(), Key::random(), 0))
    }

    pub fn key(&self) -> Key {
        self.start().key
    }

    /// What the contexts of a run with no options share. Its steps never look at it.
    pub(super) fn stand_in_monitor(&self) -> &Arc<Monitor> {
        self.start().stand_in_monitor.get_or_init(Arc::default)
    }
}

/// Recordings keep what this gives, so it must not change. At the top it is the visit itself.
pub(super) fn add_visit(outer: u32, visit: u64) -> u32 {
    outer.wrapping_mul(0x9e37_79b1).wrapping_add(visit as u32)
}

/// Where the work on one input of a stored run is. Its key follows the input, not the way to it.
pub struct SavedPlace {
    pub key: Key,
    pub path: NodePath,
    shown: PathText,
}

impl SavedPlace {
    pub fn new(key: Key, place: &Place<'_>) -> Self {
        let (path, shown) = (place.node_path(), place.path());
        Self { key, path, shown }
    }
}

#[derive(Clone, Copy)]
pub struct Place<'a> {
    role: Role<'a>,
    /// It is empty for a flow that is run as a whole.
    name: &'static str,
    /// For a member, its visit: how many nodes its flow has run before. For an item, its index.
    /// For a checkpoint, the `visits` of its node.
    number: u64,
}

/// What is at a place, and what it is inside.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// The node that was run.
    Top(&'a Origin),
    /// A node of a flow.
    Member(&'a Place<'a>),
    /// An item of a batch.
    Item(&'a Place<'a>),
    /// Work that a node has in place of `exec`, such as its sub-flow.
    Inner(&'a Place<'a>),
    Checkpoint(&'a SavedPlace),
}

impl<'a> Place<'a> {
    #[inline]
    pub(super) fn new(role: Role<'a>, name: &'static str, number: u64) -> Self {
        Self { role, name, number }
    }

    pub fn role(&self) -> Role<'a> {
        self.role
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// Moves a member's place to another node of the same flow.
    #[inline]
    pub(crate) fn move_to(&mut self, name: &'static str) {
        self.name = name;
    }

    /// Counts nodes that the flow has finished.
    #[inline]
    pub(crate) fn count_visits(&mut self, visits: u64) {
        self.number += visits;
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The origin of a run that is not stored.
    pub(super) fn origin(&self) -> &'a Origin {
        match self.role {
            Role::Top(origin) => origin,
            Role::Member(outer) | Role::Item(outer) | Role::Inner(outer) => outer.origin(),
            Role::Checkpoint(_) => unreachable!("only a stored run has checkpoints"),
        }
    }

    /// One number for the visits of this node and of those around it. Unlike a key, it is the same
    /// for every item and in every run, so a replay can tell which recorded work it stands at.
    pub fn visits(&self) -> u32 {
        match self.role {
            Role::Top(origin) => origin.0.get().map_or(0, |start| start.visits),
            Role::Checkpoint(_) => self.number as u32,
            Role::Member(flow) => add_visit(flow.visits(), self.number),
            Role::Item(outer) | Role::Inner(outer) => outer.visits(),
        }
    }

    /// The key of the work here, if nothing is renamed. The SQLite store's `README.md` fixes
    /// how it is derived.
    pub fn key(&self) -> Key {
        let outer = match self.role {
            Role::Checkpoint(saved) => return saved.key,
            Role::Top(origin) => origin.key(),
            Role::Member(outer) | Role::Item(outer) | Role::Inner(outer) => outer.key(),
        };
        outer.derive(self.name.as_bytes(), self.number)
    }

    /// The path within this run, to be saved.
    pub fn node_path(&self) -> NodePath {
        match self.role {
            Role::Top(_) => NodePath::default().with_name(self.name),
            Role::Checkpoint(saved) => saved.path.clone(),
            Role::Item(batch) => batch.node_path().with_item(Some(self.number as usize)),
            Role::Member(outer) | Role::Inner(outer) => outer.node_path().with_name(self.name),
        }
    }

    /// The path to be shown. In a run `within` a node, it starts with that node's.
    pub fn path(&self) -> PathText {
        let mut path = PathText::default();
        self.write_path(&mut path);
        path
    }

    /// Fills in an empty `path`, which is too large to be moved cheaply.
    #[inline]
    pub(super) fn write_path(&self, path: &mut PathText) {
        match self.role {
            // Most paths are one name, which needs no copying.
            Role::Member(Place {
                role: Role::Top(origin),
                name: "",
                ..
            }) if origin.path().is_none() => *path = PathText::Name(self.name),
            _ => self.write_long_path(path),
        }
    }

    fn write_long_path(&self, path: &mut PathText) {
        match self.role {
            Role::Top(origin) => *path = origin.path().cloned().unwrap_or_default(),
            Role::Checkpoint(saved) => path.clone_from(&saved.shown),
            Role::Member(outer) | Role::Item(outer) | Role::Inner(outer) => outer.write_path(path),
        }
        match self.role {
            Role::Item(..) => path.push_index(self.number),
            _ => path.push_name(self.name),
        }
    }

    /// An error of the node here. `what` completes a sentence that starts with its path.
    #[cold]
    pub fn error(&self, kind: ErrorKind, what: impl std::fmt::Display) -> Error {
        let path = self.path();
        Error::of(kind, format!("`{path}` {what}")).at(path)
    }
}
