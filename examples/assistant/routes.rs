//! The HTTP routes. Each only reads or writes the store, and a worker does the rest.

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use pocketflow::{Durable, Error, ErrorKind, RunInfo};
use pocketflow_examples::guard;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::state::Chat;

const LISTED_CHATS: usize = 50;
const TITLE_CHARACTERS: usize = 80;
const MAX_BODY_BYTES: usize = 64 * 1024;

type Chats = State<Durable<Chat>>;

pub fn router(chats: Durable<Chat>) -> Router {
    Router::new()
        .route("/", file("html", include_str!("page/index.html")))
        .route("/app.js", file("javascript", include_str!("page/app.js")))
        .route("/style.css", file("css", include_str!("page/style.css")))
        .route("/chats", get(list))
        .route("/chats/{id}/events", get(events))
        .route("/chats/{id}/message", post(message))
        .route("/chats/{id}/stop", post(stop))
        .route("/chats/{id}/answer", post(answer))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn(guard::own_site_only))
        .with_state(chats)
}

fn file(kind: &str, text: &'static str) -> MethodRouter<Durable<Chat>> {
    get((
        [(header::CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))],
        text,
    ))
}

/// A status, and its reason as plain text.
struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::NotAsked => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

#[derive(Deserialize)]
struct After {
    #[serde(default)]
    after: String,
}

/// Newest first, a page at a time.
async fn list(chats: Chats, Query(page): Query<After>) -> Result<Json<Value>, Refusal> {
    let mut find = chats.find().newest_first().limit(LISTED_CHATS);
    if !page.after.is_empty() {
        find = find.after(page.after);
    }
    let runs = find.await?;
    let next = runs.get(LISTED_CHATS - 1).map(|last| last.cursor.clone());
    let row = async |run: RunInfo| {
        let title = chats.state(&run.id).await?.title;
        Ok::<_, Error>(json!({ "id": run.id, "title": title }))
    };
    let rows = try_join_all(runs.into_iter().map(row)).await?;
    Ok(Json(json!({ "chats": rows, "next": next })))
}

async fn events(
    chats: Chats,
    Path(id): Path<String>,
    Query(from): Query<After>,
) -> impl IntoResponse {
    let events = chats.follow(id).after(from.after).map(|event| match event {
        Ok(event) => sse::Event::default().json_data(&event),
        // The chat has not begun, or the cursor is not its own.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotAsked) => {
            sse::Event::default().json_data(json!({ "kind": "reset" }))
        }
        Err(error) => Err(axum::Error::new(error)),
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

/// The `key` makes each of these safe to send again.
#[derive(Deserialize)]
struct Sent {
    key: String,
    #[serde(default)]
    text: String,
}

async fn message(
    chats: Chats,
    Path(id): Path<String>,
    Json(sent): Json<Sent>,
) -> Result<(), Refusal> {
    let text = sent.text.trim();
    if text.is_empty() {
        return Err(Refusal(
            StatusCode::UNPROCESSABLE_ENTITY,
            "the message is empty".into(),
        ));
    }
    let chat = Chat {
        title: text.chars().take(TITLE_CHARACTERS).collect(),
        ..Chat::default()
    };
    Ok(chats
        .send(id, "message", text)
        .once(sent.key)
        .or_start(chat)
        .await?)
}

async fn stop(chats: Chats, Path(id): Path<String>, Json(sent): Json<Sent>) -> Result<(), Refusal> {
    Ok(chats.send(id, "stop", ()).once(sent.key).await?)
}

#[derive(Deserialize)]
struct Answer {
    question_id: String,
    is_approved: bool,
}

async fn answer(
    chats: Chats,
    Path(id): Path<String>,
    Json(answer): Json<Answer>,
) -> Result<(), Refusal> {
    Ok(chats
        .answer(id, &answer.question_id, answer.is_approved)
        .enqueue()
        .await?)
}
