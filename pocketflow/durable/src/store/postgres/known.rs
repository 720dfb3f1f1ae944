//! What this store believes a run's rows to be, from its last read and its own writes since.
//!
//! Commands are decided from this, and the database refuses the write if the belief was out of date.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use pocketflow_core::base::{Error, Key};
use serde_json::Value;

use super::fields::Fields;
use super::rows::{Found, FoundGate, Window, amounts_of, header_of, standing_of};
use crate::rules::{
    self, Changes, Command, Effect, GateId, Liveness, Needs, QueuedSignal, Run, RunName, Standing,
    Totals,
};
use crate::store::failure::failure_from;
use crate::store::fault::Fault;
use crate::store::gate::{SIGNALS_OF_A_NAME, SMALL};

/// A run that others may be working on is soon out of date, and a refused write costs a round trip.
const TRUSTED_FOR: Duration = Duration::from_millis(50);

/// A run with more gates and signals than this is not worth remembering once it rests. Nor are all
/// of its gates read for a command that names the ones it needs.
pub(super) const FEW: usize = 8;

pub(super) struct Known {
    pub(super) number: i64,
    pub(super) revision: i64,
    /// How many writes its drivers have made.
    pub(super) saves: i64,
    /// The number of its newest gate.
    pub(super) last_place: i64,
    /// It has every tag.
    pub(super) run: Run,
    /// Whether this store drives it.
    pub(super) is_held: bool,
    pub(super) as_of: Instant,
    /// If only some gates were read, those of which it is known whether the run has them.
    sought_gates: Option<HashSet<GateId>>,
    /// The gates that lack their question and answer, which are large.
    partial_gates: HashSet<GateId>,
    /// For each name, which of its signals `run` has. It is `None` if none were read.
    windows: Option<HashMap<String, Window>>,
    has_large_parts: bool,
}

impl Known {
    /// A run that is being made. Its number and revision come with the reply.
    pub(super) fn new(run: Run) -> Self {
        Self {
            number: 0,
            revision: 0,
            saves: 0,
            last_place: 0,
            is_held: run.header.driver.is_some(),
            run,
            as_of: Instant::now(),
            sought_gates: None,
            partial_gates: HashSet::new(),
            windows: Some(HashMap::new()),
            has_large_parts: false,
        }
    }

    /// A damaged status counts as a failure, so that such a run can be cancelled and deleted.
    pub(super) fn of(found: &Found, has_signals: bool, as_of: Instant) -> Result<Self, Fault> {
        let row = found.row();
        let standing = standing_of(row)
            .unwrap_or_else(|damage| Standing::Failed(failure_from(damage.to_string(), None)));
        let liveness = match found.is_driven() {
            true => Liveness::Alive,
            false => Liveness::Gone,
        };
        let mut run = Run::new(
            header_of(row, standing)?,
            liveness,
            row.number("last_step")?,
        );
        (run.tags, run.group) = (found.tags(), found.group().unwrap_or_default());
        if let (Ok(run_key), Ok(spent)) = (row.key("key"), amounts_of(row, "spent")) {
            run.totals = Some(Totals { run_key, spent });
        }
        let delivery = |text: &Value| serde_json::from_str(text.as_str()?).ok();
        run.deliveries = (found.fields.list("deliveries").iter().filter_map(delivery)).collect();
        let mut windows = None;
        if has_signals || run.header.queued_signals == 0 {
            let signals = found.signals()?;
            (run.signals, windows) = (signals.read, Some(signals.windows));
        }
        Ok(Self {
            number: row.number("run")?,
            revision: row.number("revision")?,
            saves: row.number("saves")?,
            last_place: row.number("last_place")?,
            is_held: false,
            as_of,
            sought_gates: None,
            partial_gates: HashSet::new(),
            windows,
            has_large_parts: run.signals.iter().any(|signal| signal.value.len() > SMALL),
            run,
        })
    }

    pub(super) fn add_gate(&mut self, found: FoundGate) {
        match found.is_whole {
            true => self.partial_gates.remove(&found.gate.id()),
            false => self.partial_gates.insert(found.gate.id()),
        };
        self.note_size(found.bytes);
        self.run.gates.insert(found.gate.id(), found.gate);
    }

    /// Notes that a read asked for only a few gates beside the `sought` ones, and gave so many `rows`.
    pub(super) fn note_gates_sought(&mut self, rows: usize, sought: impl Iterator<Item = GateId>) {
        if rows > FEW {
            let sought = HashSet::from_iter(sought);
            self.run.gates.retain(|id, _| sought.contains(id));
            self.sought_gates = Some(sought);
        }
    }

    pub(super) fn note_size(&mut self, bytes: usize) {
        self.has_large_parts |= bytes > SMALL;
    }

    /// Whether to remember it once nothing is queued for it.
    pub(super) fn is_worth_keeping(&self) -> bool {
        let is_light =
            !self.has_large_parts && self.run.gates.len() + self.run.signals.len() <= FEW;
        self.is_held || (is_light && self.run.header.standing != Standing::Finished)
    }

    pub(super) fn is_likely_current(&self) -> bool {
        let header = &self.run.header;
        self.is_held || header.standing == Standing::Paused || self.as_of.elapsed() < TRUSTED_FOR
    }

    /// A `once` key that is not known is taken to be new, which the write then checks.
    pub(super) fn covers(&self, needs: &Needs<'_>) -> bool {
        let has_oldest = |window: &Window, (name, passed_over)| {
            let mut known = self.run.signals.iter();
            passed_over >= window.after
                && (window.reaches_the_end() || known.any(|it| it.is_for(name, passed_over)))
        };
        let has_signals = match &self.windows {
            Some(windows) => needs.oldest_signal.is_none_or(|wanted| {
                (windows.get(wanted.0)).is_none_or(|window| has_oldest(window, wanted))
            }),
            None => needs.oldest_signal.is_none() && !needs.signal_names,
        };
        let has_gates = self.sought_gates.as_ref().is_none_or(|sought| {
            !needs.searches_gates() && needs.gates.iter().all(|id| sought.contains(id))
        });
        has_signals && has_gates && !needs.gates.iter().any(|id| self.partial_gates.contains(id))
    }

    /// Decides a command that this [`covers`](Self::covers), and takes on the changes.
    pub(super) fn apply(
        &mut self,
        name: &RunName,
        command: &Command,
        needs: &Needs<'_>,
        now: i64,
        new_lease: i64,
    ) -> Result<Changes, Error> {
        let known = needs.signal_names.then(|| self.add_unread_signals());
        let changes = rules::apply(name, &self.run, command, now, new_lease);
        if let Some(known) = known {
            self.run.signals = known;
        }
        let changes = changes?;
        if changes.header.driver != self.run.header.driver {
            self.run.liveness = Liveness::Alive;
        }
        self.run.absorb(&changes);
        for effect in &changes.effects {
            match effect {
                Effect::PutGate(gate) => _ = self.partial_gates.remove(&gate.id()),
                Effect::QueueSignal(signal) => self.keep_or_forget(signal),
                _ => {}
            }
        }
        Ok(changes)
    }

    /// Adds stand-ins for the newest signals on either side of each window. Gives the signals as they were.
    fn add_unread_signals(&mut self) -> Vec<QueuedSignal> {
        let known = self.run.signals.clone();
        for (name, window) in self.windows.iter().flatten() {
            let later = window.newest.filter(|_| !window.reaches_the_end());
            let unread = window.after.into_iter().chain(later);
            (self.run.signals).extend(unread.map(|it| QueuedSignal::unread(name.clone(), it)));
        }
        self.run.signals.sort_by_key(|signal| signal.receipt.number);
        known
    }

    /// A signal that was just queued stays in memory if it is in its window, or is small and next to it.
    fn keep_or_forget(&mut self, signal: &QueuedSignal) {
        let number = Some(signal.receipt.number);
        let fits = signal.value.len() <= SMALL && self.run.signals.len() <= SIGNALS_OF_A_NAME;
        if let Some(windows) = &mut self.windows {
            let window = windows.entry(signal.name.clone()).or_default();
            if fits && window.reaches_the_end() {
                window.through = window.through.max(number);
            }
            window.newest = window.newest.max(number);
            if window.after < number && number <= window.through {
                return self.note_size(signal.value.len());
            }
        }
        (self.run.signals).retain(|kept| Some(kept.receipt.number) != number);
    }

    /// Forgets the gates whose owner's work has been removed.
    pub(super) fn clear_gates(&mut self, is_cleared: impl Fn(Key) -> bool) {
        self.run.gates.retain(|id, _| !is_cleared(id.0));
        self.partial_gates.retain(|id| !is_cleared(id.0));
    }
}
