//! What a flow's nodes were called in earlier builds, and the keys that follow from that.
//!
//! A store keeps the names of whichever build wrote to it, so paths are brought up to date as they
//! are read. Keys go the other way: they are derived from the first name that a node had.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use pocketflow_core::base::{Key, NodePath, saved_names};
use pocketflow_core::runtime::{Place, Role};
use pocketflow_json::KeyScheme;

use crate::saved::{Position, pin};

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
        let rename = |(name, visit): &(String, u64)| match name.starts_with('[') {
            true => {
                let branches = saved_names(name).map(|branch| self.enter(&mut at.clone(), branch));
                (format!("[{}]", Vec::from_iter(branches).join(", ")), *visit)
            }
            false => (self.enter(&mut at, name).to_owned(), *visit),
        };
        position.iter().map(rename).collect()
    }

    /// The same `position` as it is saved.
    pub(crate) fn pinned(&self, holder: &NodePath, position: &Position) -> Position {
        let names = position.iter().zip(self.key_position(holder, position));
        (names.map(|((name, _), (key_name, visit))| (pin(name, &key_name), visit))).collect()
    }
}

/// A step at which a run stands. Its positions have the names that keys follow.
pub(crate) struct StepInFlight {
    /// The piece whose step it is, unless it is one of the run's own.
    pub(crate) piece: Option<Key>,
    /// As it was saved.
    pub(crate) pinned: Position,
    /// The same if it was saved by a release that pinned no names.
    pub(crate) unpinned: Position,
    pub(crate) current: Position,
}

/// Gives the work of one stored run its keys.
pub(crate) struct Keys {
    scheme: KeyScheme,
    /// It is `None` unless some node has been renamed.
    renames: Option<Arc<Renames>>,
    /// The key that a step in flight has, by the other one that this build would give it.
    kept: HashMap<Key, Key>,
}

impl Keys {
    pub(crate) fn new(scheme: KeyScheme) -> Self {
        Self {
            scheme,
            renames: None,
            kept: HashMap::new(),
        }
    }

    pub(crate) fn follow(
        &mut self,
        renames: Option<Arc<Renames>>,
        run: Key,
        steps: &[StepInFlight],
    ) {
        for step in steps {
            let key = |position: &Position| {
                let flow = step.piece.unwrap_or(run).derive(b"", 0);
                (position.iter()).fold(flow, |key, (name, visit)| {
                    key.derive(name.as_bytes(), *visit)
                })
            };
            let stored = match self.scheme {
                KeyScheme::V1 | KeyScheme::V2 => &step.unpinned,
                KeyScheme::V3 => &step.pinned,
            };
            self.kept.insert(key(&step.current), key(stored));
        }
        self.renames = renames;
    }

    /// A `position` in the flow of the node at `holder`, or in the run's own, as it is saved.
    pub(crate) fn pinned(&self, holder: Option<&NodePath>, position: Position) -> Position {
        match &self.renames {
            Some(renames) => renames.pinned(holder.unwrap_or(&NodePath::default()), &position),
            None => position,
        }
    }

    /// The key of the work at `place`, from the names that the nodes had first.
    pub(crate) fn of(&self, place: &Place<'_>) -> Key {
        self.as_begun(self.by_first_names(place, &mut NodePath::default()))
    }

    /// Follows the places down from the run. With renames, it leaves `at` at the node of this one.
    fn by_first_names(&self, place: &Place<'_>, at: &mut NodePath) -> Key {
        let outer = match place.role() {
            Role::Checkpoint(saved) => {
                (self.renames.iter()).for_each(|renames| *at = renames.locate(&saved.path));
                return saved.key;
            }
            Role::Top(origin) => origin.key(),
            Role::Member(flow) => self.by_first_names(flow, at),
            Role::Item(step) | Role::Inner(step) => self.as_begun(self.by_first_names(step, at)),
        };
        let name = match (place.role(), &self.renames) {
            (Role::Item(_), _) | (_, None) => place.name(),
            (_, Some(renames)) => renames.enter(at, place.name()),
        };
        // No position names a node that has no flow around it, so none would show that it is renamed.
        let is_lone = matches!(place.role(), Role::Top(_) | Role::Inner(_));
        let name = if is_lone && self.scheme == KeyScheme::V3 {
            ""
        } else {
            name
        };
        outer.derive(name.as_bytes(), place.number())
    }

    fn as_begun(&self, key: Key) -> Key {
        self.kept.get(&key).copied().unwrap_or(key)
    }
}
