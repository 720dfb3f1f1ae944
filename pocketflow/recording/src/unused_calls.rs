//! The calls of a recording that a playback has yet to use.
//!
//! A call is found by its node and its input. Of equal ones, the run gets the one that it most
//! likely stands for: that of the same visit, and within that visit, of the same item.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use pocketflow_core::base::{Json, NodePath};

use crate::draft::{Draft, node_at};

/// A long recording does not fit the processor's cache. So these are lists, which are mostly read in order.
#[derive(Default)]
pub(crate) struct UnusedCalls {
    /// The calls with one node and input are a group, which has the index of its first. These are
    /// the groups, each after the hash of those two, sorted.
    groups: Vec<(u64, u32)>,
    hasher: RandomState,
    /// The paths of the calls, sorted and each once, and the node at each.
    paths: Vec<String>,
    nodes: Vec<NodePath>,
    calls: Vec<Call>,
    /// The index of the call after the last that was used.
    expected: usize,
    /// Each unused call's group, visit, path and index.
    by_place: BTreeSet<[u32; 4]>,
    /// Its group and index.
    by_age: BTreeSet<[u32; 2]>,
    /// For each item that has a sub-flow, the recorded item that its last call was found in.
    twins: HashMap<String, String>,
}

struct Call {
    input: Json,
    group: u32,
    visit: u32,
    path: u32,
    /// Its place among the recording's entries.
    entry: u32,
}

impl UnusedCalls {
    /// Each call is its place among the entries, its entry and its input.
    pub(crate) fn of<'a>(
        calls: impl Iterator<Item = (usize, &'a Draft, &'a Json)> + Clone,
    ) -> Self {
        let mut this = Self::default();
        let mut paths = BTreeSet::new();
        paths.extend(calls.clone().map(|(_, entry, _)| entry.path()));
        this.nodes.extend(paths.iter().map(|path| node_at(path)));
        this.paths.extend(paths.into_iter().map(str::to_owned));
        let mut hashes = Vec::new();
        for ((at, entry, input), index) in calls.zip(0..) {
            let path = (this.path_number(entry.path())).expect("every path is listed");
            hashes.push((this.hash(&this.nodes[path as usize], input), index));
            this.calls.push(Call {
                input: input.clone(),
                group: index,
                visit: entry.visit.unwrap_or_default(),
                path,
                entry: at as u32,
            });
        }
        hashes.sort_unstable();
        for (hash, index) in hashes {
            let call = &this.calls[index as usize];
            let mut alike = this.groups.iter().rev().take_while(|it| it.0 == hash);
            match alike.find(|it| this.is_call(it.1, &this.nodes[call.path as usize], &call.input))
            {
                Some(&(_, group)) => this.calls[index as usize].group = group,
                None => this.groups.push((hash, index)),
            }
        }
        let numbered = || this.calls.iter().zip(0..);
        this.by_place =
            (numbered().map(|(it, index)| [it.group, it.visit, it.path, index])).collect();
        this.by_age = numbered().map(|(it, index)| [it.group, index]).collect();
        this
    }

    /// Uses up a call for this `visit` of the node at `path`, and gives its place among the entries.
    /// Unless it `is_strict`, a call of another visit will do.
    pub(crate) fn take(
        &mut self,
        path: &str,
        visit: u32,
        input: &Json,
        is_strict: bool,
    ) -> Option<usize> {
        let group = self.group_of(&node_at(path), input)?;
        let index = self.find(group, visit, path).or_else(|| {
            let mut unused = self.by_age.range([group, 0]..=[group, u32::MAX]);
            let [_, oldest] = *unused.next().filter(|_| !is_strict)?;
            self.find(group, self.calls[oldest as usize].visit, path)
        })?;
        let call = &self.calls[index as usize];
        self.expected = index as usize + 1;
        self.by_place.remove(&[group, call.visit, call.path, index]);
        self.by_age.remove(&[group, index]);
        let twins = items_around(path).zip(items_around(&self.paths[call.path as usize]));
        (self.twins).extend(twins.map(|(item, twin)| (item.to_owned(), twin.to_owned())));
        Some(call.entry as usize)
    }

    fn group_of(&self, node: &NodePath, input: &Json) -> Option<u32> {
        let is_it = |group: &u32| self.is_call(*group, node, input);
        let expected = self.calls.get(self.expected).map(|call| call.group);
        expected.filter(is_it).or_else(|| {
            let hash = self.hash(node, input);
            let from = self.groups.partition_point(|it| it.0 < hash);
            let alike = self.groups[from..].iter().take_while(|it| it.0 == hash);
            alike.map(|it| it.1).find(is_it)
        })
    }

    fn hash(&self, node: &NodePath, input: &Json) -> u64 {
        self.hasher.hash_one((node, input))
    }

    fn is_call(&self, index: u32, node: &NodePath, input: &Json) -> bool {
        let call = &self.calls[index as usize];
        call.input == *input && self.nodes[call.path as usize] == *node
    }

    /// An unused call of this visit. It prefers that of the item's twin, or else of the same index.
    fn find(&self, group: u32, visit: u32, path: &str) -> Option<u32> {
        let in_twin =
            |item: &str| Some(format!("{}{}", self.twins.get(item)?, &path[item.len()..]));
        let in_twin = items_around(path).find_map(in_twin);
        let first_among = |first, last| {
            let mut unused = self
                .by_place
                .range([group, visit, first, 0]..=[group, visit, last, u32::MAX]);
            unused.next().map(|[.., index]| *index)
        };
        let preferred = self.path_number(in_twin.as_deref().unwrap_or(path));
        (preferred.and_then(|path| first_among(path, path))).or_else(|| first_among(0, u32::MAX))
    }

    fn path_number(&self, path: &str) -> Option<u32> {
        let found = self
            .paths
            .binary_search_by(|listed| listed.as_str().cmp(path));
        found.ok().map(|number| number as u32)
    }
}

/// The paths of the items that `path` is inside, innermost first.
fn items_around(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices("]/").map(|(at, _)| &path[..=at])
}
