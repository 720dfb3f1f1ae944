//! What the inspector needs of a store. Only `with_backend` can change one.

use std::ops::Range;
use std::sync::Arc;

use pocketflow_core::base::{Amounts, Error, Key, SavedError};

use super::query::Query;
use super::run::Versioned;
use super::traits::{Backend, Reply};
use crate::rules::RunName;
use crate::saved::{RecordingRow, RunInfo, SavedStep, Stage};

/// No index finds a part of an id, so a search reads only this many of the store's newest runs.
pub(crate) const SEARCHED_RUNS: i64 = 10_000;

/// What `RunInfo` leaves out, read without the run's state.
pub(crate) struct Details {
    pub(crate) key: Key,
    /// Why it has failed, or why its last answer or edit was refused.
    pub(crate) trouble: Option<SavedError>,
    pub(crate) budget: Amounts,
    /// The number of the next row of its recording.
    pub(crate) recording_end: i64,
}

pub(crate) type Act<'a> = &'a mut dyn FnMut(&dyn Backend) -> Result<(), Error>;

/// Its methods may block, since the inspector has a thread for each request.
pub(crate) trait Viewer: Send + Sync {
    /// Its path, or its address without any password.
    fn name(&self) -> String;

    /// Why it cannot be changed, if it cannot.
    fn frozen(&self) -> Option<&'static str>;

    fn flows(&self) -> Reply<Vec<String>>;

    fn graph(&self, flow: Arc<str>) -> Reply<Option<String>>;

    fn find(&self, query: Query) -> Reply<Vec<RunInfo>>;

    /// It stops at the query's limit.
    fn count(&self, query: Query) -> Reply<usize>;

    /// Up to `limit` ids that contain `part`, newest first, among the `SEARCHED_RUNS`.
    fn search(&self, flow: Arc<str>, part: String, limit: i64) -> Reply<Vec<String>>;

    fn info(&self, run: RunName) -> Reply<RunInfo>;

    fn details(&self, run: RunName) -> Reply<Details>;

    /// The saved steps with these numbers, oldest first, each with what comes after it.
    fn steps(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<(SavedStep, Stage)>>;

    fn state(&self, run: RunName, step: u64) -> Reply<Versioned>;

    /// The rows of a recording with these numbers. To be `readable` they go back to one that restarts.
    fn recording_rows(
        &self,
        run: RunName,
        numbers: Range<i64>,
        readable: bool,
    ) -> Reply<Vec<RecordingRow>>;

    fn with_backend(&self, act: Act<'_>) -> Result<(), Error>;
}
