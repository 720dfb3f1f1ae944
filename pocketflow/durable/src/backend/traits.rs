//! The requests that a store takes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Error, Key};

use super::query::Query;
use super::queue::{GroupHeads, QueuePlace, QueueSum, ReadyRun};
use super::run::{Asking, Claim, ForkEdit, RecordingPart, SavedRun, Versioned};
use super::story::StoryPage;
use super::submission::Submission;
use crate::rules::shared_limit::{Allowance, Report};
use crate::rules::{Command, GateChanges, Released, RunName, Standing, Verdict};
use crate::saved::{EventWriter, Piece, RecordingRow, RunInfo, SavedStep, Stage, Status, Writer};

/// The result of a request that is already queued, and is carried out even if this is dropped.
pub(crate) type Reply<T> = BoxFuture<'static, Result<T, Error>>;

/// How long `cancel` waits for a driver to let go.
pub(crate) const LET_GO_WITHIN: Duration = Duration::from_secs(2);

/// A store of runs. Each request takes effect whole or not at all. Times are by the store's clock.
pub(crate) trait Backend: fmt::Debug + Send + Sync {
    fn create(
        &self,
        run: RunName,
        stage: Stage,
        state: Vec<u8>,
        claim: Claim,
    ) -> Reply<Box<dyn Lease>>;

    /// The text that the database turns into this write. It does no I/O.
    fn to_request(&self, submission: Submission) -> Result<String, Error>;

    /// Reads a run in order to claim it. One that has a driver gives `Busy`.
    fn load(&self, run: RunName) -> Reply<Loaded>;

    /// Reads a run whether or not it has a driver.
    fn read(&self, run: RunName) -> Reply<SavedRun>;

    /// Its cost does not grow with the run's other gates.
    fn read_asking(&self, run: RunName, question_id: String) -> Reply<Asking>;

    /// Reads a run, without its pieces, once it has no driver and has ended or needs an answer or
    /// a signal.
    fn read_at_rest(&self, run: RunName) -> Reply<SavedRun>;

    fn status(&self, run: RunName) -> Reply<Status>;

    /// The state after `step`, or after the last one.
    fn state(&self, run: RunName, step: Option<u64>) -> Reply<Versioned>;

    fn history(&self, run: RunName) -> Reply<Vec<SavedStep>>;

    /// Rows of the run's recording, in order.
    fn recording_rows(&self, run: RunName, part: RecordingPart) -> Reply<Vec<RecordingRow>>;

    /// What the run has told after the step `after_step`, leaving out rows before `from_row`.
    fn story(&self, run: RunName, after_step: i64, from_row: i64) -> Reply<StoryPage>;

    /// Finishes once the run's story may no longer have this `revision`, or the run is gone.
    fn until_story_changes(&self, run: RunName, revision: i64) -> Reply<()>;

    fn info(&self, run: RunName) -> Reply<RunInfo>;

    /// An `edited` state is added to the new run's history.
    fn fork(
        &self,
        run: RunName,
        step: u64,
        new_run: RunName,
        edited: Option<ForkEdit>,
    ) -> Reply<()>;

    /// Carries out a command of someone who has not claimed the run.
    fn command(&self, run: RunName, command: Command) -> Reply<Verdict>;

    /// Waits until the run has accepted a signal or an answer whose number comes `after` this one.
    fn until_message(&self, run: RunName, after: i64) -> Reply<()>;

    /// Waits for the driver of a cancelled run to let go, but no longer than [`LET_GO_WITHIN`].
    fn until_let_go(&self, run: RunName) -> Reply<()>;

    fn delete(&self, run: RunName) -> Reply<()>;

    /// Settles each report with its limit's row, and a few rows that are due for review. Gives
    /// the replies in order. Unlike other requests, it may take effect for only some.
    fn settle_limits(&self, reports: Vec<Report>) -> Reply<Vec<Allowance>>;

    fn list(&self, flow: Arc<str>) -> Reply<Vec<(String, Status)>>;

    fn find(&self, query: Query) -> Reply<Vec<RunInfo>>;

    fn count(&self, query: Query) -> Reply<usize>;

    /// Deletes a few runs at a time, spares those that have a driver, and gives how many are gone.
    fn delete_found(&self, query: Query) -> Reply<usize>;

    /// Up to `limit` `Ready` runs, longest ready first, from `after` on. Without `after`, those
    /// whose driver has died come first, whatever the limit. If there are none, it waits for one,
    /// for about `patience`.
    fn ready_runs(
        &self,
        flow: Arc<str>,
        after: Option<QueuePlace>,
        limit: usize,
        patience: Duration,
    ) -> Reply<Vec<ReadyRun>>;

    /// At least the runs that `heads` asks for, in any order, leaving out those whose driver has died.
    /// Runs that are ready and runs that are due may each fill the limits.
    fn group_heads(&self, flow: Arc<str>, heads: GroupHeads) -> Reply<Vec<ReadyRun>>;

    /// Sums up the queue as far as `through`. It gives back the `last` sum through that place,
    /// without reading any run, if the store's stamp is still the same.
    fn queue_sum(
        &self,
        flow: Arc<str>,
        through: QueuePlace,
        last: Option<QueueSum>,
    ) -> Reply<QueueSum>;
}

impl dyn Backend + '_ {
    /// Carries out a command, and if that has cancelled a driver, gives it a moment to let go.
    pub(crate) async fn carry_out(&self, run: RunName, command: Command) -> Result<(), Error> {
        match self.command(run.clone(), command).await? {
            Verdict::StillDriven => self.until_let_go(run).await,
            _ => Ok(()),
        }
    }
}

/// A run as it was read, without a claim on it.
pub(crate) struct Loaded {
    pub(crate) ticket: Box<dyn Ticket>,
    pub(crate) saved: SavedRun,
}

/// Good for one change to a run, as long as nobody else has claimed, edited or cancelled it since
/// it was read. Its methods give `None` if it is out of date.
pub(crate) trait Ticket: Send {
    /// Makes the run `Ready`.
    fn claim(self: Box<Self>, claim: Claim) -> Reply<Option<Box<dyn Lease>>>;

    /// Adds a step that changes only the state, and saves the `pieces` anew. A paused run becomes `Ready`.
    fn edit(
        self: Box<Self>,
        stage: Stage,
        state: Versioned,
        pieces: Vec<Piece>,
    ) -> Reply<Option<()>>;
}

/// The right to write to a run. Dropping it frees the run, as a crash would.
///
/// Once the run is cancelled, writes are still saved, since they are paid for, but give `Cancelled`.
pub(crate) trait Lease: Send {
    /// The number by which commands name this lease.
    fn id(&self) -> i64;

    /// The run's own key, from which those of its steps are derived.
    fn key(&self) -> Key;

    fn writer(&self) -> Arc<dyn Writer>;

    fn event_writer(&self) -> Arc<dyn EventWriter>;

    /// Finishes when someone cancels the run, or with an error when the lease is about to run out.
    fn interruption(&self) -> BoxFuture<'static, Option<Error>>;

    /// Saves how the run stands, and frees it.
    fn release(self: Box<Self>, standing: Standing, gates: GateChanges) -> Reply<Released>;

    /// Notes that saving the flow's last step has freed the run in the same commit.
    fn released_by_last_step(self: Box<Self>);
}
