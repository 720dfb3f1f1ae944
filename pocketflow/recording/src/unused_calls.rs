//! The calls of a recording that a playback has yet to use.
//!
//! A call is found by its node and its input. Of equal ones, the run gets the one that it most
//! likely stands for: that of the same visit, and within that visit, of the same item.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pocketflow_core::base::{Json, NodePath};

use crate::draft::{Draft, node_at};

/// A long recording has many calls, so each is kept in a few numbers.
#[derive(Default)]
pub(crate) struct UnusedCalls {
    /// For each node and input, the number of that group of calls.
    groups: HashMap<NodePath, HashMap<Json, u32>>,
    /// The paths of the calls, sorted and each once.
    paths: Vec<String>,
    calls: Vec<Call>,
    /// Each unused call's group, visit, path and index.
    by_place: BTreeSet<[u32; 4]>,
    /// Its group and index.
    by_age: BTreeSet<[u32; 2]>,
    /// For each item that has a sub-flow, the recorded item that its last call was found in.
    twins: HashMap<String, String>,
}

#[derive(Clone, Copy)]
struct Call {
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
        let mut counts = BTreeMap::<&str, usize>::new();
        (calls.clone()).for_each(|(_, entry, _)| *counts.entry(entry.path()).or_default() += 1);
        this.paths.extend(counts.keys().map(ToString::to_string));
        this.calls.reserve(counts.values().sum());
        let nodes = Vec::from_iter(this.paths.iter().map(|path| node_at(path)));
        // A table that grows hashes every input again.
        let mut of_nodes = HashMap::<&NodePath, usize>::new();
        for (node, count) in nodes.iter().zip(counts.values()) {
            *of_nodes.entry(node).or_default() += count;
        }
        let table = |(node, count): (&NodePath, _)| (node.clone(), HashMap::with_capacity(count));
        this.groups.extend(of_nodes.into_iter().map(table));
        for (at, entry, input) in calls {
            let (path, new_group) = (this.path_number(entry.path()), this.calls.len() as u32);
            let path = path.expect("every path is listed");
            let of_node = this.groups.get_mut(&nodes[path as usize]);
            let of_node = of_node.expect("every node is listed");
            this.calls.push(Call {
                group: *of_node.entry(input.clone()).or_insert(new_group),
                visit: entry.visit.unwrap_or_default(),
                path,
                entry: at as u32,
            });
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
        let group = *self.groups.get(&node_at(path))?.get(input)?;
        let index = self.find(group, visit, path).or_else(|| {
            let mut unused = self.by_age.range([group, 0]..=[group, u32::MAX]);
            let [_, oldest] = *unused.next().filter(|_| !is_strict)?;
            self.find(group, self.calls[oldest as usize].visit, path)
        })?;
        let call = self.calls[index as usize];
        self.by_place.remove(&[group, call.visit, call.path, index]);
        self.by_age.remove(&[group, index]);
        let twins = items_around(path).zip(items_around(&self.paths[call.path as usize]));
        (self.twins).extend(twins.map(|(item, twin)| (item.to_owned(), twin.to_owned())));
        Some(call.entry as usize)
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
