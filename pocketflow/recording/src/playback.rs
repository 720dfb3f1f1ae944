//! Handing out the calls of a recording, for `replay` and `reuse`.
//!
//! A call is found by its node and its input. Of equal ones, the run gets the one that it most
//! likely stands for: that of the same visit, and within that visit, of the same item.

use std::any::Any;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use pocketflow_core::base::{DynError, Error, ErrorKind, Json, NodePath, lock};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Hooks, Lazy, Note};
use serde_json::Value;

use crate::difference::Lack;
use crate::draft::{Call, Draft, Ended, Status};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Replay,
    Reuse,
}

pub(crate) struct Playback {
    mode: Mode,
    entries: Arc<Vec<Draft>>,
    /// The places of the entries that have an input, by their path without indices.
    by_node: HashMap<NodePath, Arc<Vec<usize>>>,
    /// A number for each node and input.
    groups: HashMap<(NodePath, Json), usize>,
    /// The visits of nodes whose work was dropped, or may have been by a failure inside them.
    broken_off: HashSet<(NodePath, u32)>,
    used: Mutex<Use>,
}

#[derive(Default)]
struct Use {
    /// Each unused call as its group, visit, path and place among the entries.
    by_place: BTreeSet<(usize, u32, String, usize)>,
    /// The same as its group and place.
    by_age: BTreeSet<(usize, usize)>,
    /// For each item that has a sub-flow, the recorded item that its last call was found in.
    twins: HashMap<String, String>,
    /// The paths at which the run is in a visit that was broken off.
    in_broken_off: HashSet<String>,
}

impl Hooks for Playback {
    fn replaces(&self, older: &dyn Hooks) -> bool {
        (older as &dyn Any).is::<Self>()
    }

    fn for_run_within(self: Arc<Self>, _: &str) -> Option<Arc<dyn Hooks>> {
        Some(self)
    }

    fn stops_with(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::NotRecorded
    }

    fn note(&self, note: &Note<'_>, at: &Scope<'_>) {
        if matches!(note, Note::StepBegan) && !self.broken_off.is_empty() {
            self.begin_step(at.place.path().as_str(), at.place.visits());
        }
    }

    fn recall_call(
        &self,
        input: Lazy<'_, Result<Json, String>>,
        read: &mut dyn FnMut(&[u8]) -> Result<(), String>,
        at: &Scope<'_>,
    ) -> Option<Result<(), Error>> {
        let recalled = self.recall(input(), read, at);
        match self.mode {
            Mode::Reuse => recalled.ok(),
            Mode::Replay => Some(recalled.flatten()),
        }
    }

    fn recall_wait(
        &self,
        asked: Option<&Value>,
        at: &Scope<'_>,
    ) -> Option<Result<Option<String>, Error>> {
        let answer_to = |asked: &Value| {
            let (_, answer) = self.use_call(&Draft::input_text(asked.clone()), at)?;
            Ok(answer.map(ToString::to_string))
        };
        (self.mode == Mode::Replay).then(|| asked.map_or(Ok(None), answer_to))
    }
}

impl Playback {
    /// The outer error says why the recording has no result.
    fn recall(
        &self,
        input: Result<Json, String>,
        read: &mut dyn FnMut(&[u8]) -> Result<(), String>,
        at: &Scope<'_>,
    ) -> Result<Result<(), Error>, Error> {
        at.check_may_try()?;
        let lacks = |what: &str, cause: String| self.not_recorded(format!("{what}: {cause}"), at);
        let input = input.map_err(|cause| lacks("its input cannot be recorded", cause))?;
        let (call, output) = self.use_call(&input, at)?;
        if let Ended::Failed(error) = &call.ended {
            return Ok(Err(error.clone().into_error()));
        }
        read(output.map_or(&[], |output| output.as_bytes()))
            .map(Ok)
            .map_err(|cause| lacks("the recorded output does not fit its type", cause))
    }

    /// Uses up a recorded call. A replay spends what that did.
    fn use_call(&self, input: &Json, at: &Scope<'_>) -> Result<(&Call, Option<&Json>), Error> {
        let path = at.place.path();
        let taken = self.take(path.as_str(), at.place.visits(), input);
        let (call, output) = taken.map_err(|lack| self.not_recorded(lack, at))?;
        if let Some(monitor) = at.monitor.filter(|_| self.mode == Mode::Replay) {
            for (name, amount) in &call.spent {
                monitor.spend(&path, name, *amount);
            }
        }
        Ok((call, output))
    }

    fn not_recorded(&self, cause: impl Into<Box<DynError>>, at: &Scope<'_>) -> Error {
        let error = (at.place).error(ErrorKind::NotRecorded, "is not in the recording");
        // In the recorded run, a failure beside this call may have dropped it.
        let may_have_dropped = self.may_have_dropped(at.place.path().as_str());
        error.because(cause).provisional(may_have_dropped)
    }
}

impl Playback {
    pub(crate) fn new(entries: Vec<Draft>, reuses: bool) -> Self {
        let mode = if reuses { Mode::Reuse } else { Mode::Replay };
        let (mut by_node, mut groups) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        let (mut broken_off, mut used) = (HashSet::new(), Use::default());
        for (at, entry) in entries.iter().enumerate() {
            let (node, visit) = (node_at(entry.path()), entry.visit.unwrap_or_default());
            let holds_failure = entry.error.is_some() && entry.input.is_none();
            if mode == Mode::Replay && (holds_failure || entry.status == Some(Status::CutShort)) {
                broken_off.insert((node.clone(), visit));
            }
            let Some(input) = entry.input.clone() else {
                continue;
            };
            by_node.entry(node.clone()).or_default().push(at);
            if mode.uses(entry) {
                let new_group = groups.len();
                let group = *groups.entry((node, input)).or_insert(new_group);
                used.by_place
                    .insert((group, visit, entry.path().to_owned(), at));
                used.by_age.insert((group, at));
            }
        }
        let by_node = by_node
            .into_iter()
            .map(|(node, places)| (node, Arc::new(places)));
        Self {
            mode,
            entries: Arc::new(entries),
            by_node: by_node.collect(),
            groups,
            broken_off,
            used: Mutex::new(used),
        }
    }

    /// Notes that the run begins this `visit` of the step at `path`.
    fn begin_step(&self, path: &str, visit: u32) {
        let in_broken_off = &mut lock(&self.used).in_broken_off;
        match self.broken_off.contains(&(node_at(path), visit)) {
            true => in_broken_off.insert(path.to_owned()),
            false => in_broken_off.remove(path),
        };
    }

    /// Whether the recorded run may have dropped the work at `path`, or never have begun it.
    fn may_have_dropped(&self, path: &str) -> bool {
        let outer = path.rmatch_indices(['/', '[']).map(|(at, _)| &path[..at]);
        let in_broken_off = &lock(&self.used).in_broken_off;
        [path]
            .into_iter()
            .chain(outer)
            .any(|step| in_broken_off.contains(step))
    }

    /// Uses up a recorded call of the node at `path` with this `input`.
    fn take(&self, path: &str, visit: u32, input: &Json) -> Result<(&Call, Option<&Json>), Lack> {
        let key = (node_at(path), Arc::clone(input));
        let entries = &self.entries;
        let taken = self.groups.get(&key).and_then(|&group| {
            // Work that was dropped must not take the result of the visit that made up for it.
            let is_strict = self.may_have_dropped(path);
            let mut used = lock(&self.used);
            let at = used.find(group, visit, path).or_else(|| {
                let oldest = used
                    .by_age
                    .range((group, 0)..(group + 1, 0))
                    .next()
                    .filter(|_| !is_strict)?;
                used.find(group, entries[oldest.1].visit.unwrap_or_default(), path)
            })?;
            used.remove(group, at, &entries[at], path);
            Some((entries[at].call.as_ref()?, entries[at].output.as_ref()))
        });
        taken.ok_or_else(|| Lack {
            input: key.1,
            entries: Arc::clone(entries),
            places: self.by_node.get(&key.0).cloned().unwrap_or_default(),
        })
    }
}

fn node_at(path: &str) -> NodePath {
    NodePath::from_stored(path).without_items()
}

impl Mode {
    fn uses(self, entry: &Draft) -> bool {
        match entry.call.as_ref().map(|call| &call.ended) {
            _ if entry.status == Some(Status::Superseded) => false,
            Some(ended) => self == Self::Replay || matches!(ended, Ended::Returned),
            None => false,
        }
    }
}

impl Use {
    /// An unused call of this visit. It prefers that of the item's twin, or else of the same index.
    fn find(&self, group: usize, visit: u32, path: &str) -> Option<usize> {
        let in_twin =
            |item: &str| Some(format!("{}{}", self.twins.get(item)?, &path[item.len()..]));
        let preferred = items_around(path)
            .find_map(in_twin)
            .unwrap_or_else(|| path.to_owned());
        let first_from = |path: String| {
            let first = self.by_place.range((group, visit, path, 0)..).next();
            first.filter(|call| (call.0, call.1) == (group, visit))
        };
        let there = first_from(preferred.clone()).filter(|call| call.2 == preferred);
        there
            .or_else(|| first_from(String::new()))
            .map(|call| call.3)
    }

    /// Notes that the call at `path` has taken `entry`.
    fn remove(&mut self, group: usize, at: usize, entry: &Draft, path: &str) {
        self.by_place.remove(&(
            group,
            entry.visit.unwrap_or_default(),
            entry.path().to_owned(),
            at,
        ));
        self.by_age.remove(&(group, at));
        let twins = items_around(path).zip(items_around(entry.path()));
        self.twins
            .extend(twins.map(|(item, twin)| (item.to_owned(), twin.to_owned())));
    }
}

/// The paths of the items that `path` is inside, innermost first.
fn items_around(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices("]/").map(|(at, _)| &path[..=at])
}
