//! A stage as the JSON text that stores keep.

use serde_json::{Value, json};

use super::fault::Fault;
use crate::base::ErrorKind;
use crate::record::Stage;

pub(super) fn stage_to_text(stage: &Stage) -> String {
    match stage {
        Stage::Before(position) => json!(["before", position]),
        Stage::Items => json!(["items", null]),
        Stage::Done(label) => json!(["done", label]),
        Stage::Failed {
            kind,
            path,
            message,
            attempts,
        } => {
            let name = if *kind == ErrorKind::TimedOut {
                "timed_out"
            } else {
                "failed"
            };
            json!([name, [path, message, attempts]])
        }
    }
    .to_string()
}

pub(super) fn stage_from_text(text: &str) -> Result<Stage, Fault> {
    let parse = || {
        let (name, details): (String, Value) = serde_json::from_str(text).ok()?;
        let kind = match name.as_str() {
            "before" => return serde_json::from_value(details).ok().map(Stage::Before),
            "done" => return serde_json::from_value(details).ok().map(Stage::Done),
            "items" => return Some(Stage::Items),
            "failed" => ErrorKind::Failed,
            "timed_out" => ErrorKind::TimedOut,
            _ => return None,
        };
        let (path, message, attempts) = serde_json::from_value(details).ok()?;
        Some(Stage::Failed {
            kind,
            path,
            message,
            attempts,
        })
    };
    parse().ok_or_else(|| Fault::damaged("a saved position cannot be read"))
}
