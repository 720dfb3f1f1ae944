//! Reading a run in order to go on with it, and claiming it.

use super::db::Db;
use super::lease::RunWriter;
use super::queue::Queue;
use super::runs::Row;
use super::steps::Tip;
use super::work::PieceRows;
use crate::backend::{Claim, Lease, Loaded, Reply, SavedRun, Ticket, Versioned};
use crate::journal::Arrivals;
use crate::rules::time::to_time;
use crate::rules::{Command, RunName, Seen, Verdict, check_free};
use crate::saved::{Piece, Stage, Step, StepSpan};
use crate::store::fault::Fault;

/// A run that has been read but not claimed.
struct Unclaimed {
    queue: Queue,
    name: RunName,
    row: Row,
    tip: Tip,
    piece_rows: PieceRows,
    /// Whether the step in flight has pieces, gates or tries.
    has_work: bool,
    has_tries: bool,
}

impl Db {
    /// Reads all of a run but its pieces.
    pub(super) fn saved_run(&self, row: &Row) -> Result<(SavedRun, Tip), Fault> {
        let (number, header, now) = (row.number, &row.run.header, self.clock.now());
        let (step, version, tip) = self.step(row.run.last_step)?;
        let mut arrivals = Arrivals {
            now: Some(to_time(now)),
            ..Arrivals::default()
        };
        if header.queued_signals > 0 {
            self.add_queued_signals(number, &mut arrivals)?;
        }
        let (spent, budget) = self.amounts(number)?;
        let saved = SavedRun {
            spent,
            budget,
            options: self.options(number)?,
            group: self.group(number)?,
            standing: row.standing.clone(),
            is_driven: row.run.is_driven(),
            deaths: header.deaths,
            refusal: header.refusal.clone(),
            steps: StepSpan {
                first_kept: self.first_kept_step(number)?,
                last: tip.number(),
            },
            stage: step.stage,
            state: Versioned {
                bytes: step.state,
                version,
            },
            pieces: Vec::new(),
            piece_versions: Default::default(),
            key_scheme: row.key_scheme,
            gates: self.gates(number)?,
            tries: self.tries(number, now)?,
            arrivals,
        };
        Ok((saved, tip))
    }

    pub(super) fn saved_run_with_pieces(&self, name: &RunName) -> Result<SavedRun, Fault> {
        let row = self.run(name)?;
        let (mut saved, _) = self.saved_run(&row)?;
        self.add_pieces(row.number, &mut saved).map(|_| saved)
    }

    /// This store's number, if the claim is for a driver.
    fn driver_of(&mut self, claim: &Claim) -> Result<Option<i64>, Fault> {
        Ok(claim.drives.then(|| self.drivers.own()).transpose()?)
    }
}

pub(super) fn load(queue: &Queue, name: RunName) -> Reply<Loaded> {
    let writes = queue.clone();
    queue.read(move |db| {
        let row = db.run(&name)?;
        check_free(&name, row.run.is_driven())?;
        let (mut saved, tip) = db.saved_run(&row)?;
        let piece_rows = db.add_pieces(row.number, &mut saved)?;
        let has_tries = !saved.tries.is_empty();
        let ticket = Box::new(Unclaimed {
            queue: writes,
            name,
            row,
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
        let driver = db.driver_of(&claim)?;
        let row = db.insert_run(&name, &mut tip, &first, driver, &claim.marks)?;
        db.put_graph(&name, &claim)?;
        if let Some(signal) = claim.first_signal {
            db.command(&name, &Command::Send(signal))?;
        }
        Ok(RunWriter::new(writes, name, &row, tip, claim.version).into_lease(claim.drives))
    })
}

impl Unclaimed {
    fn seen(&self) -> Seen {
        Seen::of(&self.row.run.header, self.row.run.last_step)
    }
}

impl Ticket for Unclaimed {
    fn claim(mut self: Box<Self>, claim: Claim) -> Reply<Option<Box<dyn Lease>>> {
        self.queue.clone().write(move |db| {
            let (number, command) = (
                self.row.number,
                claim.command(self.seen(), db.driver_of(&claim)?),
            );
            let Some(run) = db.header(number)? else {
                return Ok(None);
            };
            let put_graph = || db.put_graph(&self.name, &claim).map(|()| None);
            let (header, verdict) = db.carry_out(&self.name, number, run, &command, put_graph)?;
            if let Verdict::Stale = verdict {
                return Ok(None);
            }
            self.row.run.header = header;
            let writer = RunWriter::new(self.queue, self.name, &self.row, self.tip, claim.version);
            let writer = writer.with_work(self.piece_rows, self.has_work, self.has_tries);
            Ok(Some(writer.into_lease(claim.drives)))
        })
    }

    fn edit(
        mut self: Box<Self>,
        stage: Stage,
        state: Versioned,
        pieces: Vec<Piece>,
    ) -> Reply<Option<()>> {
        let step = (self.tip).prepare(Step::edit(stage, state.bytes), state.version);
        self.queue.clone().write(move |db| {
            let (number, command) = (self.row.number, Command::Edit(self.seen()));
            let Some(run) = db.header(number)? else {
                return Ok(None);
            };
            let add_step = || {
                for piece in &pieces {
                    db.put_piece(number, &mut self.piece_rows, piece, state.version)?;
                }
                db.insert_step(Some(number), &mut self.tip, &step).map(Some)
            };
            let (_, verdict) = db.carry_out(&self.name, number, run, &command, add_step)?;
            Ok(matches!(verdict, Verdict::Done).then_some(()))
        })
    }
}
