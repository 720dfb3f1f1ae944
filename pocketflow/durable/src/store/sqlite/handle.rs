//! The SQLite store, and the requests that it takes.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pocketflow_core::base::{Error, SavedError};

use super::db::{Db, Topic};
use super::delete::Deletion;
use super::queue::{FirstLook, Queue};
use super::thread::Threads;
use super::{claim, open, purge};
use crate::backend::{
    Backend, Claim, LET_GO_WITHIN, Lease, Loaded, Marks, Query, QueuePlace, ReadyRun,
    RecordingPart, Reply, RunName, SavedRun, Signal, Standing, Versioned,
};
use crate::saved::{Gate, RecordingRow, RunInfo, SavedStep, Stage, Status};
use crate::store::clock::Clock;

pub(crate) struct SqliteStore(Threads);

impl SqliteStore {
    pub(crate) fn open(path: &Path, clock: Clock) -> Result<Self, Error> {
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

    fn load(&self, run: RunName) -> Reply<Loaded> {
        claim::load(self.queue(), run)
    }

    fn read(&self, run: RunName) -> Reply<SavedRun> {
        self.queue()
            .read_aside(move |db| db.saved_run_with_pieces(&run))
    }

    fn read_at_rest(&self, name: RunName) -> Reply<SavedRun> {
        let queue = self.queue().clone();
        let found = queue.read(move |db| Ok((db.run(&name)?.row, name)));
        Box::pin(async move {
            let (row, name) = found.await?;
            let look = move |db: &Db| {
                let run = db.run(&name)?;
                let rests = match run.standing {
                    _ if run.is_driven() => false,
                    Standing::Ready => false,
                    Standing::Paused => db.needs_input(run.row)?,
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

    fn info(&self, run: RunName) -> Reply<RunInfo> {
        self.queue().read(move |db| db.info(&run))
    }

    fn fork(
        &self,
        run: RunName,
        step: u64,
        new_run: RunName,
        edited: Option<Versioned>,
    ) -> Reply<()> {
        self.queue()
            .write(move |db| db.fork(&run, step, &new_run, edited))
    }

    fn mark(&self, run: RunName, marks: Marks) -> Reply<()> {
        self.queue()
            .write(move |db| db.put_marks(&run, db.run(&run)?.row, &marks))
    }

    fn refuse_edit(&self, run: RunName, refusal: SavedError) -> Reply<()> {
        self.queue().write(move |db| db.refuse_edit(&run, &refusal))
    }

    fn answer_while_driven(&self, run: RunName, answered: Gate, marks: Marks) -> Reply<bool> {
        self.queue()
            .write(move |db| db.answer_while_driven(&run, &answered, &marks))
    }

    fn send(&self, run: RunName, signal: Signal) -> Reply<()> {
        self.queue().write(move |db| db.send(&run, &signal))
    }

    fn wake(&self, run: RunName) -> Reply<()> {
        self.queue().write(move |db| db.wake(&run))
    }

    fn cancel(&self, name: RunName) -> Reply<()> {
        let queue = self.queue().clone();
        let cancelled = queue.write(move |db| Ok((db.cancel(&name)?, name)));
        Box::pin(async move {
            let (Some(row), name) = cancelled.await? else {
                return Ok(());
            };
            let began = Instant::now();
            let look = move |db: &Db| {
                let is_held = db.run(&name).is_ok_and(|run| {
                    run.is_driven() && matches!(run.standing, Standing::Cancelled { .. })
                });
                Ok((!is_held || began.elapsed() >= LET_GO_WITHIN).then_some(()))
            };
            queue.watch(Topic::Run(row), FirstLook::AtOnce, look).await
        })
    }

    fn delete(&self, run: RunName) -> Reply<()> {
        let found_by = None;
        self.queue()
            .delete(vec![Deletion { run, found_by }])
            .remove(0)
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
        self.queue()
            .watch(Topic::Queue, FirstLook::AtOnce, move |db| {
                let runs = db.ready_runs(&flow, after, limit)?;
                // A look from the front misses nothing, so it may as well go on waiting.
                let gives_up = after.is_some() && began.elapsed() >= patience;
                Ok((gives_up || !runs.is_empty()).then_some(runs))
            })
    }
}
