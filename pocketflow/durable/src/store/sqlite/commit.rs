//! The store's write transactions, and the care of its files around them.

use rusqlite::ErrorCode;

use super::db::Db;
use super::delete::{ALL_ROWS, Deletion};
use super::drivers::Abandoned;
use super::files::Files;
use super::queue::{Job, JobKind};
use crate::rules::Command;
use crate::store::fault::Fault;

pub(super) struct Committer {
    pub(super) db: Db,
    /// A store in memory has none.
    files: Option<Files>,
    /// How many of the store's writes are in the open transaction or before it.
    pub(super) writes_taken: u64,
}

impl Committer {
    pub(super) fn new(db: Db, mut files: Option<Files>) -> Self {
        files.iter_mut().for_each(Files::top_up_reserve);
        Self {
            db,
            files,
            writes_taken: 0,
        }
    }

    pub(super) fn has_runs_to_free(&self) -> bool {
        !self.db.drivers.abandoned.is_empty()
    }

    /// Begins a transaction, which `commit_jobs` or `commit_deletes` must end. Gives false if
    /// another connection is writing.
    pub(super) fn try_begin(&mut self) -> Result<bool, Fault> {
        if !self.files.as_ref().map_or(Ok(true), Files::try_take_turn)? {
            return Ok(false);
        }
        let begin = || {
            let statement = self.db.connection.prepare_cached("BEGIN IMMEDIATE");
            match statement.and_then(|mut statement| statement.execute([])) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                    Ok(false)
                }
                result => Ok(result.map(|_| true)?),
            }
        };
        let begun = self
            .check_files()
            .and_then(|()| self.db.without_waiting(begin)?);
        if !matches!(begun, Ok(true)) {
            self.end_turn();
        }
        begun
    }

    /// Commits the jobs, and replies to each.
    pub(super) fn commit_jobs(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        let committed = self.commit(|db| {
            jobs.chunk_by_mut(|a, b| a.kind() != JobKind::Once && b.kind() != JobKind::Once)
                .try_for_each(|group| db.run_group(group))
        });
        let mut vital = Vec::new();
        if committed.is_ok() {
            self.files.iter_mut().for_each(Files::top_up_reserve);
        } else {
            vital.extend(jobs.extract_if(.., |job| job.kind() == JobKind::Vital));
        }
        let retried = (!vital.is_empty()).then(|| {
            self.free_reserve();
            let _ = self.empty_log();
            self.transaction(|db| db.run_group(&mut vital))
        });
        self.end_turn();
        for (jobs, failure) in [
            (jobs, committed.err()),
            (vital, retried.and_then(Result::err)),
        ] {
            jobs.into_iter().for_each(|job| job.reply(failure.as_ref()));
        }
    }

    /// Gives a result for each run.
    pub(super) fn commit_deletes(&mut self, deletions: &[Deletion]) -> Vec<Result<(), Fault>> {
        let mut results = Vec::new();
        let committed = self.commit(|db| {
            deletions.iter().try_for_each(|deletion| {
                db.in_savepoint(|db| {
                    results.push(db.delete(deletion, ALL_ROWS).map(drop));
                    matches!(results.last(), Some(Ok(())))
                })
            })
        });
        if committed.is_err() {
            results.clear();
        }
        let mut results = results.into_iter();
        let settle = |deletion| match results.next() {
            Some(result @ (Ok(()) | Err(Fault::Refused(_)))) => result,
            Some(Err(Fault::Damaged(_))) => self.delete_damaged(deletion),
            _ => self.without_spilling(|this| this.delete_on_full_disk(deletion)),
        };
        let results: Vec<_> = deletions.iter().map(settle).collect();
        if results.iter().any(Result::is_ok) {
            self.shrink();
        }
        self.end_turn();
        results
    }

    /// SQLite refuses to delete a row that its index lacks, so this first rebuilds the indexes.
    fn delete_damaged(&mut self, deletion: &Deletion) -> Result<(), Fault> {
        self.transaction(|db| {
            db.connection.execute_batch("REINDEX")?;
            db.delete(deletion, ALL_ROWS).map(drop)
        })
    }

    /// A delete needs room in the log for the pages that it changes. This frees the reserve, and
    /// then takes the run in ever smaller parts until one fits.
    fn delete_on_full_disk(&mut self, deletion: &Deletion) -> Result<(), Fault> {
        self.free_reserve();
        let mut rows = ALL_ROWS;
        loop {
            let _ = self.empty_log();
            let part = self.transaction(|db| {
                let is_gone = db.delete(deletion, rows)?;
                db.run_pragma("PRAGMA incremental_vacuum")?;
                Ok(is_gone)
            });
            match part {
                Ok(false) => {}
                Err(Fault::Full) if rows > 1 => rows = (rows / 4).min(1024),
                result => break result.map(drop),
            }
        }
    }

    /// Hands free pages back to the file system. If that fails, other runs can still use them.
    fn shrink(&mut self) {
        if let Err(Fault::Full) = self.vacuum() {
            self.free_reserve();
            let _ = self.empty_log();
            let _ = self.without_spilling(|this| this.vacuum());
        }
    }

    fn vacuum(&self) -> Result<(), Fault> {
        let vacuum = || self.db.run_pragma("PRAGMA incremental_vacuum");
        self.db
            .without_waiting(vacuum)
            .flatten()
            .and(self.empty_log())
    }

    /// Keeps changed pages in memory until their commit, which skips those past the file's new end.
    fn without_spilling(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.db.run_pragma("PRAGMA cache_spill = OFF")?;
        let result = work(self);
        self.db.run_pragma("PRAGMA cache_spill = ON").and(result)
    }

    /// Moves the log into the file, as far as it can without waiting for a reader.
    fn empty_log(&self) -> Result<(), Fault> {
        let checkpoint = || self.db.run_pragma("PRAGMA wal_checkpoint(TRUNCATE)");
        self.db.without_waiting(checkpoint)?
    }

    /// A further transaction, while this store still has its turn.
    fn transaction<T>(
        &mut self,
        work: impl FnOnce(&mut Db) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.check_files()?;
        self.db.execute("BEGIN IMMEDIATE", [])?;
        self.commit(work)
    }

    /// Does `work` in the open transaction, frees the abandoned runs too, and commits or rolls back.
    fn commit<T>(&mut self, work: impl FnOnce(&mut Db) -> Result<T, Fault>) -> Result<T, Fault> {
        let (db, taken) = (&mut self.db, self.writes_taken);
        // A run is freed only with all that its driver has written, or another could take it first.
        let is_due = |run: &&Abandoned| run.after_writes <= taken;
        let committed = work(db).and_then(|result| {
            let mut due = db.drivers.abandoned.iter().filter(is_due);
            let are_freed = due.all(|run| db.free_abandoned(run).is_ok());
            db.execute("COMMIT", [])?;
            if are_freed {
                db.drivers.abandoned.retain(|run| !is_due(&run));
            }
            Ok(result)
        });
        if committed.is_err() {
            let _ = db.execute("ROLLBACK", []);
        }
        self.check_files()?;
        committed
    }

    /// Fails if a commit would go to a file that nobody can open again.
    fn check_files(&self) -> Result<(), Fault> {
        let checked = self.files.as_ref().map_or(Ok(()), Files::check);
        if checked.is_err() {
            // What is already in the log can still be read through the open handle, and saved.
            let _ = self.empty_log();
        }
        checked
    }

    fn free_reserve(&mut self) {
        self.files.iter_mut().for_each(Files::free_reserve);
    }

    fn end_turn(&self) {
        self.files.iter().for_each(Files::end_turn);
    }

    pub(super) fn close(self) {
        if let Some(files) = self.files {
            files.close_with(self.db);
        }
    }
}

impl Db {
    fn free_abandoned(
        &self,
        Abandoned {
            name, run, lease, ..
        }: &Abandoned,
    ) -> Result<(), Fault> {
        match self.header(*run) {
            Ok(Some(read)) => {
                (self.carry_out(name, *run, read, &Command::Abandon(*lease), || Ok(None))).map(drop)
            }
            // Nobody can drive it any more.
            Ok(None) | Err(Fault::Damaged(_)) => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    /// A savepoint copies each page that changes, and the steps of many runs change the same few.
    /// So the jobs share one. If a job fails, the others are done again, each in its own.
    fn run_group(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<(), Fault> {
        let mut failed = None;
        self.in_savepoint(|db| {
            failed = jobs.iter_mut().position(|job| !job.run(db));
            failed.is_none()
        })?;
        let Some(failed) = failed else {
            return Ok(());
        };
        let mut others = jobs.iter_mut().enumerate().filter(|job| job.0 != failed);
        others.try_for_each(|(_, job)| self.in_savepoint(|db| job.run(db)))
    }

    /// Undoes what `work` did if it gives false, and leaves the rest of the transaction as it is.
    fn in_savepoint(&mut self, work: impl FnOnce(&mut Self) -> bool) -> Result<(), Fault> {
        self.execute("SAVEPOINT job", [])?;
        if !work(self) {
            // After some faults, such as a full disk, SQLite rolls everything back by itself.
            if self.connection.is_autocommit() {
                return Err(Fault::broken(
                    "another write in the same commit failed; the disk may be full",
                ));
            }
            self.execute("ROLLBACK TO job", [])?;
        }
        self.execute("RELEASE job", []).map(drop)
    }
}
