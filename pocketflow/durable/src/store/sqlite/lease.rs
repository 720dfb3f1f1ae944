//! Writing to a run as its one driver, and letting it go.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use pocketflow_core::base::{Error, Key, lock};
use pocketflow_core::runtime::hooks::Saving;

use super::db::{Db, Topic};
use super::drivers::Abandoned;
use super::queue::{FirstLook, JobKind, Queue};
use super::runs::Row;
use super::steps::Tip;
use super::work::PieceRows;
use crate::backend::{Lease, Reply};
use crate::rules::{Command, GateChanges, Header, Released, RunName, Standing, Verdict, Write};
use crate::saved::{
    EventRow, EventWriter, Gate, GateId, Piece, RecordingRow, SavedGate, Stage, Step, Tries, Writer,
};
use crate::store::fault::Fault;
use crate::store::refusals;

/// Writes to one run, for as long as the run has this `lease`.
pub(super) struct RunWriter {
    queue: Queue,
    name: RunName,
    run: i64,
    lease: i64,
    key: Key,
    /// Of the states that it saves.
    version: u32,
    /// Whether the step in flight may have pieces, gates or tries to remove.
    has_work: AtomicBool,
    has_tries: AtomicBool,
    tip: Arc<Mutex<Tip>>,
    piece_rows: Arc<Mutex<PieceRows>>,
    attached: Mutex<Vec<RecordingRow>>,
    events: Mutex<Events>,
    unused: Mutex<Vec<GateId>>,
}

#[derive(Default)]
struct Events {
    attached: Vec<EventRow>,
    /// The last row of the previous write, which nobody may have waited for.
    unconfirmed: Option<EventRow>,
}

struct Held {
    writer: Arc<RunWriter>,
    /// Whether the run bears this store's mark, which a drop must then remove.
    is_marked: bool,
}

impl Lease for Held {
    fn id(&self) -> i64 {
        self.writer.lease
    }

    fn key(&self) -> Key {
        self.writer.key
    }

    fn writer(&self) -> Arc<dyn Writer> {
        Arc::clone(&self.writer) as _
    }

    fn event_writer(&self) -> Arc<dyn EventWriter> {
        Arc::clone(&self.writer) as _
    }

    fn interruption(&self) -> BoxFuture<'static, Option<Error>> {
        let RunWriter { run, lease, .. } = *self.writer;
        // A store that fails shows in the run's next write.
        let look = move |db: &Db| {
            let header = db.header(run).ok().flatten().map(|run| run.header);
            let is_cancelled =
                |header: &Header| matches!(header.standing, Standing::Cancelled { .. });
            Ok(header
                .filter(|header| header.lease == lease && is_cancelled(header))
                .map(drop))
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

    fn release(mut self: Box<Self>, standing: Standing, gates: GateChanges) -> Reply<Released> {
        let written = (self.writer).write(Write::Release(standing, gates.into()), |_, _| Ok(None));
        Box::pin(async move {
            let released = written.await?.into_released();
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
            let RunWriter {
                queue,
                name,
                run,
                lease,
                ..
            } = &*self.writer;
            queue.abandon(Abandoned {
                name: name.clone(),
                run: *run,
                lease: *lease,
                after_writes: 0,
            });
        }
    }
}

impl RunWriter {
    pub(super) fn new(queue: Queue, name: RunName, row: &Row, tip: Tip, version: u32) -> Self {
        Self {
            queue,
            name,
            run: row.number,
            lease: row.run.header.lease,
            key: row.key,
            version,
            has_work: AtomicBool::new(false),
            has_tries: AtomicBool::new(false),
            tip: Arc::new(Mutex::new(tip)),
            piece_rows: Arc::default(),
            attached: Mutex::default(),
            events: Mutex::default(),
            unused: Mutex::default(),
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

    /// Queues a write. If this driver still has the run, `add_rows` adds what the rules do not see,
    /// and gives the row of any new step. It may be done again after a rollback.
    fn write(
        &self,
        write: Write,
        add_rows: impl Fn(&Db, i64) -> Result<Option<i64>, Fault> + Send + 'static,
    ) -> Saving<Verdict> {
        let (name, number) = (self.name.clone(), self.run);
        let is_release = matches!(write, Write::Release(..));
        let command = Command::Write(self.lease, write);
        // The lock is held until the write is queued, so that rows are written in order.
        let mut attached = lock(&self.attached);
        let rows = std::mem::take(&mut *attached);
        let (events, unconfirmed) = {
            let events = &mut *lock(&self.events);
            let last = events.attached.last().cloned();
            let unconfirmed = std::mem::replace(&mut events.unconfirmed, last);
            (std::mem::take(&mut events.attached), unconfirmed)
        };
        let written = self.queue.write_repeatable(JobKind::Repeatable, move |db| {
            let run = db.header(number)?.ok_or_else(refusals::lost)?;
            let last_step = run.last_step;
            let add_rows = || {
                // No work is saved without its output, but a run can always be let go.
                if let Some(row) = unconfirmed.as_ref().filter(|_| !is_release) {
                    db.check_events_saved(number, row)?;
                }
                db.put_events(number, last_step, &events)?;
                (rows.iter()).try_for_each(|row| db.put_recording_row(number, row))?;
                add_rows(db, number)
            };
            match db.carry_out(&name, number, run, &command, add_rows)? {
                (_, Verdict::Lost) => Err(refusals::lost()),
                (_, verdict) => Ok(verdict),
            }
        });
        Box::pin(written.map(|written| match written? {
            Verdict::Cancelled => Err(refusals::was_cancelled()),
            verdict => Ok(verdict),
        }))
    }

    /// The same for a write that adds no step, and has no result.
    fn write_rows(
        &self,
        write: Write,
        add_rows: impl Fn(&Db, i64) -> Result<(), Fault> + Send + 'static,
    ) -> Saving {
        let written = self.write(write, move |db, run| add_rows(db, run).map(|()| None));
        Box::pin(written.map_ok(drop))
    }
}

impl Writer for RunWriter {
    fn save_step(&self, step: Step) -> Saving {
        let tip = Arc::clone(&self.tip);
        let has_work = self.has_work.swap(false, Relaxed);
        self.has_tries.store(false, Relaxed);
        let is_last = matches!(step.stage, Stage::Done(..));
        let first_kept = step.first_kept;
        let step = lock(&tip).prepare(step, self.version);
        let unused = std::mem::take(&mut *lock(&self.unused));
        let written = self.write(Write::Step { is_last, unused }, move |db, run| {
            if has_work {
                db.clear_run(run)?;
            }
            let row = db.insert_step(Some(run), &mut lock(&tip), &step)?;
            if let Some(first) = first_kept {
                db.trim(run, row, first.cast_signed())?;
            }
            Ok(Some(row))
        });
        // The run waits for this write, and the rows of a saved step may be removed.
        lock(&self.events).unconfirmed = None;
        Box::pin(written.map_ok(drop))
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        let (rows, version) = (Arc::clone(&self.piece_rows), self.version);
        self.has_work.store(true, Relaxed);
        let (has_tries, is_progress) = (self.has_tries.load(Relaxed), piece.is_progress());
        let unused = std::mem::take(&mut *lock(&self.unused));
        self.write_rows(
            Write::Piece {
                is_progress,
                unused,
            },
            move |db, run| {
                db.clear_owned_by(run, piece.id.key, has_tries)?;
                db.put_piece(run, &mut lock(&rows), &piece, version)
            },
        )
    }

    fn save_gate(&self, gate: Gate, passed_over: Option<i64>) -> Saving<SavedGate> {
        self.has_work.store(true, Relaxed);
        let written = self.write(Write::Gate(gate.into(), passed_over), |_, _| Ok(None));
        Box::pin(written.map_ok(Verdict::into_gate))
    }

    fn note_unused(&self, gates: Vec<GateId>) {
        lock(&self.unused).extend(gates);
    }

    fn save_tries(&self, tries: Tries) -> Saving {
        self.has_work.store(true, Relaxed);
        self.has_tries.store(true, Relaxed);
        self.write_rows(Write::Other, move |db, run| db.put_tries(run, &tries))
    }

    fn attach(&self, row: RecordingRow) {
        lock(&self.attached).push(row);
    }
}

impl EventWriter for RunWriter {
    fn attach_events(&self, row: EventRow) {
        lock(&self.events).attached.push(row);
    }

    fn flush(&self) -> Saving {
        self.write_rows(Write::Other, |_, _| Ok(()))
    }
}
