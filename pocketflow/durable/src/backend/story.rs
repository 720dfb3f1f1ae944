//! What a follower reads of a run.

use std::time::{Duration, SystemTime};

use pocketflow_core::base::Key;

use crate::rules::Standing;
use crate::saved::EventRow;

/// A part of a run's history and of its events, read at one moment.
pub(crate) struct StoryPage {
    pub(crate) key: Key,
    pub(crate) standing: Standing,
    pub(crate) updated: SystemTime,
    /// The one under which events can still be written, if any.
    pub(crate) lease: Option<i64>,
    pub(crate) is_driven: bool,
    pub(crate) last_step: i64,
    /// The oldest steps after the one that was asked for, in order.
    pub(crate) steps: Vec<StoryStep>,
    /// The oldest rows of those steps and of later ones, from the number that was asked for on.
    pub(crate) rows: Vec<StoryRow>,
    /// It differs once any of the above may.
    pub(crate) revision: i64,
}

impl StoryPage {
    pub(crate) const STEPS: usize = 1024;
    pub(crate) const ROWS: usize = 32;
}

pub(crate) struct StoryStep {
    pub(crate) number: i64,
    pub(crate) path: String,
    pub(crate) action: String,
    pub(crate) time: SystemTime,
    pub(crate) took: Option<Duration>,
}

pub(crate) struct StoryRow {
    pub(crate) number: i64,
    /// The step that was in flight.
    pub(crate) step: i64,
    pub(crate) row: EventRow,
}
