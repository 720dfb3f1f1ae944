//! A failure as stores keep it: its message, and the rest as JSON text.

use serde_json::json;

use crate::base::ErrorKind;
use crate::record::Failure;

/// The kinds that leave a run `Failed`.
const KINDS: [(&str, ErrorKind); 7] = [
    ("failed", ErrorKind::Failed),
    ("timed_out", ErrorKind::TimedOut),
    ("out_of_time", ErrorKind::OutOfTime),
    ("out_of_steps", ErrorKind::OutOfSteps),
    ("unanswered", ErrorKind::Unanswered),
    ("bad_answer", ErrorKind::BadAnswer),
    ("store", ErrorKind::Store),
];

pub(super) fn failure_details(failure: &Failure) -> String {
    let named = KINDS.iter().find(|(_, kind)| *kind == failure.kind);
    let (name, _) = named.unwrap_or(&KINDS[0]);
    json!([name, failure.path, failure.attempts]).to_string()
}

/// Format 1 kept only the message, which then stands for an error of the kind `Failed`.
pub(super) fn failure_from(message: String, details: Option<&str>) -> Failure {
    let details = details.and_then(|text| serde_json::from_str(text).ok());
    let (name, path, attempts): (String, _, _) = details.unwrap_or_default();
    let named = KINDS.iter().find(|(known, _)| *known == name);
    Failure {
        kind: named.map_or(ErrorKind::Failed, |(_, kind)| *kind),
        path,
        message,
        attempts,
    }
}
