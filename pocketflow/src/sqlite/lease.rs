//! Claiming a run, writing to it as its one driver, and letting it go.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::rows::{PieceRows, Tip};
use super::runs::status_columns;
use super::worker::{Db, Queue, Reply};
use super::{Fault, RunName, Sqlite};
use crate::error::Error;
use crate::journal::{Gate, Piece, Saving, Stage, Step, Store};
use crate::key::Key;
use crate::outcome::Status;
use crate::watch::lock;

/// A run as it was read, without a claim on it.
pub(crate) struct Loaded {
    pub(crate) ticket: Ticket,
    pub(crate) status: Status,
    pub(crate) stage: Stage,
    pub(crate) state: Vec<u8>,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) gates: Vec<Gate>,
}

/// Good for a claim, as long as nobody else has claimed the run since it was read.
pub(crate) struct Ticket {
    run: i64,
    lease: i64,
    key: Key,
    /// Whether the run still bore the mark of a driver that seemed dead.
    is_takeover: bool,
    has_work: bool,
    tip: Tip,
    piece_rows: PieceRows,
}

/// The right to write to a run. Dropping it frees the run, as a crash would.
pub(crate) struct Lease {
    writer: Arc<Writer>,
    key: Key,
    is_held: bool,
}

struct Writer {
    queue: Queue,
    run: i64,
    lease: i64,
    /// Whether the step in flight may have pieces or gates to remove.
    has_work: AtomicBool,
    tip: Arc<Mutex<Tip>>,
    piece_rows: Arc<Mutex<PieceRows>>,
}

impl Sqlite {
    pub(crate) fn load(&self, name: RunName) -> Reply<Loaded> {
        self.0.queue.read(move |db| {
            let run = db.idle_run(&name)?;
            let (Step { stage, state, .. }, tip) = db.step(run.last_step)?;
            let mut piece_rows = PieceRows::new();
            let pieces = db.pieces(run.row, &mut piece_rows)?;
            let gates = db.gates(run.row)?;
            Ok(Loaded {
                ticket: Ticket {
                    run: run.row,
                    lease: run.lease,
                    key: run.key,
                    is_takeover: run.has_driver,
                    has_work: !(pieces.is_empty() && gates.is_empty()),
                    tip,
                    piece_rows,
                },
                status: run.status,
                stage,
                state,
                pieces,
                gates,
            })
        })
    }

    /// Stores a new run. Unless `drives` is set, the lease is not held.
    pub(crate) fn create(
        &self,
        name: RunName,
        stage: Stage,
        state: Vec<u8>,
        drives: bool,
    ) -> Reply<Lease> {
        let queue = self.0.queue.clone();
        let mut tip = Tip::at(0);
        let first = tip.prepare(Step {
            path: String::new(),
            action: String::new(),
            stage,
            state,
        });
        self.0.queue.write(move |db| {
            let driver = drives.then(|| db.drivers.own()).transpose()?;
            let run = db.insert_run(&name, &mut tip, first, driver)?;
            Ok(Lease::new(
                queue,
                Ticket {
                    run: run.row,
                    lease: run.lease,
                    key: run.key,
                    is_takeover: false,
                    has_work: false,
                    tip,
                    piece_rows: PieceRows::new(),
                },
                drives,
            ))
        })
    }

    /// Makes a run `Ready` and saves the `answered` gate. Gives `None` if the ticket is out of date.
    pub(crate) fn claim(
        &self,
        ticket: Ticket,
        answered: Option<Gate>,
        drives: bool,
    ) -> Reply<Option<Lease>> {
        let queue = self.0.queue.clone();
        self.0.queue.write(move |db| {
            let lease = Key::random().short();
            if ticket.is_takeover {
                // The old driver may have written since the run was read. Shut it out, then read again.
                let sql = "UPDATE runs SET driver = NULL, lease = ? WHERE run = ? AND lease = ?";
                return db.execute(sql, (lease, ticket.run, ticket.lease)).map(|_| None);
            }
            let driver = drives.then(|| db.drivers.own()).transpose()?;
            let sql = "UPDATE runs SET status = 'ready', message = NULL, driver = ?, lease = ? WHERE run = ? AND lease = ? ";
            if db.execute(sql, (driver, lease, ticket.run, ticket.lease))? == 0 {
                return Ok(None);
            }
            answered.iter().try_for_each(|gate| db.put_gate(ticket.run, gate))?;
            Ok(Some(Lease::new(queue, Ticket { lease, ..ticket }, drives)))
        })
    }
}

impl Lease {
    fn new(
        queue: Queue,
        Ticket {
            run,
            lease,
            key,
            has_work,
            tip,
            piece_rows,
            ..
        }: Ticket,
        is_held: bool,
    ) -> Self {
        Self {
            writer: Arc::new(Writer {
                queue,
                run,
                lease,
                has_work: AtomicBool::new(has_work),
                tip: Arc::new(Mutex::new(tip)),
                piece_rows: Arc::new(Mutex::new(piece_rows)),
            }),
            key,
            is_held,
        }
    }

    pub(crate) fn key(&self) -> Key {
        self.key
    }

    pub(crate) fn store(&self) -> Arc<dyn Store> {
        Arc::clone(&self.writer) as _
    }

    /// Saves how the run stands, with `questions` open, and frees it.
    pub(crate) async fn release(
        mut self,
        status: Status,
        questions: Questions,
    ) -> Result<(), Error> {
        let released = self.writer.write(move |db, run| {
            let (Questions::Only(gates) | Questions::Also(gates)) = &questions;
            if matches!(questions, Questions::Only(_)) {
                db.execute("DELETE FROM gates WHERE run = ? AND answer IS NULL", [run])?;
            }
            gates.iter().try_for_each(|gate| db.put_gate(run, gate))?;
            db.free(run, &status)
        });
        released.await?;
        self.is_held = false;
        Ok(())
    }

    /// Saving a flow's last step has freed the run in the same commit.
    pub(crate) fn released_by_last_step(mut self) {
        self.is_held = false;
    }
}

/// The questions that are open when a driver lets go of a run.
pub(crate) enum Questions {
    /// The driver went as far as it could, so it has met them all.
    Only(Vec<Gate>),
    /// It stopped early, so those that were open before stay open.
    Also(Vec<Gate>),
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.is_held {
            self.writer
                .queue
                .abandon(self.writer.run, self.writer.lease);
        }
    }
}

impl Db {
    fn free(&self, run: i64, status: &Status) -> Result<(), Fault> {
        let (status, message) = status_columns(status);
        self.execute(
            "UPDATE runs SET status = ?, message = ?, driver = NULL WHERE run = ?",
            (status, message, run),
        )
        .map(drop)
    }
}

impl Writer {
    /// Queues `work`, which runs only if this driver still has the run.
    fn write(&self, work: impl FnOnce(&Db, i64) -> Result<(), Fault> + Send + 'static) -> Saving {
        let (run, lease) = (self.run, self.lease);
        self.queue.write(move |db| {
            let sql = "SELECT 1 FROM runs WHERE run = ? AND lease = ?";
            if db.rows::<(i64,)>(sql, (run, lease))?.is_empty() {
                return Err(Fault::broken(
                    "this driver has lost its run, which another has taken over or deleted",
                ));
            }
            work(db, run)
        })
    }
}

impl Store for Writer {
    fn save_step(&self, step: Step) -> Saving {
        let tip = Arc::clone(&self.tip);
        let has_work = self.has_work.swap(false, Relaxed);
        let is_last = matches!(step.stage, Stage::Done(_));
        let step = lock(&tip).prepare(step);
        self.write(move |db, run| {
            if is_last {
                db.free(run, &Status::Finished)?;
            }
            let row = db.insert_step(&mut lock(&tip), step)?;
            db.execute("UPDATE runs SET last_step = ? WHERE run = ?", (row, run))?;
            if has_work {
                db.clear(run, None)
            } else {
                Ok(())
            }
        })
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        let rows = Arc::clone(&self.piece_rows);
        self.has_work.store(true, Relaxed);
        self.write(move |db, run| {
            db.clear(run, Some(piece.key))?;
            db.put_piece(run, &mut lock(&rows), &piece)
        })
    }

    fn save_gate(&self, gate: Gate) -> Saving {
        self.has_work.store(true, Relaxed);
        self.write(move |db, run| db.put_gate(run, &gate))
    }
}
