//! What this store believes a run's rows to be, from its last read and its own writes since.
//!
//! Commands are decided from this, and the database refuses the write if the belief was out of date.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use pocketflow_core::base::{Error, Key};
use serde_json::Value;

use super::fields::Fields;
use super::rows::{Found, FoundGate, SIGNALS_OF_A_NAME, SMALL, amounts_of, header_of, standing_of};
use crate::rules::{
    self, Changes, Command, Effect, GateId, Liveness, Needs, QueuedSignal, Run, RunName, Standing,
    Totals,
};
use crate::saved::Step;
use crate::store::failure::failure_from;
use crate::store::fault::Fault;

/// A run that others may be working on is soon out of date, and a refused write costs a round trip.
const TRUSTED_FOR: Duration = Duration::from_millis(50);

/// A run with more gates and signals than this is not worth remembering once it rests.
const FEW: usize = 8;

pub(super) struct Known {
    pub(super) number: i64,
    pub(super) revision: i64,
    /// How many writes its drivers have made.
    pub(super) saves: i64,
    /// The number of its newest gate or signal.
    pub(super) last_place: i64,
    /// It has every gate and every tag's key.
    pub(super) run: Run,
    /// Whether this store drives it.
    pub(super) is_held: bool,
    pub(super) as_of: Instant,
    /// The gates that lack their question and answer, which are large.
    partial_gates: HashSet<GateId>,
    /// For each name, how many signals come after those in `run`. It is `None` if none were read.
    unread_signals: Option<HashMap<String, usize>>,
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
            partial_gates: HashSet::new(),
            unread_signals: Some(HashMap::new()),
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
        run.is_last_step_an_edit = found.fields["path"] == Step::EDIT;
        run.tag_keys.extend(found.tags().into_keys());
        if let (Ok(run_key), Ok(spent)) = (row.key("key"), amounts_of(row, "spent")) {
            run.totals = Some(Totals { run_key, spent });
        }
        let delivery = |text: &Value| serde_json::from_str(text.as_str()?).ok();
        run.deliveries = (found.fields.list("deliveries").iter().filter_map(delivery)).collect();
        let mut unread_signals = None;
        if has_signals || run.header.queued_signals == 0 {
            let signals = found.signals()?;
            (run.signals, unread_signals) = (signals.oldest, Some(signals.unread));
        }
        Ok(Self {
            number: row.number("run")?,
            revision: row.number("revision")?,
            saves: row.number("saves")?,
            last_place: row.number("last_place")?,
            is_held: false,
            as_of,
            partial_gates: HashSet::new(),
            unread_signals,
            has_large_parts: run.signals.iter().any(|signal| signal.value.len() > SMALL),
            run,
        })
    }

    pub(super) fn add_gate(&mut self, found: FoundGate) {
        if !found.is_whole {
            self.partial_gates.insert(found.gate.id());
        }
        self.note_size(found.bytes);
        self.run.gates.insert(found.gate.id(), found.gate);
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
        let has_oldest = |unread: &HashMap<String, usize>, name: &str| {
            unread.get(name).is_none_or(|&count| count == 0)
                || self.run.signals.iter().any(|signal| signal.name == name)
        };
        let has_signals = match &self.unread_signals {
            Some(unread) => (needs.oldest_signal).is_none_or(|name| has_oldest(unread, name)),
            None => needs.oldest_signal.is_none() && !needs.signal_names,
        };
        has_signals && !needs.gates.iter().any(|id| self.partial_gates.contains(id))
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
        let known = self.run.signals.len();
        if needs.signal_names {
            let unread = self.unread_signals.iter().flatten();
            let names = unread
                .filter(|(_, count)| **count > 0)
                .map(|(name, _)| name);
            self.run.signals.extend(names.map(|name| QueuedSignal {
                name: name.clone(),
                sent: now,
                value: String::new(),
            }));
        }
        let changes = rules::apply(name, &self.run, command, now, new_lease);
        self.run.signals.truncate(known);
        let changes = changes?;
        if changes.header.driver != self.run.header.driver {
            self.run.liveness = Liveness::Alive;
        }
        self.run.absorb(&changes);
        for effect in &changes.effects {
            match effect {
                Effect::PutGate(gate) => _ = self.partial_gates.remove(&gate.id()),
                Effect::QueueSignal(signal) => self.forget_unless_next(signal),
                _ => {}
            }
        }
        Ok(changes)
    }

    /// A new signal stays in memory only if it is small, and all before it are there too.
    fn forget_unless_next(&mut self, signal: &QueuedSignal) {
        if let Some(unread) = &mut self.unread_signals {
            let unread = unread.entry(signal.name.clone()).or_default();
            let fits = signal.value.len() <= SMALL && self.run.signals.len() <= SIGNALS_OF_A_NAME;
            if *unread == 0 && fits {
                return;
            }
            *unread += 1;
        }
        self.run.signals.pop();
    }

    /// Forgets the gates whose owner's work has been removed.
    pub(super) fn clear_gates(&mut self, is_cleared: impl Fn(Key) -> bool) {
        self.run.gates.retain(|id, _| !is_cleared(id.0));
        self.partial_gates.retain(|id| !is_cleared(id.0));
    }
}
