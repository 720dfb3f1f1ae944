//! Lists of runs, their counts, and one run at a glance.

use pocketflow::__private::inspect::{Filter, Inspector, STATUSES};
use pocketflow::{ErrorKind, RunInfo};
use serde_json::{Value, json};

use crate::http::Request;
use crate::json::tree;
use crate::problem::Problem;
use crate::source::{RunName, Source};

const RUNS_PER_PAGE: u16 = 50;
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
    Ok(Filter {
        flow: request.required("flow")?,
        status,
        tags: request.all("tag").map(tag).collect::<Result<_, _>>()?,
        after: request.optional("after")?,
        limit,
    })
}

pub(super) fn page(store: &Inspector, request: &Request) -> Result<Value, Problem> {
    let size = usize::from(RUNS_PER_PAGE);
    let filter = filter(request, size + 1)?;
    let (runs, next) = match request.optional::<String>("search")? {
        Some(part) => (search(store, &filter, &part)?, None),
        None => {
            let mut runs = store.find(&filter)?;
            let has_more = runs.len() > size;
            runs.truncate(size);
            let next = runs
                .last()
                .filter(|_| has_more)
                .map(|run| run.cursor.clone());
            (runs, next)
        }
    };
    Ok(json!({ "runs": Value::from_iter(runs.iter().map(row)), "next": next }))
}

/// The run with exactly this id, however old it is, and then new ones whose id contains it.
fn search(store: &Inspector, filter: &Filter, part: &str) -> Result<Vec<RunInfo>, Problem> {
    let mut ids = store.search(&filter.flow, part, RUNS_PER_PAGE)?;
    ids.retain(|id| id != part);
    ids.insert(0, part.to_owned());
    let mut found = Vec::new();
    for id in ids {
        match store.info(&filter.flow, &id) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            run => found.push(run?),
        }
    }
    found.retain(|run| {
        let has_tag = |(key, value): &(String, String)| run.tags.get(key) == Some(value);
        let has_status = |status: &String| json!(run.status)["kind"] == *status;
        filter.tags.iter().all(has_tag) && filter.status.iter().all(has_status)
    });
    Ok(found)
}

fn row(info: &RunInfo) -> Value {
    let mut run = json!(info);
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
    let (flow, mut counts) = (request.required::<String>("flow")?, json!({}));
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
    let questions = take_questions(&mut run);
    let last_page = questions.len().saturating_sub(1) / QUESTIONS_PER_PAGE * QUESTIONS_PER_PAGE;
    let from = request.optional("questions")?.unwrap_or(0).min(last_page);
    let shown = questions
        .into_iter()
        .skip(from)
        .take(QUESTIONS_PER_PAGE)
        .map(|mut question| {
            question["value"] = tree(&question["value"].to_string(), 0);
            question
        });
    (run["questions"], run["first_question"]) = (shown.collect(), from.into());
    Ok(run)
}
