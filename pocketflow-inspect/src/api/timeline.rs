//! A page of steps, each with a lane for its own tries and for its most telling items.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::lanes::{self, Lane};
use super::summary;
use crate::http::Request;
use crate::paths::without_indices;
use crate::problem::Problem;
use crate::source::{RunName, Source, Step};

const STEPS_PER_PAGE: u64 = 50;

/// A step with more lanes than this shows only its slowest, and those that failed most.
const MAX_LANES: usize = 12;
const TELLING_LANES: usize = 4;
const MAX_BARS: usize = 100;

fn bars(lane: &Lane<'_>) -> Value {
    let (stride, last) = (lane.tries.len().div_ceil(MAX_BARS), lane.tries.len() - 1);
    let shown = lane
        .tries
        .iter()
        .enumerate()
        .filter(|(at, _)| at % stride == 0 || *at == last);
    let bars = shown.map(|(_, (index, entry))| summary::of_entry(*index, entry));
    json!({ "path": lane.path, "bars": Value::from_iter(bars), "failures": lane.failures() })
}

/// The page that ends with the step `to`.
pub(super) fn page(
    source: &dyn Source,
    run: &RunName,
    request: &Request,
) -> Result<Value, Problem> {
    let end = request.required::<u64>("to")?.saturating_add(1);
    let steps = source.steps(run, end.saturating_sub(STEPS_PER_PAGE)..end)?;
    Ok(json!({ "steps": Value::from_iter(steps.iter().map(row)), "inner": inner_actions(&steps) }))
}

fn row(step: &Step) -> Value {
    let (own, inner) = lanes::of(step);
    let mut row = summary::of_step(step);
    row["own"] = json!(own.as_ref().map(bars));
    let mut shown = Vec::from_iter(0..inner.len());
    if inner.len() > MAX_LANES {
        let mut spans = Vec::from_iter(inner.iter().map(Lane::span));
        let median = *spans
            .select_nth_unstable_by(inner.len() / 2, f64::total_cmp)
            .1;
        shown = telling(&inner, median);
        row["rest"] = json!({ "count": inner.len() - shown.len(), "median": median });
    }
    row["lanes"] = shown.into_iter().map(|at| bars(&inner[at])).collect();
    row
}

/// The places of the lanes that failed most, of the slowest, and of others far beyond the `median`.
fn telling(lanes: &[Lane<'_>], median: f64) -> Vec<usize> {
    let mut failed = Vec::from_iter((0..lanes.len()).filter(|at| lanes[*at].failures() > 0));
    failed.sort_by_cached_key(|at| std::cmp::Reverse(lanes[*at].failures()));
    failed.truncate(TELLING_LANES);
    let mut others = Vec::from_iter((0..lanes.len()).filter(|at| !failed.contains(at)));
    others.sort_by(|a, b| lanes[*b].span().total_cmp(&lanes[*a].span()));
    let slow = others[1..TELLING_LANES]
        .iter()
        .filter(|at| lanes[**at].span() > 2.0 * median);
    let mut shown = Vec::from_iter(failed.iter().chain(&others[..1]).chain(slow).copied());
    shown.sort_unstable();
    shown
}

/// How often the nodes inside these steps picked each action. No history has them.
fn inner_actions(steps: &[Step]) -> BTreeMap<String, BTreeMap<&str, u64>> {
    let mut counts = BTreeMap::<_, BTreeMap<_, _>>::new();
    for step in steps {
        for entry in step.entries.iter().filter(|entry| entry.path != step.path) {
            if let Some(action) = entry.action.as_deref() {
                *counts
                    .entry(without_indices(&entry.path))
                    .or_default()
                    .entry(action)
                    .or_default() += 1;
            }
        }
    }
    counts
}
