//! Writing to a run as its one driver, and letting it go.

use std::collections::{HashMap, HashSet};
use std::future::ready;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, Either, select};
use futures_util::{FutureExt, TryFutureExt};
use pocketflow_core::base::{Error, Key, lock};
use pocketflow_core::runtime::hooks::Saving;

use super::client::{Client, News};
use super::job::{Action, Job, NewPiece, Rows};
use super::presence::Term;
use super::steps::Tip;
use super::watch::Want;
use crate::backend::{Lease, Reply, SavedRun};
use crate::rules::{Command, GateChanges, Released, RunName, Standing, Verdict, Write};
use crate::saved::{
    EventRow, EventWriter, Gate, GateId, Piece, RecordingRow, SavedGate, Stage, Step, Tries, Writer,
};
use crate::store::fault::Fault;
use crate::store::refusals;

/// Writes to one run, for as long as the run has this `token` and the `term` lasts.
pub(super) struct RunWriter {
    pub(super) client: Arc<Client>,
    pub(super) run: RunName,
    pub(super) token: i64,
    /// A run that is only enqueued has none.
    pub(super) term: Option<Arc<Term>>,
    pub(super) key: Key,
    /// Of the states that it saves.
    pub(super) version: u32,
    pub(super) tip: Mutex<Tip>,
    pub(super) progress: Mutex<Progress>,
    /// Whether one of its writes has failed.
    pub(super) has_failed: Arc<AtomicBool>,
}

/// What a driver has queued so far.
#[derive(Default)]
pub(super) struct Progress {
    /// The count of saves that the run has once all of that is written.
    saves: i64,
    /// Each owner of pieces, gates or tries in the step in flight, with the keys of its pieces.
    owners: HashMap<Key, HashSet<Key>>,
    /// Rows of the recording that go with the next write.
    attached: Vec<RecordingRow>,
    events: Vec<EventRow>,
    /// The gates that the next step or piece removes unused.
    unused: Vec<GateId>,
}

impl Progress {
    pub(super) fn of(saved: &SavedRun, saves: i64) -> Self {
        let mut owners = HashMap::<_, HashSet<_>>::new();
        for piece in &saved.pieces {
            owners
                .entry(piece.id.owner)
                .or_default()
                .insert(piece.id.key);
        }
        let of_gates = saved.gates.iter().map(|gate| gate.owner);
        for owner in of_gates.chain(saved.tries.iter().map(|tries| tries.owner)) {
            owners.entry(owner).or_default();
        }
        Self {
            saves,
            owners,
            ..Self::default()
        }
    }

    /// Notes what a write adds, and makes it remove the work that it replaces.
    fn note(&mut self, write: &Write, rows: &mut Rows) {
        match (write, rows.pieces.first(), &rows.tries) {
            (Write::Step { .. }, ..) => {
                rows.clears_work = !std::mem::take(&mut self.owners).is_empty()
            }
            (Write::Gate(gate, _), ..) => _ = self.owners.entry(gate.owner).or_default(),
            (_, _, Some(tries)) => _ = self.owners.entry(tries.owner).or_default(),
            (_, Some(NewPiece { piece, .. }), _) => {
                let mut keys = vec![piece.id.key];
                while let Some(key) = keys.pop() {
                    if let Some(owned) = self.owners.remove(&key) {
                        rows.cleared_owners.push(key);
                        keys.extend(owned);
                    }
                }
                let siblings = self.owners.entry(piece.id.owner).or_default();
                siblings.insert(piece.id.key);
            }
            _ => {}
        }
        rows.recording = std::mem::take(&mut self.attached);
        rows.events = std::mem::take(&mut self.events);
        self.saves += 1;
    }
}

/// It exists from before its claim is sent, so that a claim whose reply is lost is undone too.
pub(super) struct Held {
    writer: Arc<RunWriter>,
    /// Whether the run may bear this store's mark, which a drop must then remove.
    is_marked: bool,
}

impl Held {
    pub(super) fn new(writer: RunWriter) -> Box<Self> {
        if let Some(term) = &writer.term {
            lock(&term.tokens).insert(writer.token);
        }
        Box::new(Self {
            is_marked: writer.term.is_some(),
            writer: Arc::new(writer),
        })
    }

    /// Notes that the claim was refused.
    pub(super) fn void(mut self) {
        self.is_marked = false;
    }
}

impl Lease for Held {
    fn id(&self) -> i64 {
        self.writer.token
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
        let RunWriter {
            client,
            run,
            token,
            term,
            ..
        } = &*self.writer;
        let cancelled = client.watches.add(run.clone(), Want::Cancel(*token));
        let (term, address) = (term.clone(), Arc::clone(&client.address));
        Box::pin(async move {
            let lost = Some(expired().into_error("write to", address));
            let Some(term) = term else { return lost };
            match select(pin!(term.end()), cancelled).await {
                Either::Right((Ok(()), _)) => None,
                _ => lost,
            }
        })
    }

    fn release(mut self: Box<Self>, standing: Standing, gates: GateChanges) -> Reply<Released> {
        let release = Write::Release(standing, gates.into());
        let released = self.writer.write(release, Rows::default(), News::Queue);
        Box::pin(async move {
            let released = released.await?.into_released();
            self.is_marked = false;
            Ok(released)
        })
    }

    fn released_by_last_step(self: Box<Self>) {
        self.void();
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let RunWriter {
            client,
            run,
            token,
            term,
            ..
        } = &*self.writer;
        let Some(term) = term else { return };
        lock(&term.tokens).remove(token);
        if self.is_marked {
            client.abandon(Arc::clone(term), run.clone(), *token);
        }
    }
}

fn expired() -> Fault {
    Fault::broken("this driver could not renew its lease, so another may take over its run")
}

impl RunWriter {
    fn write(&self, write: Write, mut rows: Rows, news: News) -> Saving<Verdict> {
        if self.term.as_ref().is_none_or(|term| term.is_over()) {
            return self.client.reply("write to", ready(Err(expired())));
        }
        // The lock is held until the write is queued, so that writes are counted in their order.
        let mut progress = lock(&self.progress);
        let mut after_saves = Some(progress.saves);
        progress.note(&write, &mut rows);
        // A run that stops because a write has failed must still be able to say so. That builds on
        // nothing, though its recording would.
        if matches!(
            write,
            Write::Release(Standing::Failed(_) | Standing::Cancelled { .. }, _)
        ) && self.has_failed.load(Relaxed)
        {
            (after_saves, rows.recording) = (None, Vec::new());
        }
        let job = Job {
            action: Action::Command(Command::Write(self.token, write)),
            rows,
            after_saves,
            new_lease: self.token,
        };
        let (written, has_failed) = (
            self.client.write(&self.run, job, None, news),
            Arc::clone(&self.has_failed),
        );
        let written = written.map(move |verdict| match verdict {
            Ok(Verdict::Lost) => Err(refusals::lost()),
            Ok(Verdict::Cancelled) => Err(refusals::was_cancelled().into()),
            verdict => verdict.inspect_err(|_| has_failed.store(true, Relaxed)),
        });
        self.client.reply("write to", written)
    }

    fn write_rows(&self, write: Write, rows: Rows) -> Saving {
        let is_last = matches!(write, Write::Step { is_last: true, .. });
        let news = if is_last { News::Run } else { News::None };
        Box::pin(self.write(write, rows, news).map_ok(drop))
    }
}

impl Writer for RunWriter {
    fn save_step(&self, step: Step) -> Saving {
        let is_last = matches!(step.stage, Stage::Done(..));
        let rows = Rows {
            steps: vec![lock(&self.tip).advance(step, self.version)],
            ..Rows::default()
        };
        let unused = std::mem::take(&mut lock(&self.progress).unused);
        self.write_rows(Write::Step { is_last, unused }, rows)
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        let is_progress = piece.is_progress();
        let rows = Rows {
            pieces: vec![NewPiece::of(piece, self.version)],
            ..Rows::default()
        };
        let unused = std::mem::take(&mut lock(&self.progress).unused);
        self.write_rows(
            Write::Piece {
                is_progress,
                unused,
            },
            rows,
        )
    }

    fn save_gate(&self, gate: Gate, passed_over: Option<i64>) -> Saving<SavedGate> {
        let written = self.write(
            Write::Gate(gate.into(), passed_over),
            Rows::default(),
            News::None,
        );
        Box::pin(written.map_ok(Verdict::into_gate))
    }

    fn note_unused(&self, gates: Vec<GateId>) {
        lock(&self.progress).unused.extend(gates);
    }

    fn save_tries(&self, tries: Tries) -> Saving {
        let rows = Rows {
            tries: Some(tries),
            ..Rows::default()
        };
        self.write_rows(Write::Other, rows)
    }

    fn attach(&self, row: RecordingRow) {
        lock(&self.progress).attached.push(row);
    }
}

impl EventWriter for RunWriter {
    fn attach_events(&self, row: EventRow) {
        lock(&self.progress).events.push(row);
    }

    fn flush(&self) -> Saving {
        self.write_rows(Write::Other, Rows::default())
    }
}
