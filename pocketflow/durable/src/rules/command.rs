//! What can be asked of a stored run, and what must be read to decide it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pocketflow_core::base::{Amounts, Key, NodePath, SavedError};

use super::filter::Filter;
use super::run::{Header, Standing, Tags};
use crate::saved::{Gate, GateId, Peek, Stamp};

#[derive(Clone)]
pub(crate) enum Command {
    /// Makes the run `Ready`, for the store with the number `driver` or for any worker.
    Claim {
        seen: Seen,
        driver: Option<i64>,
        /// Whether its failed tries and dead drivers are forgotten.
        starts_afresh: bool,
        answer: Option<Answer>,
        marks: Marks,
    },
    /// A write of the driver that holds this lease.
    Write(i64, Write),
    /// Frees the run from the driver with this lease, whose future was dropped.
    Abandon(i64),
    /// Notes that the worker which holds this lease has begun to shut down.
    NoteShutdown(i64),
    /// Adds to the totals of the run with this key, whoever drives it by now.
    Spend(Key, Amounts),
    /// Adds a step that changes only the state.
    Edit(Seen),
    /// Saves an answer, whether or not the run has a driver.
    Answer(Answer, Marks),
    Send(Signal),
    /// Reads the queue of signals, and changes nothing.
    Peek(Peek),
    /// Makes the earliest sleep or deadline due. Each command that may have a stamp refuses a run
    /// that has lost it.
    Wake(Option<Stamp>),
    Cancel(Option<Stamp>),
    /// Cancels a run that a query has found, or refuses if it has since ceased to match.
    CancelFound(Arc<Filter>),
    /// Makes a failed or cancelled run `Ready`.
    #[cfg_attr(not(any(test, feature = "inspect")), expect(dead_code))]
    TryAgain(Option<Stamp>),
    Mark(Marks),
    /// Keeps why a worker cannot go on with a ready run, for the inspector to show.
    NoteMisfit(SavedError),
}

/// The rules see no more of a write than they need. The store adds the rest.
#[derive(Clone)]
pub(crate) enum Write {
    Step {
        is_last: bool,
        /// See `Writer::note_unused`.
        unused: Vec<GateId>,
    },
    Piece {
        is_progress: bool,
        unused: Vec<GateId>,
    },
    /// See `Writer::save_gate`.
    Gate(Box<Gate>, Option<i64>),
    /// Failed tries, or only events.
    Other,
    /// Frees the run, with this standing unless it has been cancelled meanwhile.
    Release(Standing, Box<GateChanges>),
}

/// What a reader knew of a run that had no live driver.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    pub(crate) lease: i64,
    /// Whether it named a driver all the same, which may have been alive after all.
    pub(crate) named_driver: bool,
    pub(crate) last_step: i64,
}

impl Seen {
    pub(crate) fn of(header: &Header, last_step: i64) -> Self {
        Self {
            lease: header.lease,
            named_driver: header.driver.is_some(),
            last_step,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) gate: GateId,
    pub(crate) question_id: String,
    /// As JSON text.
    pub(crate) value: String,
}

#[derive(Clone)]
pub(crate) struct Signal {
    pub(crate) name: String,
    /// As JSON text.
    pub(crate) value: String,
    pub(crate) once: Option<String>,
    pub(crate) stamp: Option<Stamp>,
    /// Whether the sender's build waits for it at a stored path. A sender with no flow cannot say.
    pub(crate) is_awaited_at: Option<PathTest>,
}

type PathTest = Arc<dyn Fn(&NodePath) -> bool + Send + Sync>;

/// What a call gives to a run, to keep until a later call gives something else.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Marks {
    /// They are added to those that the run has.
    pub(crate) tags: Tags,
    /// Unless it is empty, a store puts it in place of the run's whole budget.
    pub(crate) budget: Amounts,
    /// The same goes for these.
    pub(crate) options: SavedOptions,
    /// An empty name is no group.
    pub(crate) group: Option<String>,
}

/// What a run was enqueued with. Each holds for any driver that has none of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SavedOptions {
    pub(crate) max_steps: Option<u64>,
    pub(crate) timeout: Option<Duration>,
}

impl SavedOptions {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Marks {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The marks to write to a run, which keeps those of its `budget` and `options` that these do not name.
    pub(crate) fn on_top_of(&self, budget: &Amounts, options: SavedOptions) -> Self {
        let mut marks = self.clone();
        if !self.options.is_empty() {
            marks.options.max_steps = self.options.max_steps.or(options.max_steps);
            marks.options.timeout = self.options.timeout.or(options.timeout);
        }
        for (name, limit) in budget.iter().filter(|_| !self.budget.is_empty()) {
            marks.budget.entry(name.clone()).or_insert(*limit);
        }
        marks
    }
}

/// What a driver changes in a run's gates as it lets go. All others stay as they are.
#[derive(Clone, Default)]
pub(crate) struct GateChanges {
    /// Open gates that are new or different. An answer that has come meanwhile is kept.
    pub(crate) put: Vec<Gate>,
    /// The gates whose answer or signal is set aside, and why. They are open again.
    pub(crate) refused: Vec<(GateId, String)>,
    pub(crate) withdrawn: Vec<GateId>,
    /// The gates that cannot read the queued signals up to some number.
    pub(crate) passed_over: HashMap<GateId, i64>,
    /// The names of the signals that the driver can take, or has seen. Any other is from another
    /// build, which may wait for it where this one waits for something else.
    pub(crate) known_signals: HashSet<String>,
    /// Why an open question did not take its last answer. It is kept until the next claim.
    pub(crate) refusal: Option<SavedError>,
}

/// The parts of a run that decide a command.
#[derive(Default)]
pub(crate) struct Needs<'a> {
    /// Those of these gates that the run has.
    pub(crate) gates: Vec<GateId>,
    /// Every open gate that has a due time or waits for a signal. What it `asked` may be left out.
    pub(crate) open_waits: bool,
    /// Any one open gate that waits for this signal, or if none does, all that are open.
    pub(crate) gate_awaiting: Option<&'a str>,
    /// Any one gate that has an answer.
    pub(crate) answered_gate: bool,
    /// The oldest queued signal with this name that comes after any such number.
    pub(crate) oldest_signal: Option<(&'a str, Option<i64>)>,
    /// The name and the number of the newest queued signal of each name.
    pub(crate) signal_names: bool,
    /// This name and `once` key, if the run has had them.
    pub(crate) delivery: Option<(&'a str, &'a str)>,
    pub(crate) tags: bool,
    pub(crate) group: bool,
    pub(crate) totals: bool,
}

impl Needs<'_> {
    /// Whether it needs gates that it does not name.
    #[cfg(feature = "postgres")]
    pub(crate) fn searches_gates(&self) -> bool {
        self.open_waits || self.gate_awaiting.is_some() || self.answered_gate
    }
}

impl Command {
    pub(crate) fn needs(&self) -> Needs<'_> {
        let mut needs = Needs::default();
        match self {
            Self::Claim { answer, marks, .. } => {
                needs.gates.extend(answer.iter().map(|answer| answer.gate));
                needs.tags = !marks.tags.is_empty();
            }
            Self::Answer(answer, marks) => {
                needs.gates.push(answer.gate);
                needs.tags = !marks.tags.is_empty();
            }
            Self::Mark(marks) => needs.tags = !marks.tags.is_empty(),
            Self::Write(_, Write::Step { unused, .. } | Write::Piece { unused, .. }) => {
                needs.gates.extend(unused);
            }
            Self::Write(_, Write::Gate(gate, passed_over)) => {
                needs.gates.push(gate.id());
                needs.oldest_signal = gate.signal().map(|name| (name, *passed_over));
            }
            Self::Write(_, Write::Release(standing, gates)) => {
                needs.gates.extend(gates.put.iter().map(Gate::id));
                needs.gates.extend(gates.refused.iter().map(|(id, _)| id));
                needs.gates.extend(&gates.withdrawn);
                needs.open_waits = *standing == Standing::Paused;
                needs.signal_names = needs.open_waits;
            }
            Self::CancelFound(filter) => {
                (needs.tags, needs.group) = (!filter.tags.is_empty(), filter.group.is_some());
            }
            Self::Spend(..) => needs.totals = true,
            Self::NoteShutdown(_) => {}
            Self::Edit(_) => needs.answered_gate = true,
            Self::Send(Signal { name, once, .. }) => {
                needs.gate_awaiting = Some(name);
                needs.delivery = once.as_deref().map(|once| (name.as_str(), once));
            }
            Self::Peek(Peek::Names) => needs.signal_names = true,
            Self::Peek(Peek::Oldest(name, after)) => needs.oldest_signal = Some((name, *after)),
            Self::Wake(_) => (needs.open_waits, needs.signal_names) = (true, true),
            Self::Write(..)
            | Self::Abandon(_)
            | Self::Cancel(_)
            | Self::TryAgain(_)
            | Self::NoteMisfit(_) => {}
        }
        needs
    }
}
