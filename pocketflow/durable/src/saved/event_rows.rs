//! What a run has told, as its store keeps it for followers.
//!
//! A row is JSON Lines: a [`RowHead`], and then an event on each line. The end of a step that is in
//! the history has no line, since followers read the history too.

use std::sync::Arc;

use serde_json::{Value, json};

#[derive(Clone)]
pub(crate) struct EventRow(pub(crate) Arc<[u8]>);

/// What a follower needs in order to see that a driver has died with output unfinished.
pub(crate) struct RowHead {
    /// That of the driver which wrote the row.
    pub(crate) lease: i64,
    /// How many rows that driver had written before.
    pub(crate) count: u64,
    /// The paths whose output is to be discarded, unless that driver's next row comes next.
    pub(crate) open: Vec<String>,
}

impl EventRow {
    /// Each of the `lines` begins with a line feed.
    pub(crate) fn new(head: &RowHead, lines: &[u8]) -> Self {
        let head = json!({ "lease": head.lease, "count": head.count, "open": head.open });
        Self([head.to_string().as_bytes(), lines].concat().into())
    }

    /// The least number that a row of this step can have. Rows count up from there, so a number
    /// is never used again once older steps have been removed.
    pub(crate) fn first_number(step: i64) -> i64 {
        step.saturating_mul(1 << 24)
    }

    pub(crate) fn head(&self) -> Option<RowHead> {
        let head = self.0.split(|byte| *byte == b'\n').next()?;
        let mut head: Value = serde_json::from_slice(head).ok()?;
        Some(RowHead {
            lease: head["lease"].as_i64()?,
            count: head["count"].as_u64()?,
            open: serde_json::from_value(head["open"].take()).ok()?,
        })
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|byte| *byte == b'\n').skip(1)
    }
}
