//! The entries of a recording, with their values left as text.

use std::collections::BTreeMap;
use std::sync::Arc;

use pocketflow_recording::{Draft, Ended, Recording, Status};

/// One try, item or wait. Times are in seconds, `began` since 1970.
#[derive(Clone)]
pub struct Entry {
    pub path: String,
    pub attempt: u32,
    pub began: f64,
    pub took: Option<f64>,
    pub action: Option<String>,
    pub error: Option<String>,
    pub spent: BTreeMap<String, u64>,
    /// As JSON.
    pub input: Option<Arc<str>>,
    pub output: Option<Arc<str>>,
    /// `paused`, `cut_short` or `superseded`.
    pub status: Option<&'static str>,
    pub is_wait: bool,
    pub is_fallback: bool,
    /// In a stored run, the step that was in flight as it began. Older formats did not keep that.
    pub step: Option<u64>,
    /// In a stored run, the key of the saved step or piece that it is part of.
    pub unit: Option<u128>,
}

impl Entry {
    pub(super) fn of(draft: Draft) -> Self {
        let ended = draft.call.map(|call| call.ended);
        Self {
            path: draft.path.unwrap_or_default(),
            attempt: draft.attempt.unwrap_or(1),
            began: draft.began.unwrap_or_default().as_secs_f64(),
            took: draft.took.map(|took| took.as_secs_f64()),
            action: draft.action,
            error: draft.error,
            spent: draft.spent.unwrap_or_default(),
            input: draft.input,
            output: draft.output,
            status: match draft.status {
                Some(Status::Paused) => Some("paused"),
                Some(Status::CutShort) => Some("cut_short"),
                Some(Status::Superseded) => Some("superseded"),
                Some(Status::Void) | None => None,
            },
            is_wait: matches!(ended, Some(Ended::Waited)),
            is_fallback: matches!(ended, Some(Ended::FellBack)),
            step: None,
            unit: draft.unit.map(|key| u128::from_be_bytes(key.to_bytes())),
        }
    }
}

/// A recording's graph as JSON, and its entries.
pub fn contents(recording: &Recording) -> (Option<String>, Vec<Entry>) {
    let entries = recording.drafts().into_iter().map(Entry::of);
    (
        recording.graph().map(ToString::to_string),
        entries.collect(),
    )
}
