//! Claiming a run, writing to it as its one driver, and letting it go.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::db::Db;
use super::queue::Queue;
use super::runs::{Run, status_columns};
use super::steps::Tip;
use super::work::PieceRows;
use crate::base::encoding::KeyScheme;
use crate::base::{Key, lock};
use crate::durable::backend::{GateChanges, Lease, Loaded, Reply, RunName, Ticket};
use crate::record::{Gate, Piece, Saving, Stage, Status, Step, Writer};
use crate::store::fault::Fault;

/// Writes to one run, for as long as the run's `lease_token` column holds this number.
struct RunWriter {
    queue: Queue,
    run: i64,
    lease: i64,
    key: Key,
    key_scheme: KeyScheme,
    /// Whether the step in flight may have pieces or gates to remove.
    has_work: AtomicBool,
    tip: Arc<Mutex<Tip>>,
    piece_rows: Arc<Mutex<PieceRows>>,
}

/// A run that has been read but not claimed.
struct Unclaimed {
    writer: RunWriter,
    /// Whether the run still bore the mark of a driver that seemed dead.
    is_takeover: bool,
}

struct Claim {
    writer: Arc<RunWriter>,
    /// Whether the run bears this store's mark, which a drop must then remove.
    is_held: bool,
}

pub(super) fn load(queue: &Queue, name: RunName) -> Reply<Loaded> {
    let writes = queue.clone();
    queue.read(move |db| {
        let run = db.idle_run(&name)?;
        let (Step { stage, state, .. }, tip) = db.step(run.last_step)?;
        let writer = RunWriter::new(writes, &run, tip);
        let pieces = db.pieces(run.row, &mut lock(&writer.piece_rows))?;
        let gates = db.gates(run.row)?;
        writer
            .has_work
            .store(!(pieces.is_empty() && gates.is_empty()), Relaxed);
        let is_takeover = run.has_driver;
        Ok(Loaded {
            ticket: Box::new(Unclaimed {
                writer,
                is_takeover,
            }),
            status: run.status,
            stage,
            state,
            pieces,
            gates,
        })
    })
}

pub(super) fn create(
    queue: &Queue,
    name: RunName,
    stage: Stage,
    state: Vec<u8>,
    drives: bool,
) -> Reply<Box<dyn Lease>> {
    let writes = queue.clone();
    let mut tip = Tip::at(0);
    let first = tip.prepare(Step {
        path: String::new(),
        action: String::new(),
        stage,
        state,
    });
    queue.write(move |db| {
        let driver = drives.then(|| db.drivers.own()).transpose()?;
        let run = db.insert_run(&name, &mut tip, first, driver)?;
        Ok(RunWriter::new(writes, &run, tip).into_lease(drives))
    })
}

impl Ticket for Unclaimed {
    fn claim(
        self: Box<Self>,
        answered: Option<Gate>,
        drives: bool,
    ) -> Reply<Option<Box<dyn Lease>>> {
        let Self {
            writer,
            is_takeover,
        } = *self;
        writer.queue.clone().write(move |db| {
            let (run, old, lease) = (writer.run, writer.lease, Key::random().short());
            if is_takeover {
                // The old driver may have written since the run was read. Shut it out, then read again.
                let sql = "UPDATE runs SET driver = NULL, lease_token = ? WHERE run = ? AND lease_token = ?";
                return db.execute(sql, (lease, run, old)).map(|_| None);
            }
            let driver = drives.then(|| db.drivers.own()).transpose()?;
            let sql = "UPDATE runs SET status = 'ready', message = NULL, driver = ?, lease_token = ?
                       WHERE run = ? AND lease_token = ?";
            if db.execute(sql, (driver, lease, run, old))? == 0 {
                return Ok(None);
            }
            answered
                .iter()
                .try_for_each(|gate| db.put_gate(run, gate))?;
            Ok(Some(RunWriter { lease, ..writer }.into_lease(drives)))
        })
    }
}

impl Lease for Claim {
    fn key(&self) -> Key {
        self.writer.key
    }

    fn key_scheme(&self) -> KeyScheme {
        self.writer.key_scheme
    }

    fn writer(&self) -> Arc<dyn Writer> {
        Arc::clone(&self.writer) as _
    }

    fn release(mut self: Box<Self>, status: Status, gates: GateChanges) -> Reply<()> {
        let released = self.writer.write(move |db, run| {
            for (owner, key) in gates.withdrawn {
                let sql = "DELETE FROM gates WHERE run = ? AND owner = ? AND key = ?";
                db.execute(sql, (run, owner.to_bytes(), key.to_bytes()))?;
            }
            gates
                .put
                .iter()
                .try_for_each(|gate| db.put_gate(run, gate))?;
            db.free(run, &status)
        });
        Box::pin(async move {
            released.await?;
            self.is_held = false;
            Ok(())
        })
    }

    fn released_by_last_step(mut self: Box<Self>) {
        self.is_held = false;
    }
}

impl Drop for Claim {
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

impl RunWriter {
    fn new(queue: Queue, run: &Run, tip: Tip) -> Self {
        Self {
            queue,
            run: run.row,
            lease: run.lease,
            key: run.key,
            key_scheme: run.key_scheme,
            has_work: AtomicBool::new(false),
            tip: Arc::new(Mutex::new(tip)),
            piece_rows: Arc::default(),
        }
    }

    fn into_lease(self, is_held: bool) -> Box<dyn Lease> {
        let writer = Arc::new(self);
        Box::new(Claim { writer, is_held })
    }

    /// Queues `work`, which runs only if this driver still has the run.
    fn write(&self, work: impl FnOnce(&Db, i64) -> Result<(), Fault> + Send + 'static) -> Saving {
        let (run, lease) = (self.run, self.lease);
        self.queue.write(move |db| {
            let sql = "SELECT 1 FROM runs WHERE run = ? AND lease_token = ?";
            if db.rows::<(i64,)>(sql, (run, lease))?.is_empty() {
                return Err(Fault::broken(
                    "this driver has lost its run, which another has taken over or deleted",
                ));
            }
            work(db, run)
        })
    }
}

impl Writer for RunWriter {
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
            if has_work { db.clear_run(run) } else { Ok(()) }
        })
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        let rows = Arc::clone(&self.piece_rows);
        self.has_work.store(true, Relaxed);
        self.write(move |db, run| {
            db.clear_owned_by(run, piece.id.key)?;
            db.put_piece(run, &mut lock(&rows), &piece)
        })
    }

    fn save_gate(&self, gate: Gate) -> Saving {
        self.has_work.store(true, Relaxed);
        self.write(move |db, run| db.put_gate(run, &gate))
    }
}
