//! The requests that change a run. A body is the JSON of an answer, a signal or a state.

use pocketflow::__private::inspect::{Act, Inspector};
use serde_json::Value;

use crate::graph::Graph;
use crate::http::Request;
use crate::json::misfit;
use crate::problem::Problem;
use crate::source::{RunName, Source};

/// Longer answers are cut where they are quoted.
const QUOTED_LETTERS: usize = 200;

pub(super) fn carry_out(
    store: &Inspector,
    act: &str,
    run: &RunName,
    request: &Request,
) -> Result<(), Problem> {
    let (text, value) = (|name| request.text(name), request.body.as_str());
    let graph = || Source::graph(store, &run.flow);
    let act = match act {
        "answer" => return answer(store, run, request, &graph()?),
        "send" => {
            let (signal, graph) = (text("signal")?, graph()?);
            let takers = graph.signals().filter(|(name, _)| *name == signal);
            check(value, takers.map(|(_, shape)| shape), "the signal's value")?;
            Act::Send { signal, value }
        }
        "wake" => Act::Wake,
        "cancel" => Act::Cancel,
        "try-again" => Act::TryAgain,
        "fork" if text("new_id")?.trim().is_empty() => {
            return Err(Problem::new(
                400,
                "the new id is blank",
                "Give the fork a name.",
            ));
        }
        "fork" => Act::Fork {
            step: request.required("step")?,
            new_id: text("new_id")?,
            state: Some(value).filter(|state| !state.is_empty()),
        },
        _ => return Err(Problem::malformed("there is no such act")),
    };
    Ok(store.act(&run.flow, &run.id, text("seen")?, act)?)
}

/// Refuses a value that has none of the `shapes`, if there are any.
fn check<'a>(
    value: &str,
    shapes: impl Iterator<Item = &'a Value>,
    place: &str,
) -> Result<(), Problem> {
    let misfits: Option<Vec<String>> = shapes.map(|shape| misfit(value, shape, place)).collect();
    match misfits.and_then(|mut misfits| misfits.pop()) {
        Some(message) => Err(Problem::new(400, message, "Nothing was saved.")),
        None => Ok(()),
    }
}

/// The request also has the `path` of the question, and the `step` that the run stood at.
fn answer(
    store: &Inspector,
    run: &RunName,
    request: &Request,
    graph: &Graph,
) -> Result<(), Problem> {
    let (path, value) = (request.text("path")?, request.body.as_str());
    let (question, step) = (request.text("question")?, request.required("step")?);
    check(value, [graph.answer_shape(path)].into_iter(), "the answer")?;
    match store.act(
        &run.flow,
        &run.id,
        request.text("seen")?,
        Act::Answer { question, value },
    ) {
        Err(error) if error.kind() == pocketflow::ErrorKind::NotAsked => {
            let message = match counted(store, run, path, step) {
                Ok(Some(ending)) => format!("the question is closed: {ending}"),
                _ => error.to_string(),
            };
            Err(Problem {
                message,
                ..error.into()
            })
        }
        answered => Ok(answered?),
    }
}

/// What became of the question at `path`, as far as the store still tells.
fn counted(
    store: &Inspector,
    run: &RunName,
    path: &str,
    step: u64,
) -> Result<Option<String>, Problem> {
    let quote = |answer: &str| {
        let shown = String::from_iter(answer.chars().take(QUOTED_LETTERS));
        let cut = if shown.len() < answer.len() {
            "…"
        } else {
            ""
        };
        format!("the answer that counted is {shown}{cut}")
    };
    let steps = Source::steps(store, run, step..step.saturating_add(1))?;
    let saved = steps.first().filter(|step| step.saved.is_some());
    let info = store.info(&run.flow, &run.id)?;
    let queued = info
        .inbox
        .iter()
        .rfind(|it| it.name == path && it.refusal.is_none());
    if let Some(queued) = queued.filter(|_| saved.is_none()) {
        return Ok(Some(quote(&queued.value.to_string())));
    }
    let mut entries = steps.iter().flat_map(|step| &step.entries);
    Ok(
        match entries.rfind(|entry| entry.path == path && entry.is_wait) {
            Some(entry) => Some(
                entry
                    .output
                    .as_deref()
                    .map_or("its deadline came first".into(), quote),
            ),
            None => saved.filter(|step| step.path == path).and_then(|step| {
                let action = step.action.as_ref()?;
                Some(format!(
                    "it ended in step {}, which picked `{action}`",
                    step.number
                ))
            }),
        },
    )
}
