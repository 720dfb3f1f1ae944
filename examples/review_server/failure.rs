//! Why a request is refused. Each reason becomes a status, and JSON with an `error`.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pocketflow::ErrorKind;
use pocketflow_examples::terminal;
use serde_json::json;

pub const MAX_BODY_BYTES: usize = 64 * 1024;
pub const NOT_WAITING: &str = "the task is not waiting for review";

pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn missing(what: &str) -> Self {
        Self(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub fn conflict(reason: &str) -> Self {
        Self(StatusCode::CONFLICT, reason.into())
    }

    pub fn invalid(reason: impl ToString) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, reason.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        if self.0.is_server_error() {
            terminal::note(&format!("a request failed: {}", self.1));
        }
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<pocketflow::Error> for Failure {
    fn from(error: pocketflow::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::missing("task"),
            ErrorKind::NotAsked | ErrorKind::Busy => Self::conflict(NOT_WAITING),
            _ => Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        }
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        let reason = match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => format!(
                "the request is too large; the limit is {} KiB",
                MAX_BODY_BYTES / 1024
            ),
            StatusCode::UNSUPPORTED_MEDIA_TYPE => {
                "the content type must be application/json".into()
            }
            _ => return Self::invalid(rejection.body_text()),
        };
        Self(rejection.status(), reason)
    }
}

impl From<PathRejection> for Failure {
    fn from(_: PathRejection) -> Self {
        Self::missing("task")
    }
}
