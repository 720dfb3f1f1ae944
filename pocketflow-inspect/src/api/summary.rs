//! A step and an entry without their values.

use std::collections::BTreeMap;

use pocketflow::__private::inspect::Entry;
use serde_json::{Value, json};

use crate::source::{Step, end};

pub(super) fn of_step(step: &Step) -> Value {
    let mut spent = BTreeMap::<&str, u64>::new();
    for (name, amount) in step.entries.iter().flat_map(|entry| &entry.spent) {
        let total = spent.entry(name).or_default();
        *total = total.saturating_add(*amount);
    }
    json!({
        "number": step.number,
        "path": step.path,
        "action": step.action,
        "since": step.since,
        "saved": step.saved,
        "began": step.entries.iter().map(|entry| entry.began).reduce(f64::min),
        "ended": step.entries.iter().map(end).reduce(f64::max),
        "entry_count": step.entries.len(),
        "failures": step.entries.iter().filter(|entry| has_failed(entry)).count(),
        "spent": spent,
    })
}

/// `index` is its place among its step's entries.
pub(super) fn of_entry(index: usize, entry: &Entry) -> Value {
    let kind = match entry.status {
        _ if has_failed(entry) => "failed",
        Some(status) => status,
        None if entry.took.is_none() => "open",
        None if entry.is_wait => "wait",
        None => "work",
    };
    json!({ "index": index, "attempt": entry.attempt, "began": entry.began, "took": entry.took, "kind": kind })
}

pub(super) fn has_failed(entry: &Entry) -> bool {
    entry.error.is_some()
}
