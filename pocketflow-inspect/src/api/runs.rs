//! Lists of runs, their counts, and one run at a glance.

use std::collections::BTreeMap;

use pocketflow::__private::inspect::{Details, Filter, Inspector, STATUSES};
use pocketflow::RunInfo;
use serde_json::{Value, json};

use crate::http::Request;
use crate::json::tree;
use crate::problem::{Problem, shortened};
use crate::source::{RunName, Source, describe};

const RUNS_PER_PAGE: usize = 50;
const QUESTIONS_PER_PAGE: usize = 5;
const MAX_SUMMARY_LETTERS: usize = 200;

/// Counting stops here, so that it costs the same in any large store.
const MAX_COUNT: usize = 1_000;

fn filter(request: &Request, limit: usize) -> Result<Filter, Problem> {
    let tag = |tag: &str| match tag.split_once('=') {
        Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
        None => Err(Problem::new(
            400,
            "a tag needs a key and a value",
            "Write it as tenant=acme.",
        )),
    };
    let status: Option<String> = request.optional("status")?;
    if status
        .as_deref()
        .is_some_and(|status| !STATUSES.contains(&status))
    {
        return Err(Problem::malformed("there is no such status"));
    }
    let search = request.all("search").next().map(str::trim);
    Ok(Filter {
        flow: request.optional("flow")?,
        status,
        tags: request.all("tag").map(tag).collect::<Result<_, _>>()?,
        group: request.optional("group")?,
        search: search.filter(|text| !text.is_empty()).map(str::to_owned),
        limit,
    })
}

/// The page asks for the `room` that it has left, since a search may give a page in parts.
pub(super) fn page(store: &Inspector, request: &Request) -> Result<Value, Problem> {
    let room = request
        .optional("room")?
        .unwrap_or(RUNS_PER_PAGE)
        .clamp(1, RUNS_PER_PAGE);
    let page = store.find(&filter(request, room)?, request.optional("after")?)?;
    let next = page.next.map(|cursor| cursor.to_string());
    Ok(json!({ "runs": Value::from_iter(page.runs.iter().map(row)), "next": next }))
}

fn row((info, details): &(RunInfo, Details)) -> Value {
    let mut run = describe(info, details);
    let question = take_questions(&mut run).first().map(|question| {
        let value = &question["value"];
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        text.chars().take(MAX_SUMMARY_LETTERS).collect::<String>()
    });
    run["question"] = question.into();
    // Its values may be large, and a list shows none.
    run["inbox"] = Value::Null;
    run
}

/// A batch may ask thousands of questions, so a run is sent with only their number.
fn take_questions(run: &mut Value) -> Vec<Value> {
    let questions = run["questions"]
        .as_array_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    run["status"]["questions"] = Value::Null;
    run["question_count"] = questions.len().into();
    questions
}

pub(super) fn counts(store: &Inspector, request: &Request) -> Result<Value, Problem> {
    let (flow, mut counts) = (request.optional::<String>("flow")?, json!({}));
    for status in STATUSES {
        let filter = Filter {
            flow: flow.clone(),
            status: Some(status.to_owned()),
            limit: MAX_COUNT,
            ..Filter::default()
        };
        counts[status] = store.count(&filter)?.into();
    }
    Ok(json!({ "counts": counts, "cap": MAX_COUNT }))
}

pub(super) fn one(
    source: &dyn Source,
    name: &RunName,
    request: &Request,
) -> Result<Value, Problem> {
    let mut run = source.run(name)?;
    let (questions, graph) = (take_questions(&mut run), source.graph(&name.flow)?);
    let last_page = questions.len().saturating_sub(1) / QUESTIONS_PER_PAGE * QUESTIONS_PER_PAGE;
    let from = request.optional("questions")?.unwrap_or(0).min(last_page);
    let shown = questions
        .into_iter()
        .skip(from)
        .take(QUESTIONS_PER_PAGE)
        .map(|mut question| {
            question["value"] = tree(&question["value"].to_string(), 0);
            question["takes"] = graph
                .answer_shape(question["path"].as_str().unwrap_or_default())
                .clone();
            question
        });
    (run["questions"], run["first_question"]) = (shown.collect(), from.into());
    for message in run["inbox"].as_array_mut().into_iter().flatten() {
        message["value"] = tree(&message["value"].to_string(), 0);
        message["refusal"] = json!(message["refusal"].as_str().map(shortened));
    }
    // A signal that is taken as several types has no one shape.
    let mut signals = BTreeMap::new();
    for (name, shape) in graph.signals() {
        let known = signals.entry(name).or_insert(shape);
        *known = if *known == shape { shape } else { &Value::Null };
    }
    run["signals"] = json!(signals);
    Ok(run)
}
