//! The ready runs that a worker leaves in the queue: those that do not fit its build, and those
//! that it has put off reading since they look like such runs.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::backend::{QueuePlace, QueueSum, ReadyRun};
use crate::quarantine;

/// After this many misfits in a row with one shape, other runs of that shape are put off.
const STREAK_OF_A_SHAPE: u32 = 8;
/// The same for one position, which catches states that each have a shape of their own.
const STREAK_OF_A_POSITION: u32 = 256;

#[derive(Default)]
pub(super) struct Misfits {
    by_id: HashMap<Arc<str>, Entry>,
    /// The furthest place of any of them.
    last_place: QueuePlace,
    /// The runs that have been put off, in the order in which they were found.
    put_off: VecDeque<ReadyRun>,
    took_newest: bool,
    /// For each hash in a `Likeness`, how many runs in a row have not fitted.
    streaks: HashMap<u64, u32>,
}

/// It holds until the run changes.
struct Entry {
    revision: (i64, i64),
    place: QueuePlace,
    reason: Reason,
    /// Whether the current pass over the queue has come by it.
    is_seen: bool,
}

#[derive(PartialEq)]
enum Reason {
    DoesNotFit,
    PutOff,
    /// It was put off, and has now been given to a task. It still counts in the queue's sum.
    Taken,
    /// A suspect's pause between tries, with its beginning and its length.
    Pause(Instant, Duration),
}

impl Entry {
    fn holds_for(&self, run: &ReadyRun) -> bool {
        self.revision == run.revision
            && match self.reason {
                // A `resume` clears both the pause and the suspicion.
                Reason::Pause(began, length) => {
                    began.elapsed() < length && quarantine::is_suspect(run.deaths)
                }
                Reason::DoesNotFit | Reason::PutOff => true,
                Reason::Taken => false,
            }
    }
}

impl Misfits {
    pub(super) fn count(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn last_place(&self) -> QueuePlace {
        self.last_place
    }

    /// Leaves a run in the queue until it changes, or until its `pause` is over.
    pub(super) fn add(&mut self, run: &ReadyRun, pause: Option<Duration>) {
        if let Some(length) = pause {
            return self.insert(run, Reason::Pause(Instant::now(), length));
        }
        for hash in [run.likeness.position, run.likeness.shape] {
            *self.streaks.entry(hash).or_default() += 1;
        }
        self.insert(run, Reason::DoesNotFit);
    }

    fn insert(&mut self, run: &ReadyRun, reason: Reason) {
        let entry = Entry {
            revision: run.revision,
            place: run.place,
            reason,
            is_seen: true,
        };
        self.by_id.insert(Arc::clone(&run.id), entry);
        self.last_place = self.last_place.max(run.place);
    }

    pub(super) fn note_fit(&mut self, run: &ReadyRun) {
        if (self.by_id.get(&run.id)).is_some_and(|entry| entry.reason == Reason::Taken) {
            self.by_id.remove(&run.id);
        }
        for hash in [run.likeness.position, run.likeness.shape] {
            self.streaks.remove(&hash);
        }
    }

    /// Whether `run` is one of them, unchanged. If so, it counts as seen by the current pass.
    pub(super) fn recognise(&mut self, run: &ReadyRun) -> bool {
        match self.by_id.get_mut(&run.id) {
            Some(entry) if entry.holds_for(run) => {
                (entry.place, entry.is_seen) = (run.place, true);
                self.last_place = self.last_place.max(run.place);
                true
            }
            _ => {
                self.by_id.remove(&run.id);
                false
            }
        }
    }

    /// Gives `run` back if it is worth reading now. One that only looks like a misfit is put off.
    pub(super) fn sift(&mut self, run: ReadyRun) -> Option<ReadyRun> {
        if self.recognise(&run) {
            return None;
        }
        let streak = |hash| self.streaks.get(&hash).copied().unwrap_or(0);
        if streak(run.likeness.shape) < STREAK_OF_A_SHAPE
            && streak(run.likeness.position) < STREAK_OF_A_POSITION
        {
            return Some(run);
        }
        self.insert(&run, Reason::PutOff);
        self.put_off.push_back(run);
        None
    }

    /// Takes from each end in turn, so that a run which has just come need not wait for all the others.
    pub(super) fn take_put_off(&mut self, has_room: impl Fn(&str) -> bool) -> Option<ReadyRun> {
        loop {
            self.took_newest = !self.took_newest;
            let run = match self.took_newest {
                true => self.put_off.pop_back(),
                false => self.put_off.pop_front(),
            }?;
            if let Some(entry) = self.by_id.get_mut(&run.id)
                && entry.reason == Reason::PutOff
                && entry.holds_for(&run)
            {
                if !has_room(&run.group) {
                    self.put_off.push_back(run);
                    return None;
                }
                entry.reason = Reason::Taken;
                return Some(run);
            }
        }
    }

    /// Only a pass that begins with the first page comes by the runs of dead drivers.
    pub(super) fn begin_pass(&mut self, sees_orphans: bool) {
        for entry in self.by_id.values_mut() {
            entry.is_seen = !sees_orphans && entry.place == QueuePlace::default();
        }
    }

    /// Forgets those that the pass has missed, since they have left the queue.
    pub(super) fn end_pass(&mut self) {
        self.by_id.retain(|_, entry| entry.is_seen);
        let places = self.by_id.values().map(|entry| entry.place);
        self.last_place = places.max().unwrap_or_default();
        if self.by_id.is_empty() {
            *self = Self::default();
        }
    }

    /// Whether the part of the queue that was summed up holds these runs, unchanged, and no other.
    /// It is false while it holds a suspect in a pause, which can end with no change to the sum.
    pub(super) fn account_for(&self, queue: &QueueSum) -> bool {
        let is_summed = |entry: &&Entry| {
            let has_dead_driver = entry.place == QueuePlace::default();
            let is_paused = matches!(entry.reason, Reason::Pause(..));
            entry.place <= queue.through && !has_dead_driver && !is_paused
        };
        let entries = self.by_id.values().filter(is_summed);
        queue.sum
            == entries
                .map(|entry| QueueSum::term(entry.revision))
                .sum::<i64>()
    }
}
