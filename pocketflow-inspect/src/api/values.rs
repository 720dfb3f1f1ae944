//! What a step changed in the state, and any part of a large value.

use pocketflow::__private::inspect::Inspector;
use serde_json::Value;

use super::step;
use crate::http::Request;
use crate::json::{self, part_at, tree};
use crate::problem::Problem;
use crate::source::{RunName, Source};

pub(super) fn changes(
    store: &Inspector,
    RunName { flow, id }: &RunName,
    request: &Request,
) -> Result<Value, Problem> {
    let step: u64 = request.required("step")?;
    let after = store.state(flow, id, step)?;
    Ok(json::changes(
        &store.state(flow, id, step.saturating_sub(1))?,
        &after,
    ))
}

/// The part `at` some keys `of` a state, a question, a message, or an entry's input or output.
pub(super) fn part(
    source: &dyn Source,
    run: &RunName,
    request: &Request,
) -> Result<Value, Problem> {
    let whole = match (request.required::<String>("of")?.as_str(), source.store()) {
        ("state", Some(store)) => {
            Some(store.state(&run.flow, &run.id, request.required("step")?)?)
        }
        ("question", Some(store)) => {
            let (id, info) = (
                request.required::<String>("question")?,
                store.info(&run.flow, &run.id)?,
            );
            let question = info.questions.iter().find(|question| question.id == id);
            question.map(|question| question.value.to_string())
        }
        ("message", Some(store)) => {
            let (sent, inbox) = (
                request.required::<f64>("sent")?,
                store.info(&run.flow, &run.id)?.inbox,
            );
            let name = request.text("name")?;
            let message = inbox
                .iter()
                .find(|it| it.name == name && serde_json::json!(it)["sent"] == sent);
            message.map(|message| message.value.to_string())
        }
        (side @ ("input" | "output"), _) => {
            let (index, step) = (
                request.required("entry")?,
                step::find(source, run, request)?,
            );
            let entry = step.entries.into_iter().nth(index);
            let value = entry.and_then(|entry| {
                if side == "input" {
                    entry.input
                } else {
                    entry.output
                }
            });
            value.map(|value| value.to_string())
        }
        _ => None,
    };
    let keys: Vec<Value> = serde_json::from_str(request.all("at").next().unwrap_or("[]"))
        .map_err(|_| Problem::malformed("the address has no valid `at`"))?;
    let part = whole.as_deref().and_then(|whole| part_at(whole, &keys));
    let part = part.ok_or_else(|| Problem::missing("there is no such value"))?;
    Ok(tree(part, request.optional("from")?.unwrap_or(0)))
}
