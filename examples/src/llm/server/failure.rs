//! A server's failures as errors. They keep only quoted text, since a server may echo the key.

use std::error::Error as StdError;
use std::iter;
use std::time::{Duration, SystemTime};

use genai::webc::Error::ResponseFailedStatus;
use serde_json::Value;

use super::{Address, Error, Key};
use crate::llm::ToolCall;

pub(super) fn from_client(error: &genai::Error, address: &Address) -> Error {
    match error {
        genai::Error::WebStream { error, .. } => match error.downcast_ref() {
            Some(inner) => from_client(inner, address),
            None => from_connection(&**error, address),
        },
        genai::Error::HttpError {
            status,
            body,
            headers,
            ..
        }
        | genai::Error::WebModelCall {
            webc_error:
                ResponseFailedStatus {
                    status,
                    body,
                    headers,
                },
            ..
        } => {
            let header = headers.get("retry-after");
            let said = serde_json::from_str(body).map_or(body.clone(), |body| message(&body));
            Error::Status {
                status: status.as_u16(),
                message: match said.trim() {
                    "" => status.canonical_reason().unwrap_or_default().to_owned(),
                    said => address.key.quote(said),
                },
                retry_after: header.and_then(|value| pause(value.to_str().ok()?)),
            }
        }
        other => from_connection(other, address),
    }
}

fn from_connection(error: &dyn StdError, address: &Address) -> Error {
    // The outer errors say little, and hold the whole URL.
    let cause = iter::successors(Some(error), |&error| error.source()).last();
    let origin = address.url.origin().ascii_serialization();
    let cause = format!("{origin}: {}", cause.unwrap_or(error));
    Error::Broken(address.key.quote(&cause))
}

/// Parses a part of a reply. It may hold an error, though the stream began with status 200.
pub(super) fn check_part(event: &str, json: &str, key: &Key) -> Result<Value, Error> {
    let part: Value = serde_json::from_str(json).map_err(|error| {
        Error::Broken(match event {
            "error" => key.quote(json),
            _ => format!("a part of the reply is not JSON, or stopped before its end: {error}"),
        })
    })?;
    if let Some(reason) = part["promptFeedback"]["blockReason"].as_str() {
        return Err(Error::Refused(key.quote(reason)));
    }
    let error = match &part["error"] {
        Value::Null if event == "error" => &part,
        error => error,
    };
    match error["code"].as_u64() {
        _ if error.is_null() => Ok(part),
        Some(status @ 400..600) => Err(Error::Status {
            status: status as u16,
            message: key.quote(&message(error)),
            retry_after: None,
        }),
        _ => Err(Error::Broken(key.quote(&message(error)))),
    }
}

/// The error for tool calls in place of text, or for several in place of one answer.
pub(super) fn unwanted(calls: &[ToolCall], key: &Key) -> Error {
    let line = |call: &ToolCall| format!("{}({})", call.name, call.arguments);
    let reply = key.hide_in_json(&Vec::from_iter(calls.iter().map(line)).join("\n"));
    Error::invalid(reply, "it calls tools, where one answer was asked for")
}

/// The sentence in an error's body, wherever this server puts it.
fn message(body: &Value) -> String {
    let said = ["/error/message", "/error", "/message", "/detail", ""]
        .iter()
        .find_map(|place| body.pointer(place)?.as_str())
        .map_or_else(|| body.to_string(), str::to_owned);
    // OpenRouter only says that its provider failed, and passes on that one's body.
    let cause = match &body.get("error").unwrap_or(body)["metadata"]["raw"] {
        Value::Null => return said,
        Value::String(raw) => serde_json::from_str(raw).map_or(raw.clone(), |raw| message(&raw)),
        raw => message(raw),
    };
    format!("{said}: {cause}")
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
