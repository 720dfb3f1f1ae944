//! Reading a run in order to go on with it, and claiming it.

use pocketflow_core::base::Key;

use super::db::{Db, Topic};
use super::lease::RunWriter;
use super::queue::Queue;
use super::runs::Run;
use super::steps::Tip;
use super::work::PieceRows;
use crate::backend::{Claim, Lease, Loaded, Reply, RunName, SavedRun, Ticket, Versioned};
use crate::journal::Arrivals;
use crate::saved::{Stage, Step};
use crate::store::clock::to_time;
use crate::store::fault::Fault;
use crate::store::refusals::busy;

/// A run that has been read but not claimed.
struct Unclaimed {
    queue: Queue,
    name: RunName,
    run: Run,
    tip: Tip,
    piece_rows: PieceRows,
    /// Whether the step in flight has pieces, gates or tries.
    has_work: bool,
    has_tries: bool,
}

impl Db {
    /// Reads all of a run but its pieces.
    pub(super) fn saved_run(&self, run: &Run) -> Result<(SavedRun, Tip), Fault> {
        let (step, version, tip) = self.step(run.last_step)?;
        let now = self.clock.now();
        let signals = run.has_signals.then(|| self.awaited_signals(run.row));
        let (spent, budget) = self.amounts(run.row)?;
        let saved = SavedRun {
            spent,
            budget,
            standing: run.standing.clone(),
            driver: run.driver,
            deaths: run.deaths,
            refusal: run.refusal.clone(),
            stage: step.stage,
            state: Versioned {
                bytes: step.state,
                version,
            },
            pieces: Vec::new(),
            gates: self.gates(run.row)?,
            tries: self.tries(run.row, now)?,
            arrivals: Arrivals {
                now: Some(to_time(now)),
                signals: signals.transpose()?.unwrap_or_default(),
            },
        };
        Ok((saved, tip))
    }

    pub(super) fn saved_run_with_pieces(&self, name: &RunName) -> Result<SavedRun, Fault> {
        let run = self.run(name)?;
        let pieces = self.pieces(run.row, &mut PieceRows::new())?;
        Ok(SavedRun {
            pieces,
            ..self.saved_run(&run)?.0
        })
    }

    /// This store's number, if the claim is for a driver.
    fn mark_for(&mut self, claim: &Claim) -> Result<Option<i64>, Fault> {
        let drives = claim.drives;
        Ok(drives.then(|| self.drivers.own()).transpose()?)
    }
}

pub(super) fn load(queue: &Queue, name: RunName) -> Reply<Loaded> {
    let writes = queue.clone();
    queue.read(move |db| {
        let run = db.run(&name)?;
        if run.is_driven() {
            return Err(busy(&name));
        }
        let (mut saved, tip) = db.saved_run(&run)?;
        let mut piece_rows = PieceRows::new();
        saved.pieces = db.pieces(run.row, &mut piece_rows)?;
        let has_tries = !saved.tries.is_empty();
        let ticket = Box::new(Unclaimed {
            queue: writes,
            name,
            run,
            tip,
            piece_rows,
            has_work: has_tries || !saved.pieces.is_empty() || !saved.gates.is_empty(),
            has_tries,
        });
        Ok(Loaded { ticket, saved })
    })
}

pub(super) fn create(
    queue: &Queue,
    name: RunName,
    stage: Stage,
    state: Vec<u8>,
    claim: Claim,
) -> Reply<Box<dyn Lease>> {
    let writes = queue.clone();
    let mut tip = Tip::at(0);
    let first = tip.prepare(Step::start(stage, state), claim.version);
    queue.write(move |db| {
        let driver = db.mark_for(&claim)?;
        let run = db.insert_run(&name, &mut tip, first, driver)?;
        db.put_marks(&name, run.row, &claim.marks)?;
        db.put_graph(&name, &claim)?;
        let writer = RunWriter::new(writes, &run, tip, claim.version);
        Ok(writer.into_lease(driver.is_some()))
    })
}

impl Ticket for Unclaimed {
    fn claim(mut self: Box<Self>, claim: Claim) -> Reply<Option<Box<dyn Lease>>> {
        self.queue.clone().write(move |db| {
            let (run, old, lease) = (self.run.row, self.run.lease, Key::random().short());
            if self.run.is_marked {
                // The old driver may have written since the run was read. Shut it out, then read again.
                return db.shut_out_driver(run, old).map(|()| None);
            }
            let (driver, afresh) = (db.mark_for(&claim)?, claim.starts_afresh);
            let by_worker = claim.drives;
            // A run that is enqueued keeps any earlier place that it has in the queue.
            let sql = "UPDATE runs SET status = 'ready', message = NULL, failure = NULL, driver = ?1, lease_token = ?2,
                           by_worker = ?3, deaths = iif(?4, 0, deaths), updated = ?5,
                           ready_at = iif(?1 IS NULL, min(ifnull(ready_at, ?5), ?5), NULL)
                       WHERE run = ?6 AND lease_token = ?7";
            if db.execute(sql, (driver, lease, by_worker, afresh, db.clock.now(), run, old))? == 0 {
                return Ok(None);
            }
            if let Some(gate) = &claim.answered
                && !db.save_answer(run, gate)?
            {
                return Err(self.name.not_asked(&gate.question_id).into());
            }
            db.put_marks(&self.name, run, &claim.marks)?;
            db.put_graph(&self.name, &claim)?;
            if afresh && self.has_tries {
                db.clear_tries(run)?;
            }
            if driver.is_none() {
                db.note_changed(Topic::Queue);
            }
            self.run.lease = lease;
            let writer = RunWriter::new(self.queue, &self.run, self.tip, claim.version);
            let writer = writer.with_work(self.piece_rows, self.has_work, self.has_tries);
            Ok(Some(writer.into_lease(driver.is_some())))
        })
    }

    fn edit(mut self: Box<Self>, stage: Stage, state: Versioned) -> Reply<Option<()>> {
        let step = self
            .tip
            .prepare(Step::edit(stage, state.bytes), state.version);
        self.queue.clone().write(move |db| {
            // A driver that seemed dead may have saved a step or taken an answer since.
            let sql = "SELECT 1 FROM runs WHERE run = ?1 AND lease_token = ?2 AND last_step = ?3
                       AND NOT EXISTS (SELECT 1 FROM gates WHERE run = ?1 AND answer IS NOT NULL)";
            let Run {
                row,
                lease,
                last_step,
                ..
            } = self.run;
            if !db.exists(sql, (row, lease, last_step))? {
                return Ok(None);
            }
            db.shut_out_driver(row, lease)?;
            db.append_step(row, &mut self.tip, &step)?;
            // What failed on the old state may go well on the new one.
            db.clear_tries(row)?;
            db.note_changed(Topic::Queue);
            db.unpause(row).map(Some)
        })
    }
}
