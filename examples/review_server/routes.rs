//! The HTTP routes.

use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::response::sse::{KeepAlive, Sse};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use pocketflow_examples::guard;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::desk::Desk;
use crate::failure::{Failure, MAX_BODY_BYTES};
use crate::flow::Verdict;
use crate::stream;
use crate::task::Version;

pub fn router(desk: Desk) -> Router {
    Router::new()
        .route("/", file("html", include_str!("page/index.html")))
        .route("/app.js", file("javascript", include_str!("page/app.js")))
        .route("/style.css", file("css", include_str!("page/style.css")))
        .route("/tasks", get(tasks))
        .route("/submit", post(submit))
        .route("/stream/{task_id}", get(events))
        .route("/feedback/{task_id}", post(feedback))
        .route("/retry/{task_id}", post(retry))
        .route("/cancel/{task_id}", post(cancel))
        .fallback(async || Failure::missing("route"))
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn(guard::own_site_only))
        .with_state(desk)
}

// Taken as results, so that axum's own refusals become JSON too.
type TaskId = Result<Path<String>, PathRejection>;
type Object = Result<Json<Map<String, Value>>, JsonRejection>;

type Reply = Result<Json<Value>, Failure>;

#[derive(Deserialize)]
struct Submission {
    data: String,
    /// With one, the request is safe to repeat.
    task_id: Option<String>,
}

/// A misspelt `question_id` must not approve a draft that nobody has read.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Feedback {
    feedback: Verdict,
    question_id: Option<String>,
}

/// The body of a retry or a cancel. A misspelt `version` must not turn its check off.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Act {
    version: Option<Version>,
}

fn file(kind: &str, text: &'static str) -> MethodRouter<Desk> {
    let content_type = format!("text/{kind}; charset=utf-8");
    get(([(header::CONTENT_TYPE, content_type)], text))
}

async fn wrong_method() -> Failure {
    let reason = "this route does not take that method";
    Failure(StatusCode::METHOD_NOT_ALLOWED, reason.into())
}

async fn tasks(State(desk): State<Desk>) -> Reply {
    Ok(Json(json!({ "tasks": desk.unfinished().await? })))
}

async fn submit(State(desk): State<Desk>, body: Object) -> Result<impl IntoResponse, Failure> {
    let Submission { data, task_id } = read(body)?;
    if data.trim().is_empty() {
        return Err(Failure::invalid("the text is empty"));
    }
    let is_id = |id: &String| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !task_id.as_ref().is_none_or(is_id) {
        return Err(Failure::invalid("a task_id must be 32 hexadecimal digits"));
    }
    let id = desk.submit(task_id, data).await?;
    let reply = json!({ "task_id": id, "message": "The task is saved." });
    Ok((StatusCode::ACCEPTED, Json(reply)))
}

async fn events(State(desk): State<Desk>, id: TaskId) -> Result<impl IntoResponse, Failure> {
    let events = stream::events(desk, id?.0).await?;
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

async fn feedback(State(desk): State<Desk>, id: TaskId, body: Object) -> Reply {
    let body: Feedback = read(body)?;
    desk.answer(&id?.0, body.question_id, body.feedback).await?;
    Ok(Json(json!({ "message": "The feedback is saved." })))
}

async fn retry(State(desk): State<Desk>, id: TaskId, body: Object) -> Reply {
    let Act { version } = read(body)?;
    desk.retry(&id?.0, version).await?;
    Ok(Json(json!({ "message": "The task goes on." })))
}

async fn cancel(State(desk): State<Desk>, id: TaskId, body: Object) -> Reply {
    let Act { version } = read(body)?;
    desk.cancel(&id?.0, version).await?;
    Ok(Json(json!({ "message": "The task is cancelled." })))
}

/// Goes through a map, since serde would also fill a struct from an array.
fn read<T: DeserializeOwned>(body: Object) -> Result<T, Failure> {
    serde_json::from_value(Value::Object(body?.0)).map_err(Failure::invalid)
}
