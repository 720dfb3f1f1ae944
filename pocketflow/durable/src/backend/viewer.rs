//! What the inspector needs of a store. Only `with_backend` can change one.

use std::ops::Range;
use std::sync::Arc;

use pocketflow_core::base::{Amounts, Error, Key, SavedError};

use super::query::Query;
use super::run::Versioned;
use super::story::StoryRow;
use super::traits::{Backend, Reply};
use crate::rules::RunName;
use crate::saved::{RecordingRow, RunInfo, SavedStep, Stage};

/// What `RunInfo` leaves out, read without the run's state.
#[derive(Default)]
pub(crate) struct Details {
    pub(crate) flow: String,
    /// It is `None` only for a damaged run in a list.
    pub(crate) key: Option<Key>,
    /// Why it has failed, why its last answer was refused, or why it does not fit a worker.
    pub(crate) trouble: Option<SavedError>,
    /// That of the driver which it names, whether or not that is alive.
    pub(crate) lease: Option<i64>,
    pub(crate) budget: Amounts,
    /// The steps before this one have been trimmed.
    pub(crate) first_step: u64,
    pub(crate) forked_from: Option<String>,
}

/// An order of all the runs in a store, and the place in it after which to read.
pub(crate) enum IdOrder {
    /// By the first 100 letters of their ids or more, and then by their numbers.
    ById(String, i64),
    NewestFirst(i64),
}

/// The ready runs of one group of a flow.
pub(crate) struct GroupQueue {
    pub(crate) flow: String,
    pub(crate) group: String,
    pub(crate) runs: i64,
    /// Those that a worker has found not to fit its build.
    pub(crate) misfits: i64,
    /// Since when the first has been ready.
    pub(crate) since: i64,
}

/// A row of a recording, and the step that was in flight. Older formats did not keep that.
pub(crate) type RowOfStep = (RecordingRow, Option<i64>);

pub(crate) type Act<'a> = &'a mut dyn FnMut(&dyn Backend) -> Result<(), Error>;

/// Its methods may block, since the inspector has a thread for each request.
pub(crate) trait Viewer: Send + Sync {
    /// Its path, or its address without any password.
    fn name(&self) -> String;

    /// Why it cannot be changed, if it cannot.
    fn frozen(&self) -> Option<&'static str>;

    fn flows(&self) -> Reply<Vec<String>>;

    fn graph(&self, flow: Arc<str>) -> Reply<Option<String>>;

    /// The numbers of the newest runs that match, with each of `flows` in place of the query's own.
    fn matching(&self, flows: Vec<String>, query: Query) -> Reply<Vec<i64>>;

    /// The same for the runs `among` some numbers, in that order.
    fn listed(
        &self,
        flows: Vec<String>,
        query: Query,
        among: Vec<i64>,
    ) -> Reply<Vec<(RunInfo, Details)>>;

    /// The id and the number of up to `limit` runs.
    fn ids(&self, order: IdOrder, limit: i64) -> Reply<Vec<(String, i64)>>;

    /// These places among the queues, longest first.
    fn queues(&self, places: Range<i64>) -> Reply<Vec<GroupQueue>>;

    /// These places among the limits, by name. Each has its name, its state and the store's time.
    fn limits(&self, places: Range<i64>) -> Reply<Vec<(String, String, i64)>>;

    fn info(&self, run: RunName) -> Reply<RunInfo>;

    fn details(&self, run: RunName) -> Reply<Details>;

    /// The number of the next row of its recording.
    fn recording_end(&self, run: RunName) -> Reply<i64>;

    /// The saved steps with these numbers, oldest first, each with what comes after it.
    fn steps(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<(SavedStep, Stage)>>;

    fn state(&self, run: RunName, step: u64) -> Reply<Versioned>;

    /// The rows of a recording with these numbers. To be `readable` they go back to one that restarts.
    fn recording_rows(
        &self,
        run: RunName,
        numbers: Range<i64>,
        readable: bool,
    ) -> Reply<Vec<RowOfStep>>;

    /// The first rows of events with these numbers, as many as a `StoryPage` has.
    fn event_rows(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<StoryRow>>;

    fn with_backend(&self, act: Act<'_>) -> Result<(), Error>;
}
