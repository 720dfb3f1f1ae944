//! The one seam of the core. Saving, resuming, recording and replay all come in through [`Hooks`].
//!
//! A plain run has none, and each call here then costs it one test of a pointer. A stored run also
//! has a [`Progress`] for each state whose steps are saved.

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use pocketflow_json::{Decoder, KeyScheme};
use serde_json::Value;

use super::place::{Place, SavedPlace};
use super::scope::Scope;
use crate::base::{Error, ErrorKind, Event, Halt, Json, Key, Part, SavedError, Wanted};

/// Something that takes part in a run. A run may have several: all of them hear each note, and a
/// question goes to the newest that has an answer. Every method does nothing by default.
#[expect(unused_variables, reason = "the defaults name their parameters")]
pub trait Hooks: Any + Send + Sync {
    /// Whether this takes the place of an `older` one in the same run.
    fn replaces(&self, older: &dyn Hooks) -> bool {
        false
    }

    /// Why the run may take no step, if this was set up wrongly.
    fn setup_error(&self) -> Option<Error> {
        None
    }

    /// What a run that the node at `path` starts `within` itself inherits from this.
    fn for_run_within(self: Arc<Self>, path: &str) -> Option<Arc<dyn Hooks>> {
        None
    }

    /// Whether this `error` of such a run stops this run too, whatever the node makes of it.
    fn stops_with(&self, error: &Error) -> bool {
        false
    }

    /// How long such a run, `within` the node at `caller`, waits to be dropped before it gives `error`.
    fn time_to_be_dropped(&self, error: &Error, caller: &str) -> Option<Duration> {
        None
    }

    /// Whether the work at `path` may begin although this budget is reached.
    fn allows_overrun(&self, overrun: &Overrun, path: &str) -> bool {
        false
    }

    /// Whether an error that the flow routes may come back from a store, with its cause as text.
    fn saves_errors(&self) -> bool {
        false
    }

    /// Hears what has happened to the work `at` some place.
    fn note(&self, note: &Note<'_>, at: &Scope<'_>) {}

    fn note_spending(&self, spending: &Spending<'_>) {}

    /// Whether this wants output and failures, even if the run has no observers.
    fn keeps_events(&self) -> bool {
        false
    }

    /// Hears what is told. Output `is_draft` unless the call that it comes from is over.
    fn note_event(&self, event: &Event, is_draft: bool) {}

    /// Hears that whatever this `part` of the work has emitted no longer counts.
    fn note_discard(&self, part: Part<'_>) {}

    /// Hears that try number `attempt` has failed, before that is saved, and of the `pause` to come.
    fn note_retry(&self, attempt: u32, pause: Duration, error: &dyn Display, at: &Scope<'_>) {}

    /// Hears that all work which has not ended is dropped, for a pause or for good.
    fn note_stop(&self, is_paused: bool) {}

    /// Hears that the call at `path` has asked for its key.
    fn note_key(&self, path: &str, key: Key) {}

    /// Whether the work `at` some place is to fail without being called. It is asked of `exec` before
    /// each try, and of any node with an `Err` edge before its step.
    fn forces_failure(&self, is_exec: bool, at: &Scope<'_>) -> bool {
        false
    }

    /// Whether the next try follows a failed one at once.
    fn skips_pauses(&self) -> bool {
        false
    }

    /// If this answers calls from a recording, makes it leave out those of `node`, and gives true.
    /// `nodes` has the names that lead to each node of the flow.
    fn make_live(&self, node: &str, nodes: &[Vec<String>]) -> bool {
        false
    }

    /// The result of a `record` node's call, if it need not be made. `read` takes its output.
    fn recall_call(
        &self,
        input: Lazy<'_, Result<Json, String>>,
        read: &mut dyn FnMut(&[u8]) -> Result<(), String>,
        at: &Scope<'_>,
    ) -> Option<Result<(), Error>> {
        None
    }

    /// How a wait ends, if the run need not wait. A sleep has `asked` nothing.
    fn recall_wait(
        &self,
        asked: Option<&Value>,
        at: &Scope<'_>,
    ) -> Option<Result<Option<String>, Error>> {
        None
    }

    /// The idempotency key of the work at `place`, if it is not the one that follows from its names.
    fn key(&self, place: &Place<'_>) -> Option<Key> {
        None
    }

    /// Fixes the inputs of the step `at` some place before its work begins, and gives their checkpoints.
    fn begin_work(
        &self,
        kind: WorkKind,
        inputs: &mut dyn Inputs,
        at: &Scope<'_>,
    ) -> Option<Result<Begun, Halt>> {
        None
    }

    /// The failed tries that an earlier driver has saved of this work.
    fn earlier_tries(&self, at: &Scope<'_>) -> Option<FailedTries> {
        None
    }

    fn save_tries(&self, tries: Lazy<'_, FailedTries>, at: &Scope<'_>) -> Option<Saving> {
        None
    }

    /// Finishes when work that is idle must be suspended. `pause` is its length, if that is known.
    fn release_signal(&self, pause: Option<Duration>) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// Hears that so many more parts of the run are at work side by side, or fewer. A run begins
    /// with one, and has none while it only waits for a shared limit or through a long pause.
    fn note_strands(&self, change: isize) {}

    /// Finishes when a run that has only waited may go back to work.
    fn until_slot(&self) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// Begins to listen for the signals on these `edges` of the member `at` some place.
    fn listen(&self, edges: Vec<Heard>, at: &Scope<'_>) -> Option<Box<dyn Listener>> {
        None
    }

    /// Whether a signal keeps this `step`, or branch, from beginning.
    fn cuts_off(&self, step: &Scope<'_>) -> bool {
        false
    }

    /// Finishes once a signal has interrupted the `keep_going` step or item `at` some place.
    fn interruption(&self, at: &Scope<'_>) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// What to report in place of a node's failure, if that may not be the node's fault.
    fn overriding_error(&self) -> Option<Error> {
        None
    }
}

/// Stops a run that was set up wrongly, before its first step.
#[derive(Clone)]
pub struct Mistake(pub String);

impl Mistake {
    pub fn error(&self) -> Error {
        Error::of(ErrorKind::Failed, self.0.clone()).by_mistake()
    }
}

impl Hooks for Mistake {
    fn setup_error(&self) -> Option<Error> {
        Some(self.error())
    }
}

/// A value that costs something to make, and that few hooks want.
pub type Lazy<'a, T> = &'a dyn Fn() -> T;

/// A write that is already queued, and takes place even if this future is dropped.
pub type Saving<T = ()> = BoxFuture<'static, Result<T, Error>>;

/// What has happened to a step, an item or a branch.
pub enum Note<'a> {
    StepBegan,
    ItemBegan,
    /// A try begins after a pause, with its number, or after its `permit`.
    TryBegan(Option<u32>),
    /// A `record` node is about to be called with this input.
    CallBegan(Lazy<'a, Result<Json, String>>),
    CallReturned(Lazy<'a, Result<Vec<u8>, String>>),
    CallFailed(&'a Error),
    /// A gate waits, for an answer to this question or for the signal with this name.
    WaitBegan(&'a Value),
    /// A wait has ended with this JSON, or else at its due time.
    WaitEnded(Option<&'a str>),
    /// The work is saved on its own, under this key.
    SavedAs(Key),
    /// It turns out to be no work, since it was saved before or cannot go on yet.
    Skipped,
    /// The step goes on with the result that an earlier driver has saved.
    Recalled,
    /// The work is done, though its step goes on.
    WorkDone,
    Failed(&'a dyn Display),
    /// The node has failed, and its `Err` edge will be taken.
    LeavesByErrEdge,
    /// A signal has dropped the work on one input, and `post` will get an error for it.
    Interrupted,
    /// A signal with this JSON has interrupted the node, and the edge with this label is taken.
    LeavesBySignal {
        label: &'static str,
        json: &'a str,
    },
    /// A step has ended with this action, or an item with none.
    Ended(Option<&'static str>),
    /// A nested flow has come to its end, with this action.
    FlowEnded(&'static str),
}

/// A `Signal` edge, as far as a [`Listener`] needs it.
#[derive(Clone, Copy)]
pub struct Heard {
    pub name: &'static str,
    pub label: &'static str,
    pub decoder: Decoder,
}

/// Listens for the `Signal` edges of one visit of a member, until it is dropped.
pub trait Listener: Send + Sync {
    /// Finishes once a signal has come, unless the step in flight must first run its `post`.
    fn until_dropped(&self) -> BoxFuture<'_, ()>;

    /// Looks for a signal that has come as the member was ending.
    fn look_again(&self) -> BoxFuture<'_, ()>;

    /// Whether an edge is to be taken now.
    fn is_interrupted(&self) -> bool;

    /// Gives the number of that edge, and the signal's value as JSON.
    fn take(&self) -> BoxFuture<'_, Result<(usize, String), Error>>;

    /// Lets these signals end the pause that the run is coming to.
    fn wait_on(&self);
}

/// One call of `spend`.
pub struct Spending<'a> {
    pub path: &'a str,
    pub name: &'a str,
    pub amount: u64,
    /// It is false if a run `within` the node at `path` has spent it.
    pub is_own: bool,
}

/// A budget that a run has reached.
#[derive(Clone)]
pub struct Overrun {
    pub name: String,
    pub limit: u64,
    pub total: u64,
}

#[derive(Clone)]
pub struct FailedTries {
    pub count: u32,
    /// The pause until the next try, or the node's error if no try is left.
    pub next: Result<Duration, SavedError>,
}

/// Saves the steps that are taken over one state: the run's, or that of a checkpoint.
pub trait Progress: Any + Send + Sync {
    /// The node and the visit at which the flow that is being entered left off, if it is resumed.
    fn take_resume_point(&self) -> Option<(String, u64)>;

    /// The JSON of the data that the node at the last resume point takes from its edge.
    fn take_resume_data(&self) -> Option<String>;

    /// Queues the write of the step that has just ended, if there is one. The `next` step takes `data`.
    fn save_step(
        &self,
        state: Lazy<'_, Result<Vec<u8>, String>>,
        data: Lazy<'_, Result<Option<String>, String>>,
        next: &Scope<'_>,
    ) -> Result<(), Error>;

    /// Queues the write with which the work of a checkpoint ends.
    fn save_end(
        &self,
        end: Result<WorkEnd, String>,
        data: Result<Vec<u8>, String>,
    ) -> Result<(), Error>;

    /// Waits for the queued write, and then tells observers of the step that it held.
    fn poll_saved(&self, task: &mut Context<'_>) -> Poll<Result<(), Error>>;

    /// Refuses to begin more work once the driver is letting go of the run.
    fn check_may_begin(&self) -> Result<(), Halt>;

    /// Whether `step` is a gate that has waited before and still has to, which is no new work.
    fn still_waits(&self, step: &Scope<'_>) -> bool;

    /// Whether an earlier driver has begun the work of `step`, which may all be paid for by now.
    fn has_begun(&self, step: &Scope<'_>) -> bool;

    /// Looks for signals before this `step`, if a `Signal` edge leaves it or a node around it.
    /// One that `takes_signal` from its edge gets to begin, or that value would be lost.
    fn look_for_signals(
        &self,
        step: &Scope<'_>,
        takes_signal: bool,
    ) -> Option<BoxFuture<'_, Result<(), Halt>>>;

    fn step_began(&self, step: &Scope<'_>);

    /// The member at `step` is left by the `Signal` edge with this `label`.
    fn step_interrupted(&self, step: &Scope<'_>, label: &'static str);

    /// `action` is `None` if the node has failed, and its `Err` edge is taken.
    fn step_ended(&self, step: &Scope<'_>, action: Option<&'static str>);

    /// Gives the answer or the signal as JSON, or `None` if the due time came first.
    fn wait<'a>(
        &'a self,
        wanted: Wanted,
        at: &'a Scope<'a>,
    ) -> BoxFuture<'a, Result<Option<String>, Halt>>;

    /// Whether the gate has ended with an answer or a signal that is saved.
    fn holds_value(&self, gate: &Scope<'_>) -> bool;

    /// Sets aside what has come, since its node cannot use it, and opens the gate again.
    fn reject_value(&self, gate: &Scope<'_>, reason: &Error);

    /// Whether the work beside a gate that has refused its value comes to rest before the run pauses.
    fn goes_on_after_refusal(&self) -> bool;

    /// Whether this driver runs the branch called `name`. `is_saved` tells if its work outlives a wait.
    fn runs_branch(&self, name: &str, is_saved: Lazy<'_, bool>) -> bool;

    /// If this driver is after only one item of the batch called `name`, the index to look from.
    fn sought_item(&self, name: &'static str, concurrency: usize) -> Option<usize>;

    /// Whether that item has come up, so that the rest of its batch can be left.
    fn has_found_item(&self) -> bool;
}

#[derive(Clone, Copy)]
pub struct WorkKind {
    pub shape: WorkShape,
    pub saving: SavingOption,
    /// Whether it is a sub-flow, which is saved at each of its steps.
    pub has_steps: bool,
    /// Whether a failure is a result too, as with `keep_going`.
    pub keeps_failures: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WorkShape {
    /// So many items may be in flight.
    Batch(usize),
    Single,
    /// The `exec` of a branch. What is saved is all that its `post` takes.
    Branch,
}

/// What the user has said about saving a node's work.
#[derive(Clone, Copy, PartialEq)]
pub enum SavingOption {
    Default,
    Checkpoint,
    Repeatable,
}

/// What `prep` has given. An input's identity is its JSON, in the one form that it can have.
pub trait Inputs {
    fn count(&self) -> usize;

    fn identity(&self, index: usize, scheme: KeyScheme) -> Result<Vec<u8>, String>;

    /// The identity that a `saved` input has once it is read with today's type.
    fn reread(&self, saved: &[u8], scheme: KeyScheme) -> Result<Vec<u8>, String>;

    /// Puts the `saved` inputs in place of all of these, unless one of them cannot be read.
    fn replace(&mut self, saved: &[&[u8]]) -> Result<(), String>;

    /// Whether any function that works on them takes a context, and so can see a key.
    fn sees_key(&self) -> bool;
}

pub struct Begun {
    pub checkpoints: Box<dyn StepCheckpoints>,
    /// A write that the work must wait for.
    pub saving: Option<Saving>,
}

pub trait StepCheckpoints: Send + Sync {
    /// The checkpoint of the input with this `index`, whose work is `at` some place.
    fn open(&self, index: usize, at: &Scope<'_>) -> Result<OpenCheckpoint, Halt>;
}

pub struct OpenCheckpoint {
    pub place: SavedPlace,
    /// It is `None` if the work only keeps its key, and is not saved.
    pub progress: Option<Arc<dyn Progress>>,
    /// The output or the sub-flow's state that an earlier driver saved, and its end if it got there.
    pub saved: Option<(Vec<u8>, Option<WorkEnd>)>,
}

pub enum WorkEnd {
    /// With the label of a sub-flow's action, and the JSON that this holds.
    Done(String, Option<String>),
    Failed(SavedError),
}
