//! A step's entries, by node or item. The timeline and the step count and rank by these alike.

use std::collections::HashMap;

use pocketflow::__private::inspect::Entry;

use super::summary::has_failed;
use crate::source::{Step, end};

/// The tries of one node or item, each with its place among the step's entries.
pub(super) struct Lane<'a> {
    pub(super) path: &'a str,
    pub(super) tries: Vec<(usize, &'a Entry)>,
}

impl Lane<'_> {
    /// From the beginning of its first try to the end of its last.
    pub(super) fn span(&self) -> f64 {
        end(self.tries[self.tries.len() - 1].1) - self.tries[0].1.began
    }

    pub(super) fn failures(&self) -> usize {
        self.tries
            .iter()
            .filter(|(_, entry)| has_failed(entry))
            .count()
    }
}

/// The lane of the step as a whole, if it has one, and those inside it in order of beginning.
pub(super) fn of(step: &Step) -> (Option<Lane<'_>>, Vec<Lane<'_>>) {
    let (mut lanes, mut places) = (Vec::<Lane<'_>>::new(), HashMap::new());
    for (index, entry) in step.entries.iter().enumerate() {
        let at = *places.entry(&entry.path).or_insert_with(|| {
            lanes.push(Lane {
                path: &entry.path,
                tries: Vec::new(),
            });
            lanes.len() - 1
        });
        lanes[at].tries.push((index, entry));
    }
    (places.get(&step.path).map(|at| lanes.remove(*at)), lanes)
}
