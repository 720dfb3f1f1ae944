//! What a flow's nodes were called in earlier builds, and the keys that follow from that.
//!
//! A store keeps the names of whichever build wrote to it, so paths are brought up to date as they
//! are read. Keys go the other way: they are derived from the first name that a node had.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use pocketflow_core::base::{Key, NodePath};
use pocketflow_core::runtime::{Place, Role};

use crate::saved::Position;

/// The paths in these tables have no indices, and only their last name may be out of date. So one
/// entry serves a node whatever has become of those around it.
#[derive(Default, PartialEq)]
pub(crate) struct Renames {
    /// Where the node that had this path is now.
    current: BTreeMap<NodePath, NodePath>,
    /// The name that the keys at this path are derived from.
    key_names: BTreeMap<NodePath, String>,
    /// For a node that recurses, the node further out that has the same sub-flow.
    recursions: BTreeMap<NodePath, NodePath>,
}

impl Renames {
    /// Each of the `lineages` has the paths of one node, oldest first.
    pub(crate) fn new(
        lineages: &[Vec<NodePath>],
        recursions: BTreeMap<NodePath, NodePath>,
    ) -> Self {
        let (mut current, mut key_names) = (BTreeMap::new(), BTreeMap::new());
        for lineage in lineages {
            // A name carries over only within one flow, since each flow counts its own visits.
            for stay in lineage.chunk_by(|a, b| a.parent() == b.parent()) {
                for path in stay {
                    current.insert(path.clone(), lineage[lineage.len() - 1].clone());
                    let first_name = || stay[0].node().to_owned();
                    key_names.entry(path.clone()).or_insert_with(first_name);
                }
            }
        }
        Self {
            current,
            key_names,
            recursions,
        }
    }

    /// The path by which the tables know the node `name` inside `outer`.
    fn entry_in(&self, outer: &NodePath, name: &str) -> NodePath {
        let outer = self.recursions.get(outer).unwrap_or(outer);
        outer.clone().with_name(name)
    }

    /// The path by which the tables know the node that some build had at `path`.
    pub(crate) fn entry(&self, path: &NodePath) -> NodePath {
        self.entry_in(&self.locate(&path.parent()), path.node())
    }

    /// Moves `at` on to the node `name` inside it, and gives the name that its keys follow.
    fn enter<'a>(&'a self, at: &mut NodePath, name: &'a str) -> &'a str {
        if name.is_empty() {
            return name;
        }
        let entry = self.entry_in(at, name);
        let key_name = self.key_names.get(&entry).map_or(name, String::as_str);
        *at = self.current.get(&entry).cloned().unwrap_or(entry);
        key_name
    }

    /// Where [`enter`](Self::enter) is after each name of `path`.
    pub(crate) fn locate(&self, path: &NodePath) -> NodePath {
        let mut at = NodePath::default();
        for name in path.names() {
            self.enter(&mut at, name);
        }
        at
    }

    /// A `stored` path as this build has it, with its indices.
    pub(crate) fn current_path(&self, stored: &NodePath) -> NodePath {
        let (mut at, mut path) = (NodePath::default(), NodePath::default());
        for (name, item) in stored.segments() {
            let entry = self.entry_in(&at, name);
            at = self.current.get(&entry).unwrap_or(&entry).clone();
            path = path.with_name(name).moved(&entry, &at).with_item(item);
        }
        path
    }

    /// A `position` in the flow of the node at `holder`, with the names that its keys follow.
    pub(crate) fn key_position(&self, holder: &NodePath, position: &Position) -> Position {
        let mut at = self.locate(holder);
        let rename = |(name, visit): &(String, u64)| (self.enter(&mut at, name).into(), *visit);
        position.iter().map(rename).collect()
    }
}

/// A step at which a run stands, and which has moved to another flow since it was saved. Both
/// positions have the names that keys follow.
pub(crate) struct MovedStep {
    /// The piece whose step it is, unless it is one of the run's own.
    pub(crate) piece: Option<Key>,
    pub(crate) stored: Position,
    pub(crate) current: Position,
}

/// What one driver needs to give renamed nodes the keys that they had.
pub(crate) struct FormerKeys {
    renames: Arc<Renames>,
    /// The key that each moved step had, by the one that its new place gives it.
    moved: HashMap<Key, Key>,
}

impl FormerKeys {
    pub(crate) fn new(renames: Arc<Renames>, run_key: Key, moved: &[MovedStep]) -> Self {
        let keys = |step: &MovedStep| {
            let flow = step.piece.unwrap_or(run_key).derive(b"", 0);
            let key = |position: &Position| {
                let members = position.iter();
                members.fold(flow, |key, (name, visit)| {
                    key.derive(name.as_bytes(), *visit)
                })
            };
            (key(&step.current), key(&step.stored))
        };
        let moved = moved.iter().map(keys).collect();
        Self { renames, moved }
    }

    /// The key of the work at `place`, from the names that the nodes had first.
    pub(crate) fn key(&self, place: &Place<'_>) -> Key {
        self.before_move(self.by_first_names(place, &mut NodePath::default()))
    }

    /// Follows the places down from the run, and leaves `at` at the node of this one.
    fn by_first_names(&self, place: &Place<'_>, at: &mut NodePath) -> Key {
        let outer = match place.role() {
            Role::Checkpoint(saved) => {
                *at = self.renames.locate(&saved.path);
                return saved.key;
            }
            Role::Top(origin) => origin.key(),
            Role::Member(flow) => self.by_first_names(flow, at),
            Role::Item(step, _) | Role::Inner(step) => {
                self.before_move(self.by_first_names(step, at))
            }
        };
        let (name, number) = match place.role() {
            Role::Item(_, number) => (place.name(), number.into()),
            _ => (self.renames.enter(at, place.name()), place.number()),
        };
        outer.derive(name.as_bytes(), number)
    }

    /// The key of the step whose place gives it `key`.
    fn before_move(&self, key: Key) -> Key {
        self.moved.get(&key).copied().unwrap_or(key)
    }
}
