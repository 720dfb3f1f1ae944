//! A failure as stores keep it: its message, and the rest as JSON text.

use pocketflow_core::base::{SavedError, kind_name, named_kind};
use serde_json::json;

pub(super) fn failure_details(failure: &SavedError) -> String {
    json!([kind_name(failure.kind), failure.path, failure.attempts]).to_string()
}

/// The refusal of an answer or an edit, which a run that has not ended keeps in the columns of a failure.
pub(super) fn refusal_from(
    status: &str,
    message: Option<&str>,
    details: Option<&str>,
) -> Option<SavedError> {
    let message = message.filter(|_| matches!(status, "ready" | "paused"))?;
    Some(failure_from(message.to_owned(), details))
}

/// Format 1 kept only the message, which then stands for an error of the kind `Failed`.
pub(super) fn failure_from(message: String, details: Option<&str>) -> SavedError {
    let details = details.and_then(|text| serde_json::from_str(text).ok());
    let (name, path, attempts): (String, _, _) = details.unwrap_or_default();
    SavedError {
        kind: named_kind(&name),
        path,
        message,
        attempts,
    }
}
