//! A stage as the JSON text that stores keep.

use pocketflow_core::base::{kind_name, named_kind};
use serde_json::{Value, from_value, json};

use super::fault::Fault;
use crate::saved::Stage;

pub(super) fn stage_to_text(stage: &Stage) -> String {
    match stage {
        Stage::Before(position, None) => json!(["before", position]),
        Stage::Before(position, Some(data)) => json!(["before_with", [position, data]]),
        Stage::Items => json!(["items", null]),
        Stage::Done(label, None) => json!(["done", label]),
        Stage::Done(label, Some(data)) => json!(["done_with", [label, data]]),
        Stage::Failed {
            kind,
            path,
            message,
            attempts,
        } => json!([kind_name(*kind), [path, message, attempts]]),
    }
    .to_string()
}

pub(super) fn stage_from_text(text: &str) -> Result<Stage, Fault> {
    let parse = || {
        let (name, details): (String, Value) = serde_json::from_str(text).ok()?;
        match name.as_str() {
            "before" => from_value(details).map(|position| Stage::Before(position, None)),
            "before_with" => from_value(details).map(|(at, data)| Stage::Before(at, data)),
            "done" => from_value(details).map(|label| Stage::Done(label, None)),
            "done_with" => from_value(details).map(|(label, data)| Stage::Done(label, data)),
            "items" => Ok(Stage::Items),
            "failed" | "timed_out" => {
                from_value(details).map(|(path, message, attempts)| Stage::Failed {
                    kind: named_kind(&name),
                    path,
                    message,
                    attempts,
                })
            }
            _ => return None,
        }
        .ok()
    };
    parse().ok_or_else(|| Fault::damaged("a saved position cannot be read"))
}
