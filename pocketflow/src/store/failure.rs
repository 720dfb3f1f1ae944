//! A failure as stores keep it: its message, and the rest as JSON text.

use serde_json::json;

use crate::base::{kind_name, named_kind};
use crate::record::Failure;

pub(super) fn failure_details(failure: &Failure) -> String {
    json!([kind_name(failure.kind), failure.path, failure.attempts]).to_string()
}

/// Format 1 kept only the message, which then stands for an error of the kind `Failed`.
pub(super) fn failure_from(message: String, details: Option<&str>) -> Failure {
    let details = details.and_then(|text| serde_json::from_str(text).ok());
    let (name, path, attempts): (String, _, _) = details.unwrap_or_default();
    Failure {
        kind: named_kind(&name),
        path,
        message,
        attempts,
    }
}
