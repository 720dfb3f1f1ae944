//! The ready runs that a worker has read from the queue, and not yet begun.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::backend::{QueuePlace, ReadyRun};

/// A read that takes longer than this may bring back a run that is done, which only wastes a turn.
const SLOWEST_READ: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Fetched {
    /// The runs whose driver has died, which have no place in the queue.
    orphans: Vec<ReadyRun>,
    /// No group in here is empty.
    by_group: BTreeMap<Arc<str>, BTreeMap<QueuePlace, ReadyRun>>,
    queued: usize,
    /// The places of the runs that have had a task lately, each with the time at which that ended.
    begun: HashMap<QueuePlace, Option<Instant>>,
    ended: VecDeque<(QueuePlace, Instant)>,
}

impl Fetched {
    pub(super) fn len(&self) -> usize {
        self.orphans.len() + self.queued
    }

    pub(super) fn count_in(&self, group: &str) -> usize {
        self.by_group.get(group).map_or(0, BTreeMap::len)
    }

    pub(super) fn add(&mut self, run: ReadyRun) {
        if run.place == QueuePlace::default() {
            // The likeliest killer goes first, so that it does not take other runs down with it.
            let at = (self.orphans).partition_point(|other| other.deaths >= run.deaths);
            return self.orphans.insert(at, run);
        }
        let runs = self.by_group.entry(Arc::clone(&run.group)).or_default();
        self.queued += usize::from(runs.insert(run.place, run).is_none());
    }

    pub(super) fn note_begun(&mut self, run: &ReadyRun) {
        if run.place != QueuePlace::default() {
            self.begun.insert(run.place, None);
        }
    }

    pub(super) fn note_ended(&mut self, run: &ReadyRun) {
        let now = Instant::now();
        if let Some(ended) = self.begun.get_mut(&run.place) {
            *ended = Some(now);
            self.ended.push_back((run.place, now));
        }
        while let Some((place, time)) = self.ended.pop_front_if(|it| now - it.1 > SLOWEST_READ) {
            if self.begun.get(&place) == Some(&Some(time)) {
                self.begun.remove(&place);
            }
        }
    }

    /// Whether a read that was `asked` for at that time shows a run only because its task had yet to claim it.
    pub(super) fn was_begun(&self, run: &ReadyRun, asked: Instant) -> bool {
        let ended = self.begun.get(&run.place);
        ended.is_some_and(|ended| ended.is_none_or(|ended| ended >= asked))
    }

    pub(super) fn forget_orphans(&mut self) {
        self.orphans.clear();
    }

    /// Forgets each group's runs as far as the place that `through` gives for it, if it gives one.
    pub(super) fn forget(&mut self, through: impl Fn(&str) -> Option<QueuePlace>) {
        self.by_group.retain(|group, runs| {
            if let Some(last) = through(group) {
                self.queued -= runs.extract_if(..=last, |_, _| true).count();
            }
            !runs.is_empty()
        });
    }

    pub(super) fn take_orphan(&mut self, has_room: impl Fn(&str) -> bool) -> Option<ReadyRun> {
        let at = self.orphans.iter().position(|run| has_room(&run.group))?;
        Some(self.orphans.remove(at))
    }

    /// The groups in order of their names, `from` one on.
    pub(super) fn groups(&self, from: &str) -> impl Iterator<Item = &Arc<str>> {
        let later = self.by_group.range::<str, _>((Included(from), Unbounded));
        later.map(|(group, _)| group)
    }

    /// The run of this group that has been ready for longest.
    pub(super) fn take(&mut self, group: &str) -> Option<ReadyRun> {
        let runs = self.by_group.get_mut(group)?;
        let (_, run) = runs.pop_first()?;
        self.queued -= 1;
        if runs.is_empty() {
            self.by_group.remove(group);
        }
        Some(run)
    }
}
