//! Finding the saved step that each entry of a recording is part of.
//!
//! An entry has the key of its step, and the number of the step in which it began. Only the rows of
//! older formats lack that number, and go by the worker's time, which may differ from the store's.

use std::collections::{HashMap, HashSet};

use pocketflow::__private::inspect::Entry;

use super::interface::Step;
use crate::paths::{EDIT, outer_paths};

/// Gives each step its entries, and drops those of other steps. `units` has each step's keys.
pub(super) fn share_out(entries: Vec<Entry>, steps: &mut [Step], units: &[Vec<u128>]) {
    // After an edit of the state, the same keys come again. They belong to the later step.
    let keyed = units.iter().enumerate();
    let by_unit: HashMap<u128, usize> = keyed
        .flat_map(|(at, units)| units.iter().map(move |unit| (*unit, at)))
        .collect();
    let by_key = |entry: &Entry| by_unit.get(&entry.unit?).copied();
    let is_known: HashSet<usize> = entries.iter().filter_map(by_key).collect();

    // An item that is saved on its own has another key, and follows the entry of its step.
    let mut outermost = HashMap::<String, Option<usize>>::new();
    for entry in entries {
        let around = outer_paths(&entry.path).find_map(|outer| outermost.get(outer).copied());
        let at = by_key(&entry).or_else(|| {
            // A renamed node has the keys of its first name, so only its beginning is left.
            around
                .unwrap_or_else(|| by_beginning(&entry, steps).filter(|at| !is_known.contains(at)))
        });
        if around.is_none() {
            outermost.insert(entry.path.clone(), at);
        }
        if let Some(at) = at {
            steps[at].entries.push(entry);
        }
    }
}

fn by_beginning(entry: &Entry, steps: &[Step]) -> Option<usize> {
    let is_in_time = |step: &Step| {
        // The first step that a trimmed run has kept has no step before it.
        (step.since).map_or(step.number > 0, |since| since < entry.began)
            && step.saved.is_none_or(|saved| entry.began <= saved)
    };
    let began_in = |step: &Step| {
        entry
            .step
            .map_or_else(|| is_in_time(step), |number| number == step.number)
    };
    // A wait that an edit of the state has interrupted belongs to the step after the edit.
    let at = steps.iter().position(began_in)?;
    (at..steps.len()).find(|at| steps[*at].path != EDIT)
}
