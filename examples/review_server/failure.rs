//! Why a request is refused. Each reason becomes a status, and JSON with an `error`.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pocketflow::ErrorKind;
use pocketflow_examples::terminal;
use serde_json::json;

pub const MAX_BODY_BYTES: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("there is no such route")]
    NoRoute,
    #[error("there is no such task")]
    NoTask,
    #[error("this route does not take that method")]
    WrongMethod,
    #[error("the task is not waiting for review")]
    NotWaiting,
    #[error("that draft has been answered already, and another is waiting")]
    StaleQuestion,
    #[error("the task has neither failed nor been cancelled")]
    NotStopped,
    #[error("the task has changed since you saw it")]
    StaleVersion,
    #[error("the task has been approved")]
    Approved,
    #[error("another text has that task_id")]
    IdTaken,
    #[error("the request is too large; the limit is {} KiB", MAX_BODY_BYTES / 1024)]
    TooLarge,
    #[error("the content type must be application/json")]
    NotJson,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Internal(String),
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match &self {
            Self::NoRoute | Self::NoTask => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::NotWaiting
            | Self::StaleQuestion
            | Self::StaleVersion
            | Self::NotStopped
            | Self::Approved
            | Self::IdTaken => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Internal(cause) => {
                terminal::note(&format!("a request failed: {cause}"));
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        (status, Json(json!({ "error": self.to_string() }))).into_response()
    }
}

impl From<pocketflow::Error> for Failure {
    fn from(error: pocketflow::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::NoTask,
            ErrorKind::NotAsked | ErrorKind::Busy => Self::NotWaiting,
            _ => Self::Internal(error.to_string()),
        }
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Self::TooLarge,
            StatusCode::UNSUPPORTED_MEDIA_TYPE => Self::NotJson,
            _ => Self::Invalid(rejection.body_text()),
        }
    }
}

impl From<PathRejection> for Failure {
    fn from(_: PathRejection) -> Self {
        Self::NoTask
    }
}
