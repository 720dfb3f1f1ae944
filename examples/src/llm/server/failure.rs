//! A server's failures as errors. They keep only quoted text, since a server may echo the key.

use std::error::Error as StdError;
use std::iter;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::frames::Call;
use super::{Address, Error, Key};

pub(super) fn from_client(error: &genai::Error, address: &Address) -> Error {
    let key = &address.key;
    match error {
        genai::Error::WebStream { error, .. } => match error.downcast_ref() {
            Some(inner) => from_client(inner, address),
            None => {
                // The outer errors say little, and hold the whole URL.
                let error: &dyn StdError = error.as_ref();
                let cause = iter::successors(Some(error), |&error| error.source()).last();
                let origin = address.url.origin().ascii_serialization();
                Error::Broken(key.quote(&format!("{origin}: {}", cause.unwrap_or(error))))
            }
        },
        genai::Error::HttpError {
            status,
            canonical_reason,
            body,
            headers,
        } => {
            let said = serde_json::from_str(body).map_or(body.clone(), |body| message(&body));
            let said = if said.trim().is_empty() {
                canonical_reason
            } else {
                &said
            };
            Error::Status {
                status: status.as_u16(),
                message: key.quote(said),
                retry_after: headers
                    .get("retry-after")
                    .and_then(|value| pause(value.to_str().ok()?)),
            }
        }
        // An error within a stream that began with status 200.
        genai::Error::ChatResponse { body, .. } => match body["code"].as_u64() {
            Some(status @ 400..600) => Error::Status {
                status: status as u16,
                message: key.quote(&message(body)),
                retry_after: None,
            },
            _ => Error::Broken(key.quote(&message(body))),
        },
        genai::Error::StreamParse { serde_error, .. } => {
            Error::Broken(format!("a part of the reply is not JSON: {serde_error}"))
        }
        other => Error::Broken(key.quote(&other.to_string())),
    }
}

/// The error for tool calls in place of text, or for several in place of one answer.
pub(super) fn unwanted(calls: &[Call], key: &Key) -> Error {
    let lines: Vec<String> = calls
        .iter()
        .map(|call| format!("{}({})", call.name, call.arguments))
        .collect();
    Error::Invalid {
        reply: key.hide_in_json(&lines.join("\n")),
        reason: "it calls tools, where one answer was asked for".into(),
    }
}

/// The sentence in an error's body, wherever this server puts it.
fn message(body: &Value) -> String {
    ["/error/message", "/error", "/message", "/detail", ""]
        .iter()
        .find_map(|place| body.pointer(place)?.as_str())
        .map_or_else(|| body.to_string(), str::to_owned)
}

/// The pause that a `Retry-After` header asks for, in seconds or as a date.
fn pause(header: &str) -> Option<Duration> {
    if let Ok(seconds) = header.parse::<f64>() {
        return (seconds >= 0.0)
            .then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    let date = httpdate::parse_http_date(header).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
