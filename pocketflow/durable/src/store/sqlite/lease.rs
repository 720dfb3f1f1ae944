//! Writing to a run as its one driver, and letting it go.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pocketflow_core::base::{Amounts, Error, Key, lock};
use pocketflow_core::runtime::hooks::Saving;
use pocketflow_json::KeyScheme;

use super::db::{Db, Topic};
use super::queue::{FirstLook, Queue};
use super::runs::Run;
use super::steps::Tip;
use super::work::PieceRows;
use crate::backend::{GateChanges, Lease, Released, Reply, Standing};
use crate::saved::{Gate, Piece, RecordingRow, SavedGate, Stage, Step, Tries, Writer};
use crate::store::amounts::amounts_to_text;
use crate::store::fault::Fault;
use crate::store::refusals;

/// Writes to one run, for as long as the run's `lease_token` column holds this number.
pub(super) struct RunWriter {
    queue: Queue,
    run: i64,
    lease: i64,
    key: Key,
    key_scheme: KeyScheme,
    /// Of the states that it saves.
    version: u32,
    /// Whether the step in flight may have pieces, gates or tries to remove.
    has_work: AtomicBool,
    has_tries: AtomicBool,
    has_deaths: AtomicBool,
    tip: Arc<Mutex<Tip>>,
    piece_rows: Arc<Mutex<PieceRows>>,
    attached: Mutex<Vec<RecordingRow>>,
}

struct Held {
    writer: Arc<RunWriter>,
    /// Whether the run bears this store's mark, which a drop must then remove.
    is_marked: bool,
}

impl Lease for Held {
    fn key(&self) -> Key {
        self.writer.key
    }

    fn key_scheme(&self) -> KeyScheme {
        self.writer.key_scheme
    }

    fn writer(&self) -> Arc<dyn Writer> {
        Arc::clone(&self.writer) as _
    }

    fn interruption(&self) -> BoxFuture<'static, Option<Error>> {
        let RunWriter { run, lease, .. } = *self.writer;
        // A store that fails shows in the run's next write.
        let look = move |db: &Db| {
            let is_cancelled = matches!(db.is_cancelled(run, lease), Ok(Some(true)));
            Ok(is_cancelled.then_some(()))
        };
        let queue = &self.writer.queue;
        let cancelled = queue.watch(Topic::Run(run), FirstLook::OnChange, look);
        Box::pin(async move {
            if cancelled.await.is_err() {
                std::future::pending::<()>().await;
            }
            None
        })
    }

    fn release(mut self: Box<Self>, standing: Standing, mut gates: GateChanges) -> Reply<Released> {
        let refusal = gates.refusal.take();
        let released = self.writer.write(move |db, run| {
            db.change_gates(run, &gates)?;
            if let Standing::Failed(_) = standing {
                db.clear_tries(run)?;
            }
            db.free(run, &standing, refusal.as_ref())
        });
        Box::pin(async move {
            let released = released.await?;
            self.is_marked = false;
            Ok(released)
        })
    }

    fn released_by_last_step(mut self: Box<Self>) {
        self.is_marked = false;
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.is_marked {
            self.writer
                .queue
                .abandon(self.writer.run, self.writer.lease);
        }
    }
}

impl Db {
    /// Gives `None` if the driver with this `lease` no longer has the run.
    fn is_cancelled(&self, run: i64, lease: i64) -> Result<Option<bool>, Fault> {
        let sql = "SELECT status = 'cancelled' FROM runs WHERE run = ? AND lease_token = ?";
        self.value(sql, (run, lease))
    }
}

impl RunWriter {
    pub(super) fn new(queue: Queue, run: &Run, tip: Tip, version: u32) -> Self {
        Self {
            queue,
            run: run.row,
            lease: run.lease,
            key: run.key,
            key_scheme: run.key_scheme,
            version,
            has_work: AtomicBool::new(false),
            has_tries: AtomicBool::new(false),
            has_deaths: AtomicBool::new(run.deaths > 0),
            tip: Arc::new(Mutex::new(tip)),
            piece_rows: Arc::default(),
            attached: Mutex::default(),
        }
    }

    /// Adds what earlier drivers have saved of the step in flight.
    pub(super) fn with_work(self, piece_rows: PieceRows, has_work: bool, has_tries: bool) -> Self {
        *lock(&self.piece_rows) = piece_rows;
        self.has_work.store(has_work, Relaxed);
        self.has_tries.store(has_tries, Relaxed);
        self
    }

    pub(super) fn into_lease(self, is_marked: bool) -> Box<dyn Lease> {
        let writer = Arc::new(self);
        Box::new(Held { writer, is_marked })
    }

    /// Queues `work`, which runs only if this driver still has the run. It may be done again after
    /// a rollback.
    fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&Db, i64) -> Result<T, Fault> + Send + 'static,
    ) -> Saving<T> {
        let (run, lease) = (self.run, self.lease);
        // The lock is held until the write is queued, so that rows are written in order.
        let mut attached = lock(&self.attached);
        let rows = std::mem::take(&mut *attached);
        let written = self.queue.write_repeatable(move |db| {
            let is_cancelled = db.is_cancelled(run, lease)?.ok_or_else(refusals::lost)?;
            rows.iter()
                .try_for_each(|row| db.put_recording_row(run, row))?;
            work(db, run).map(|result| (!is_cancelled).then_some(result))
        });
        Box::pin(written.map(move |written| written?.ok_or_else(refusals::was_cancelled)))
    }
}

impl Writer for RunWriter {
    fn save_step(&self, step: Step) -> Saving {
        let tip = Arc::clone(&self.tip);
        let has_work = self.has_work.swap(false, Relaxed);
        self.has_tries.store(false, Relaxed);
        let is_last = matches!(step.stage, Stage::Done(..));
        let step = lock(&tip).prepare(step, self.version);
        self.write(move |db, run| {
            if is_last {
                db.free(run, &Standing::Finished, None)?;
            }
            db.append_step(run, &mut lock(&tip), &step)?;
            if has_work { db.clear_run(run) } else { Ok(()) }
        })
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        let rows = Arc::clone(&self.piece_rows);
        self.has_work.store(true, Relaxed);
        let has_tries = self.has_tries.load(Relaxed);
        let clears_deaths = piece.is_progress() && self.has_deaths.swap(false, Relaxed);
        self.write(move |db, run| {
            if clears_deaths {
                db.execute("UPDATE runs SET deaths = 0 WHERE run = ?", [run])?;
            }
            db.clear_owned_by(run, piece.id.key, has_tries)?;
            db.put_piece(run, &mut lock(&rows), &piece)
        })
    }

    fn save_gate(&self, gate: Gate) -> Saving<SavedGate> {
        self.has_work.store(true, Relaxed);
        self.write(move |db, run| db.save_gate(run, gate.clone()))
    }

    fn save_tries(&self, tries: Tries) -> Saving {
        self.has_work.store(true, Relaxed);
        self.has_tries.store(true, Relaxed);
        self.write(move |db, run| db.put_tries(run, &tries))
    }

    fn save_spent(&self, totals: &Amounts) -> Saving {
        let (sql, totals) = (
            "UPDATE runs SET spent = ? WHERE run = ?",
            amounts_to_text(totals),
        );
        self.write(move |db, run| db.execute(sql, (&totals, run)).map(drop))
    }

    fn attach(&self, row: RecordingRow) {
        lock(&self.attached).push(row);
    }
}
