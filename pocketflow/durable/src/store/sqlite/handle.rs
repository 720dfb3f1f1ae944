//! The SQLite store, and the requests that it takes.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pocketflow_core::base::{Error, ErrorKind};

use super::db::{Db, Topic, hash_of};
use super::delete::Deletion;
use super::queue::{FirstLook, JobKind, Queue};
use super::thread::Threads;
use super::{claim, limits, open, purge};
use crate::backend::{
    Asking, Backend, Claim, ForkEdit, GroupHeads, LET_GO_WITHIN, Lease, Loaded, Query, QueuePlace,
    QueueSum, ReadyRun, RecordingPart, Reply, SavedRun, StoryPage, Submission, Versioned,
};
use crate::rules::shared_limit::{Allowance, Report};
use crate::rules::{Command, RunName, Standing, Verdict};
use crate::saved::{RecordingRow, RunInfo, SavedStep, Stage, Status};
use crate::store::clock::Clock;
use crate::store::fault::Fault;

pub(crate) struct SqliteStore(Threads);

impl SqliteStore {
    pub(crate) fn open(path: &Path, clock: Clock) -> Result<Self, Error> {
        if open::is_database_address(path) {
            let cause =
                "`Store::open` takes the path of a SQLite file; for Postgres, use `Store::connect`";
            return Err(Fault::broken(cause).into_error("open", "at a database's address"));
        }
        open::open(path)
            .and_then(|opened| Threads::start(opened, clock))
            .map(Self)
            .map_err(|fault| fault.into_error("open", path.display()))
    }

    fn queue(&self) -> &Queue {
        &self.0.queue
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.queue().path).finish()
    }
}

impl Backend for SqliteStore {
    fn create(
        &self,
        run: RunName,
        stage: Stage,
        state: Vec<u8>,
        claim: Claim,
    ) -> Reply<Box<dyn Lease>> {
        claim::create(self.queue(), run, stage, state, claim)
    }

    fn to_request(&self, _: Submission) -> Result<String, Error> {
        let summary = "`to_request` needs a Postgres store, and this one is SQLite; use `enqueue`, or await the `send`";
        Err(Error::of(ErrorKind::Store, summary))
    }

    fn load(&self, run: RunName) -> Reply<Loaded> {
        claim::load(self.queue(), run)
    }

    fn read(&self, run: RunName) -> Reply<SavedRun> {
        self.queue()
            .read_aside(move |db| db.saved_run_with_pieces(&run))
    }

    fn read_asking(&self, run: RunName, question_id: String) -> Reply<Asking> {
        self.queue().read(move |db| db.asking(&run, &question_id))
    }

    fn read_at_rest(&self, name: RunName) -> Reply<SavedRun> {
        let queue = self.queue().clone();
        let found = queue.read(move |db| Ok((db.run(&name)?.number, name)));
        Box::pin(async move {
            let (row, name) = found.await?;
            let look = move |db: &Db| {
                let run = db.run(&name)?;
                let rests = match run.standing {
                    _ if run.run.is_driven() => false,
                    Standing::Ready => false,
                    Standing::Paused => db.needs_input(run.number)?,
                    _ => true,
                };
                rests.then(|| Ok(db.saved_run(&run)?.0)).transpose()
            };
            queue.watch(Topic::Run(row), FirstLook::AtOnce, look).await
        })
    }

    fn status(&self, run: RunName) -> Reply<Status> {
        self.queue().read(move |db| db.status(&run))
    }

    fn state(&self, run: RunName, step: Option<u64>) -> Reply<Versioned> {
        self.queue().read_aside(move |db| db.state(&run, step))
    }

    fn history(&self, run: RunName) -> Reply<Vec<SavedStep>> {
        self.queue().read_aside(move |db| db.history(&run))
    }

    fn recording_rows(&self, run: RunName, part: RecordingPart) -> Reply<Vec<RecordingRow>> {
        let read = move |db: &mut Db| db.recording_rows(&run, part);
        match part {
            RecordingPart::All => self.queue().read_aside(read),
            RecordingPart::SinceRestart => self.queue().read(read),
        }
    }

    fn story(&self, run: RunName, after_step: i64, from_row: i64) -> Reply<StoryPage> {
        (self.queue()).read_aside(move |db| db.story(&run, after_step, from_row))
    }

    fn until_story_changes(&self, run: RunName, revision: i64) -> Reply<()> {
        let look =
            move |db: &Db| Ok((db.story_revision(&db.run(&run)?)? != revision).then_some(()));
        self.queue()
            .watch(Topic::Stories, FirstLook::OnChange, look)
    }

    fn info(&self, run: RunName) -> Reply<RunInfo> {
        self.queue().read(move |db| db.info(&run))
    }

    fn fork(
        &self,
        run: RunName,
        step: u64,
        new_run: RunName,
        edited: Option<ForkEdit>,
    ) -> Reply<()> {
        self.queue()
            .write(move |db| db.fork(&run, step, &new_run, edited))
    }

    fn command(&self, run: RunName, command: Command) -> Reply<Verdict> {
        // A run that fills the disk can still be stopped.
        let kind = match command {
            Command::Cancel(_) | Command::CancelFound(_) => JobKind::Vital,
            _ => JobKind::Repeatable,
        };
        (self.queue()).write_repeatable(kind, move |db| db.command(&run, &command))
    }

    fn until_message(&self, name: RunName, after: i64) -> Reply<()> {
        let queue = self.queue().clone();
        let found = queue.read(move |db| Ok(db.run(&name)?.number));
        Box::pin(async move {
            let number = found.await?;
            // A store that fails shows in the run's next write.
            let look = move |db: &Db| {
                let run = db.header(number).ok().flatten();
                Ok(run.filter(|run| run.header.last_message > after).map(drop))
            };
            let came = queue.watch(Topic::Run(number), FirstLook::AtOnce, look);
            came.await
        })
    }

    fn until_let_go(&self, name: RunName) -> Reply<()> {
        let (queue, began) = (self.queue().clone(), Instant::now());
        let found = queue.read(move |db| Ok(db.run(&name)?.number));
        Box::pin(async move {
            // A run that is gone has no driver.
            let Ok(number) = found.await else {
                return Ok(());
            };
            let look = move |db: &Db| {
                let is_held = db.header(number).ok().flatten().is_some_and(|run| {
                    run.is_driven() && matches!(run.header.standing, Standing::Cancelled { .. })
                });
                Ok((!is_held || began.elapsed() >= LET_GO_WITHIN).then_some(()))
            };
            queue
                .watch(Topic::Run(number), FirstLook::AtOnce, look)
                .await
        })
    }

    fn delete(&self, run: RunName) -> Reply<()> {
        let found_by = None;
        self.queue()
            .delete(vec![Deletion { run, found_by }])
            .remove(0)
    }

    fn settle_limits(&self, reports: Vec<Report>) -> Reply<Vec<Allowance>> {
        Box::pin(limits::settle_all(self.queue().clone(), reports.into()))
    }

    fn list(&self, flow: Arc<str>) -> Reply<Vec<(String, Status)>> {
        self.queue().read_aside(move |db| db.list(&flow))
    }

    fn find(&self, query: Query) -> Reply<Vec<RunInfo>> {
        self.queue().read_aside(move |db| db.find(&query))
    }

    fn count(&self, query: Query) -> Reply<usize> {
        self.queue()
            .read_aside(move |db| Ok(db.matching(&query)?.len()))
    }

    fn delete_found(&self, query: Query) -> Reply<usize> {
        Box::pin(purge::delete_found(self.queue().clone(), query))
    }

    fn ready_runs(
        &self,
        flow: Arc<str>,
        after: Option<QueuePlace>,
        limit: usize,
        patience: Duration,
    ) -> Reply<Vec<ReadyRun>> {
        let began = Instant::now();
        let topic = match patience {
            Duration::MAX => Topic::EmptyQueue(hash_of(&flow)),
            _ => Topic::Queue(hash_of(&flow)),
        };
        self.queue().watch(topic, FirstLook::AtOnce, move |db| {
            let runs = db.ready_runs(&flow, after, limit)?;
            let gives_up = began.elapsed() >= patience;
            Ok((gives_up || !runs.is_empty()).then_some(runs))
        })
    }

    fn group_heads(&self, flow: Arc<str>, heads: GroupHeads) -> Reply<Vec<ReadyRun>> {
        self.queue().read(move |db| db.group_heads(&flow, &heads))
    }

    fn queue_sum(
        &self,
        flow: Arc<str>,
        through: QueuePlace,
        last: Option<QueueSum>,
    ) -> Reply<QueueSum> {
        self.queue()
            .read(move |db| db.queue_sum(&flow, through, last.as_ref()))
    }
}
