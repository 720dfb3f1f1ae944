//! One step, with a page of its tries and items and their values.

use pocketflow::__private::inspect::Entry;
use serde_json::{Value, json};

use super::summary::{self, has_failed};
use crate::http::Request;
use crate::json::tree;
use crate::problem::Problem;
use crate::source::{RunName, Source, Step};

const ENTRIES_PER_PAGE: usize = 20;

pub(super) fn find(source: &dyn Source, run: &RunName, request: &Request) -> Result<Step, Problem> {
    let number: u64 = request.required("step")?;
    let found = source.steps(run, number..number.saturating_add(1))?.pop();
    found.ok_or_else(|| {
        Problem::new(
            404,
            format!("this run has no step {number}"),
            "Pick one in the timeline.",
        )
    })
}

pub(super) fn details(
    source: &dyn Source,
    run: &RunName,
    request: &Request,
) -> Result<Value, Problem> {
    let step = find(source, run, request)?;
    let mut entries = Vec::from_iter(step.entries.iter().enumerate());
    match request.all("order").next() {
        Some("slowest") => {
            let took = |entry: &Entry| entry.took.unwrap_or_default();
            entries.sort_by(|a, b| took(b.1).total_cmp(&took(a.1)));
        }
        Some("failed") => entries.retain(|(_, entry)| has_failed(entry)),
        _ => {}
    }
    let chosen = request.optional::<usize>("entry")?;
    let place = chosen.and_then(|chosen| entries.iter().position(|(index, _)| *index == chosen));
    let from = request
        .optional("from")?
        .or(place.map(|at| at - at % ENTRIES_PER_PAGE))
        .unwrap_or(0);
    let mut details = summary::of_step(&step);
    (details["from"], details["listed"]) = (from.into(), entries.len().into());
    details["entries"] = entries
        .into_iter()
        .skip(from)
        .take(ENTRIES_PER_PAGE)
        .map(with_values)
        .collect();
    Ok(details)
}

fn with_values((index, entry): (usize, &Entry)) -> Value {
    let mut shown = summary::of_entry(index, entry);
    shown["path"] = json!(entry.path);
    shown["is_wait"] = json!(entry.is_wait);
    shown["error"] = json!(entry.error);
    shown["spent"] = json!(entry.spent);
    shown["input"] = json!(entry.input.as_deref().map(|json| tree(json, 0)));
    shown["output"] = json!(entry.output.as_deref().map(|json| tree(json, 0)));
    shown
}
