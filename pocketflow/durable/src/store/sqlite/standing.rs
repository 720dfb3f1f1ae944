//! Changing how a run stands: as its driver lets go, or on a request from outside.

use pocketflow_core::base::{Key, SavedError};

use super::db::{Db, Topic};
use super::runs::Run;
use crate::backend::{BY_REQUEST, Holder, Marks, Released, RunName, Signal, Standing, limits};
use crate::saved::{Gate, Step};
use crate::store::clock::to_time;
use crate::store::failure::failure_details;
use crate::store::fault::Fault;
use crate::store::refusals;

/// What drivers do.
impl Db {
    /// Frees a run, with this standing unless it has been cancelled meanwhile.
    pub(super) fn free(
        &self,
        run: i64,
        standing: &Standing,
        refusal: Option<&SavedError>,
    ) -> Result<Released, Fault> {
        let now = self.clock.now();
        let ((mut status, message, failure), mut released) =
            (standing.columns(refusal), Released::default());
        let mut ready_at = (status == "ready").then_some(now);
        if let Standing::Paused = standing {
            ready_at = self.first_timer(run)?.map(|(_, due)| due);
            released.wake_at = ready_at.map(to_time);
            released.is_ready = ready_at.is_some_and(|due| due <= now) || self.has_news(run)?;
        }
        if released.is_ready {
            (status, ready_at) = ("ready", Some(now));
        }
        let failure = failure.map(failure_details);
        // A run that is only handed on has not shown that it does its drivers no harm.
        let sql = "UPDATE runs SET status = ?, message = ?, failure = ?, ready_at = ?, updated = ?, driver = NULL,
                                   deaths = iif(?1 = 'ready', deaths, 0)
                   WHERE run = ? AND status = 'ready'";
        if self.execute(sql, (status, message, failure, ready_at, now, run))? == 0 {
            self.execute("UPDATE runs SET driver = NULL WHERE run = ?", [run])?;
        }
        self.note_changed(Topic::Run(run));
        if ready_at.is_some() {
            self.note_changed(Topic::Queue);
        }
        Ok(released)
    }

    /// Whether an answer or a signal has come that the run's driver has not taken.
    fn has_news(&self, run: i64) -> Result<bool, Fault> {
        let sql = "SELECT ready_at IS NOT NULL, queued_signals > 0 FROM runs WHERE run = ?";
        let (has_answer, has_signals): (bool, bool) =
            self.rows(sql, [run])?.pop().unwrap_or_default();
        Ok(has_answer || (has_signals && !self.awaited_signals(run)?.is_empty()))
    }

    /// Frees a run whose driver in this process was dropped.
    pub(super) fn free_abandoned(&self, (run, lease): (i64, i64)) -> Result<(), Fault> {
        let sql = "UPDATE runs SET driver = NULL, ready_at = iif(status = 'ready', ?, ready_at)
                   WHERE run = ? AND lease_token = ? AND driver IS NOT NULL";
        self.execute(sql, (self.clock.now(), run, lease))?;
        self.note_changed(Topic::Run(run));
        self.note_changed(Topic::Queue);
        Ok(())
    }

    /// Takes a run from a driver that seems dead, so that it can write no more, and counts the
    /// death. The run keeps an early place in the queue.
    pub(super) fn shut_out_driver(&self, run: i64, lease: i64) -> Result<(), Fault> {
        let sql = "UPDATE runs SET deaths = deaths + (driver IS NOT NULL), driver = NULL, lease_token = ?,
                                   ready_at = iif(status = 'ready', updated, ready_at)
                   WHERE run = ? AND lease_token = ?";
        self.execute(sql, (Key::random().short(), run, lease))
            .map(drop)
    }

    pub(super) fn refuse_edit(&self, name: &RunName, refusal: &SavedError) -> Result<(), Fault> {
        let sql = "UPDATE runs SET message = ?, failure = ?
                   WHERE flow = ? AND id = ? AND status = 'ready' AND driver IS NULL
                       AND (SELECT path FROM steps WHERE step = last_step) = ?";
        let (message, details) = (&refusal.message, failure_details(refusal));
        self.execute(sql, (message, details, &*name.flow, &*name.id, Step::EDIT))
            .map(drop)
    }

    /// Makes a paused run `Ready`. One that is due already keeps its place in the queue.
    pub(super) fn unpause(&self, run: i64) -> Result<(), Fault> {
        let sql = "UPDATE runs SET status = 'ready', ready_at = min(ifnull(ready_at, ?1), ?1), updated = ?1
                   WHERE run = ?2 AND status = 'paused'";
        if self.execute(sql, (self.clock.now(), run))? > 0 {
            self.note_changed(Topic::Queue);
        }
        Ok(())
    }
}

/// What others ask for.
impl Db {
    pub(super) fn answer_while_driven(
        &self,
        name: &RunName,
        answered: &Gate,
        marks: &Marks,
    ) -> Result<bool, Fault> {
        let run = self.run(name)?;
        if run.driver != Holder::Driver {
            return Ok(false);
        }
        refuse_if_ended(name, &run, "takes no answer")?;
        if !self.save_answer(run.row, answered)? {
            return Err(name.not_asked(&answered.question_id).into());
        }
        // This tells `free` that the run must not pause.
        let sql = "UPDATE runs SET ready_at = ? WHERE run = ?";
        self.execute(sql, (self.clock.now(), run.row))?;
        self.put_marks(name, run.row, marks).map(|()| true)
    }

    pub(super) fn send(&self, name: &RunName, signal: &Signal) -> Result<(), Fault> {
        let run = self.run(name)?;
        if !self.is_first_delivery(run.row, signal)? {
            return Ok(());
        }
        refuse_if_ended(name, &run, "takes no signal")?;
        limits::check_queued_signals(name, self.queue_signal(run.row, signal)?)?;
        match self.waits_for_signal(run.row, &signal.name)? {
            true => self.unpause(run.row),
            false => Ok(()),
        }
    }

    pub(super) fn wake(&self, name: &RunName) -> Result<(), Fault> {
        let run = self.run(name)?;
        refuse_if_ended(name, &run, "cannot be woken")?;
        let no_timer = || refusals::no_timer(name);
        let (gate, _) = self.first_timer(run.row)?.ok_or_else(no_timer)?;
        let sql = "UPDATE gates SET due = min(due, ?) WHERE rowid = ?";
        self.execute(sql, (self.clock.now(), gate))?;
        self.unpause(run.row)
    }

    /// Gives the run's row if it has a driver, which keeps its lease so as to save what it has.
    pub(super) fn cancel(&self, name: &RunName) -> Result<Option<i64>, Fault> {
        let run = self.run(name)?;
        if let Standing::Finished = run.standing {
            return Err(refusals::finished(name, "cannot be cancelled"));
        }
        let sql = "UPDATE runs SET status = 'cancelled', message = ?, failure = NULL, ready_at = NULL, updated = ?
                   WHERE run = ?";
        self.execute(sql, (BY_REQUEST, self.clock.now(), run.row))?;
        if !run.is_driven() {
            self.shut_out_driver(run.row, run.lease)?;
        }
        self.note_changed(Topic::Run(run.row));
        Ok(run.is_driven().then_some(run.row))
    }
}

fn refuse_if_ended(name: &RunName, run: &Run, so: &str) -> Result<(), Fault> {
    match run.standing {
        Standing::Finished => Err(refusals::finished(name, so)),
        Standing::Cancelled { .. } => Err(refusals::cancelled(name, so)),
        _ => Ok(()),
    }
}
