//! An entry of a recording, as users see it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use pocketflow_core::base::Json;
use serde_json::Value;

use crate::draft::{Draft, Status};

/// One try, item or wait in a [`Recording`](crate::Recording). A step that has none of those, such
/// as a plain function, is an entry too, and so is a batch or a sub-flow as a whole.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// Where it happened, such as `Review[2]/Check`.
    pub path: String,
    /// Which try it is, from 1.
    pub attempt: u32,
    /// When it began, after any wait for a `permit`.
    pub began: SystemTime,
    /// How long it took. It is zero while the work is under way.
    pub took: Duration,
    /// The label that its step picked, on the step's last entry.
    pub action: Option<String>,
    /// Why it failed, or that it was cut short.
    pub error: Option<String>,
    /// What it gave to [`spend`](pocketflow_core::NodeContext::spend).
    pub spent: BTreeMap<String, u64>,
    /// The input of a `record` node, a gate's question, or a signal's name.
    pub input: Option<Value>,
    /// What a `record` node's `exec` gave, or after an `error` its `fallback`; or an answer or a signal.
    pub output: Option<Value>,
}

impl Entry {
    pub(crate) fn of(draft: Draft) -> Self {
        let value = |json: Option<Json>| serde_json::from_str(&json?).ok();
        let is_cut_short = draft.status == Some(Status::CutShort);
        Self {
            path: draft.path.unwrap_or_default(),
            attempt: draft.attempt.unwrap_or(1),
            began: SystemTime::UNIX_EPOCH + draft.began.unwrap_or_default(),
            took: draft.took.unwrap_or_default(),
            action: draft.action,
            error: (draft.error).or_else(|| is_cut_short.then(|| "it was cut short".to_owned())),
            spent: draft.spent.unwrap_or_default(),
            input: value(draft.input),
            output: value(draft.output),
        }
    }
}
