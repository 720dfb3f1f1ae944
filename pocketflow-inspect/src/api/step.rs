//! One step, with a page of its tries and items and their values.

use pocketflow::__private::inspect::{Entry, Inspector};
use pocketflow::EventKind;
use serde_json::{Value, json};

use super::lanes;
use super::summary::{self, has_failed};
use crate::http::Request;
use crate::json::tree;
use crate::problem::{Problem, shortened};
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
    let (own, mut lanes) = lanes::of(&step);
    let item_count = lanes.len();
    let order = request.all("order").next();
    if order == Some("slowest") {
        lanes.sort_by(|a, b| b.span().total_cmp(&a.span()));
    }
    // The entry of a batch or a sub-flow as a whole is listed only if it has something of its own.
    let has_own = |(_, entry): &(usize, &Entry)| {
        item_count == 0 || entry.input.is_some() || has_failed(entry)
    };
    let own = own.into_iter().flat_map(|own| own.tries).filter(has_own);
    let mut entries = Vec::from_iter(lanes.into_iter().flat_map(|lane| lane.tries).chain(own));
    match order {
        Some("slowest") => {}
        Some("failed") => entries.retain(|(_, entry)| has_failed(entry)),
        _ => entries.sort_by_key(|(index, _)| *index),
    }
    let chosen = request.optional::<usize>("entry")?;
    let place = chosen.and_then(|chosen| entries.iter().position(|(index, _)| *index == chosen));
    let from = request
        .optional("from")?
        .or(place.map(|at| at - at % ENTRIES_PER_PAGE))
        .unwrap_or(0);
    let mut details = summary::of_step(&step);
    details["item_count"] = item_count.into();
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
    shown["action"] = json!(entry.action);
    shown["is_wait"] = json!(entry.is_wait);
    shown["is_fallback"] = json!(entry.is_fallback);
    shown["error"] = json!(entry.error.as_deref().map(shortened));
    shown["spent"] = json!(entry.spent);
    shown["input"] = json!(entry.input.as_deref().map(|json| tree(json, 0)));
    shown["output"] = json!(entry.output.as_deref().map(|json| tree(json, 0)));
    shown
}

/// What a step has emitted after a `cursor`, with the events that settle or discard it.
pub(super) fn output(
    store: &Inspector,
    run: &RunName,
    request: &Request,
) -> Result<Value, Problem> {
    let cursor = request.all("cursor").next().unwrap_or_default();
    let output = store.output(&run.flow, &run.id, request.required("step")?, cursor)?;
    let cursor = output
        .events
        .back()
        .and_then(|event| event.cursor())
        .unwrap_or(cursor);
    let events = output.events.iter().filter_map(|event| {
        let (kind, text) = match event.kind() {
            EventKind::Output { value, .. } => (
                "output",
                value
                    .as_str()
                    .map_or_else(|| format!("{value}\n"), str::to_owned),
            ),
            EventKind::Finished { .. } => ("finished", String::new()),
            EventKind::Discarded => ("discarded", String::new()),
            _ => return None,
        };
        Some(json!({ "kind": kind, "path": event.path(), "text": text }))
    });
    Ok(json!({ "events": Value::from_iter(events), "cursor": cursor, "has_more": output.has_more }))
}
