//! What one driver knows of a stored run's step in flight, and its way to write to the run.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use pocketflow_core::base::{Key, PathText, SavedChange, lock};
use pocketflow_core::runtime::Monitor;
use pocketflow_core::runtime::hooks::Saving;
use pocketflow_json::KeyScheme;

use super::edit::Edit;
use super::event_log::EventLog;
use super::gates::Gates;
use super::listeners::Listeners;
use super::release::Release;
use super::share::Share;
use super::spent_writes::SpentWrites;
use crate::definition::{Keys, SignalReaders};
use crate::saved::{
    FixedInputs, Gate, GateId, Inbox, Piece, RecordingRow, Retention, RowWriter, SavedGate, Stage,
    Step, Tries, Writer,
};

pub(crate) struct Journal {
    pub(crate) run_key: Key,
    pub(crate) key_scheme: KeyScheme,
    pub(crate) gates: Gates,
    /// It is `None` unless a store has the queue of signals, to which one can be given back.
    pub(crate) signals: Option<Arc<SignalReaders>>,
    /// The same goes for this.
    pub(crate) inbox: Option<Box<dyn Inbox>>,
    pub(super) listeners: Listeners,
    /// It is `None` unless the driver does only a part of the run.
    pub(crate) share: Option<Arc<dyn Share>>,
    pub(crate) release: Release,
    pub(crate) keys: Keys,
    /// It is `None` unless the driver only tries out an edit.
    pub(crate) edit: Option<Edit>,
    /// The pieces that can do nothing until one gate ends, with the key of that gate.
    pub(crate) parked: HashMap<Key, Key>,
    /// What earlier drivers have saved of failed tries, by the key of the work.
    pub(crate) tries: Mutex<HashMap<Key, Tries>>,
    pub(crate) recording: Option<Mutex<RowWriter>>,
    /// It is `None` unless the run can be followed.
    pub(crate) events: Option<Arc<EventLog>>,
    /// It is `None` if the run's engine keeps no totals.
    pub(crate) spent_writes: Option<Arc<SpentWrites>>,
    /// The saved step that began last, at any depth, which a panic is put down to.
    pub(crate) last_begun: Mutex<PathText>,
    writer: Arc<dyn Writer>,
    /// It is `None` if the run keeps all of its steps.
    retention: Option<Mutex<Retention>>,
    has_written: AtomicBool,
    /// The writes that no work has waited for.
    unchecked: Mutex<Vec<Saving>>,
    pieces: Mutex<HashMap<Key, Piece>>,
    /// The keys of the pieces that were in the store, by owner.
    owned: HashMap<Key, Vec<Key>>,
    /// The pieces with an answer at any depth that no gate has taken yet.
    answered: HashSet<Key>,
}

impl Journal {
    pub(crate) fn new(
        run_key: Key,
        key_scheme: KeyScheme,
        writer: Arc<dyn Writer>,
        pieces: Vec<Piece>,
        gates: Vec<Gate>,
    ) -> Self {
        let pieces: HashMap<_, _> = pieces
            .into_iter()
            .map(|piece| (piece.id.key, piece))
            .collect();
        let mut owned: HashMap<Key, Vec<Key>> = HashMap::new();
        for Piece { id, .. } in pieces.values() {
            owned.entry(id.owner).or_default().push(id.key);
        }
        let mut answered = HashSet::new();
        for gate in gates.iter().filter(|gate| gate.answer.is_some()) {
            let mut owner = gate.owner;
            while let Some(Piece { id, .. }) = pieces.get(&owner)
                && answered.insert(owner)
            {
                owner = id.owner;
            }
        }
        Self {
            run_key,
            key_scheme,
            gates: Gates::new(gates, pieces.values()),
            signals: None,
            inbox: None,
            listeners: Listeners::default(),
            writer,
            retention: None,
            has_written: AtomicBool::new(false),
            unchecked: Mutex::default(),
            spent_writes: None,
            recording: None,
            events: None,
            tries: Mutex::default(),
            last_begun: Mutex::default(),
            share: None,
            release: Release::default(),
            keys: Keys::new(key_scheme),
            edit: None,
            pieces: Mutex::new(pieces),
            owned,
            answered,
            parked: HashMap::new(),
        }
    }
}

/// Spending, recording and events, which the run does not wait for.
impl Journal {
    /// Makes sure that all that is spent or recorded so far is saved no later than the next write.
    pub(crate) fn catch_up(&self) {
        self.spent_writes.iter().for_each(|spent| spent.catch_up());
        if let Some(mut rows) = self.recording.as_ref().map(lock) {
            rows.next_row().into_iter().for_each(|row| self.attach(row));
        }
    }

    /// Tells of the work that earlier drivers have finished, before any `prep` can emit again.
    pub(super) fn note_earlier_work(&self, monitor: &Monitor) {
        for Piece { id, stage, .. } in lock(&self.pieces).values() {
            if matches!(stage, Stage::Done(..) | Stage::Failed { .. }) {
                self.note_saved_change(SavedChange::SavedEarlier(&id.path.to_string()), monitor);
            }
        }
    }

    pub(super) fn note_saved_change(&self, change: SavedChange<'_>, monitor: &Monitor) {
        monitor.note_saved_change(change);
        (self.events.iter()).for_each(|events| events.note_saved_change(change));
    }

    /// Queues a `write`, with the events so far.
    fn with_events<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.events {
            Some(events) => events.along_with(write),
            None => write(),
        }
    }
}

/// Trimming.
impl Journal {
    /// Call this once the journal has its `recording`.
    pub(crate) fn keep_only(&mut self, retention: Retention) {
        self.prepare_for_trim(&retention);
        self.retention = Some(Mutex::new(retention));
    }

    /// The entries of a step that may become the first must not build on earlier ones.
    fn prepare_for_trim(&self, retention: &Retention) {
        if let Some(rows) = self.recording.as_ref().filter(|_| retention.begins_group()) {
            lock(rows).restart();
        }
    }
}

/// Writes that the run hears of only later.
impl Journal {
    /// Makes the next write of a piece fail if this one has. A saved step replaces both.
    pub(super) fn check_with_next_write(&self, write: Saving) {
        lock(&self.unchecked).push(write);
    }

    fn after_unchecked(&self, write: Saving) -> Saving {
        let earlier = std::mem::take(&mut *lock(&self.unchecked));
        if earlier.is_empty() {
            return write;
        }
        Box::pin(async move {
            let earlier = join_all(earlier).await;
            let written = write.await;
            earlier.into_iter().collect::<Result<(), _>>().and(written)
        })
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.spent_writes.iter().for_each(|spent| spent.catch_up());
    }
}

/// The saved pieces.
impl Journal {
    /// Reads each piece of `owner` that belongs to the node `name`, in order of their paths.
    pub(crate) fn read_pieces(&self, owner: Key, name: &str, read: impl FnMut(&Piece)) {
        let pieces = lock(&self.pieces);
        let owned = self.owned.get(&owner).into_iter().flatten();
        let mut found: Vec<&Piece> = owned.filter_map(|key| pieces.get(key)).collect();
        found.retain(|piece| piece.id.path.node() == name);
        found.sort_by_key(|piece| &piece.id.path);
        found.into_iter().for_each(read);
    }

    pub(super) fn began_with_pieces(&self) -> bool {
        !self.owned.is_empty()
    }

    pub(super) fn holds_answer(&self, piece: Key) -> bool {
        self.answered.contains(&piece)
    }

    pub(super) fn read_piece<T>(
        &self,
        key: Key,
        read: impl FnOnce(&Piece) -> Option<T>,
    ) -> Option<T> {
        read(lock(&self.pieces).get(&key)?)
    }

    /// Whether an earlier driver has fixed the inputs of the step with this key.
    pub(super) fn has_inputs(&self, step: impl FnOnce() -> Key) -> bool {
        let is_empty = lock(&self.pieces).is_empty();
        !is_empty && self.has_piece(FixedInputs::key(step()))
    }

    pub(crate) fn has_piece(&self, key: Key) -> bool {
        lock(&self.pieces).contains_key(&key)
    }

    pub(crate) fn stage_of(&self, key: Key) -> Option<Stage> {
        Some(lock(&self.pieces).get(&key)?.stage.clone())
    }

    /// Hands out a piece, once.
    pub(crate) fn take_piece(&self, key: Key) -> Option<Piece> {
        lock(&self.pieces).remove(&key)
    }

    /// The gate at which the piece with this key waits, if it has nothing else to do.
    pub(crate) fn parked_at(&self, key: Key) -> Option<Gate> {
        let gate = self.gates.stored(*self.parked.get(&key)?);
        // A `keep_going` node that is interrupted needs an ending for each of its items.
        gate.filter(|gate| {
            !self.gates.may_end(gate) && !self.listeners.has_fired_around(&gate.path)
        })
    }

    pub(crate) fn has_written(&self) -> bool {
        self.has_written.load(Relaxed)
    }
}

/// As in the store, a save removes the pieces that it replaces. A loop may come to their node again.
impl Writer for Journal {
    fn save_step(&self, mut step: Step) -> Saving {
        self.has_written.store(true, Relaxed);
        lock(&self.pieces).clear();
        self.note_unused(self.gates.clear_all(self.run_key));
        self.release.end_quarantine();
        self.catch_up();
        if let Some(mut retention) = self.retention.as_ref().map(lock) {
            step.first_kept = retention.add_step();
            self.prepare_for_trim(&retention);
        }
        lock(&self.unchecked).clear();
        self.with_events(|| self.writer.save_step(step))
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        self.has_written.store(true, Relaxed);
        for key in self.owned.get(&piece.id.key).into_iter().flatten() {
            self.take_piece(*key);
        }
        self.note_unused(self.gates.clear(piece.id.key));
        self.gates.note_piece(&piece);
        if piece.is_progress() {
            self.release.end_quarantine();
        }
        self.catch_up();
        self.after_unchecked(self.with_events(|| self.writer.save_piece(piece)))
    }

    fn save_gate(&self, gate: Gate, passed_over: Option<i64>) -> Saving<SavedGate> {
        self.gates.note_saving(&gate);
        self.has_written.store(true, Relaxed);
        self.catch_up();
        self.with_events(|| self.writer.save_gate(gate, passed_over))
    }

    fn note_unused(&self, gates: Vec<GateId>) {
        if !gates.is_empty() {
            self.writer.note_unused(gates);
        }
    }

    fn save_tries(&self, tries: Tries) -> Saving {
        self.catch_up();
        self.with_events(|| self.writer.save_tries(tries))
    }

    fn attach(&self, row: RecordingRow) {
        self.writer.attach(row);
    }
}
