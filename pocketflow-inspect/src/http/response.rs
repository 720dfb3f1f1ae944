//! The replies, and the headers that all of them carry.

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
pub use axum::response::Response;
use serde_json::json;

use crate::problem::Problem;

/// The page loads only its own files, cannot be framed, and cannot turn text into markup.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
    // `axum` would keep an idle connection open for ever.
    ("connection", "close"),
];

pub fn reply(media_type: &str, body: impl Into<Body>) -> Response {
    let content_type = [(CONTENT_TYPE, format!("{media_type}; charset=utf-8"))];
    (HEADERS, content_type, body.into()).into_response()
}

/// As JSON, for the page to show.
pub(super) fn problem(problem: Problem) -> Response {
    let body = json!({ "message": problem.message, "advice": problem.advice });
    let status = StatusCode::from_u16(problem.status).expect("a problem has a valid status");
    (status, reply("application/json", body.to_string())).into_response()
}

/// As text, for someone whom the guard has kept from the page.
pub(super) fn refusal(why: &str) -> Response {
    let text = format!(
        "Refused: {why}.\n\
         Open the whole address that pocketflow-inspect printed. It is new at each start.\n"
    );
    (StatusCode::FORBIDDEN, reply("text/plain", text)).into_response()
}
