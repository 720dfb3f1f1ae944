//! What a node's functions can learn about their run, and say to it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::call::Call;
use super::monitor::{Caller, Monitor};
use super::place::{Origin, add_visit};
use super::scope::Scope;
use super::strands::Strands;
use crate::base::{Error, EventKind, Halt, Key, Part, PathText, Phase};

/// A node's view of its run. Any of a node's functions may take `cx: &NodeContext` last.
///
/// The default belongs to no run, and is for unit tests.
pub struct NodeContext {
    monitor: Arc<Monitor>,
    path: PathText,
    key: Key,
    visits: u32,
    phase: Phase,
    attempt: u32,
    /// Made on first need, so that a context that is only borrowed costs no allocation.
    call: OnceLock<Arc<Call>>,
    role: Role,
}

/// What dropping a context tells its clones.
#[derive(Clone, Copy)]
enum Role {
    /// Nothing, since it is a clone itself.
    Copy,
    /// That the run has stopped waiting for the call.
    Succeeded,
    /// That too, and that the call has failed or was dropped, so that its output does not count.
    Unfinished,
}

/// Drops the context of a call that has given `result`. If a run `within` the call has stopped
/// this run too, that error takes the place of whatever the node made of it.
#[doc(hidden)]
#[inline]
pub fn end_call<T>(mut context: NodeContext, result: Result<T, Halt>) -> Result<T, Halt> {
    context.check_stop()?;
    result.inspect(|_| context.succeed())
}

/// The context for one call of a node's function at `scope`.
pub fn context(scope: &Scope<'_>, phase: Phase, attempt: u32) -> NodeContext {
    NodeContext {
        monitor: scope.monitor_or_stand_in(),
        path: scope.place.path(),
        key: scope.key(),
        visits: scope.place.visits(),
        phase,
        attempt,
        call: OnceLock::new(),
        role: Role::Unfinished,
    }
}

impl NodeContext {
    /// Which try of `exec` this is, from 1. In `fallback` it is the last try; elsewhere, 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The id of the durable run that this call is part of. A plain run has none.
    pub fn run_id(&self) -> Option<&str> {
        self.monitor.run_id()
    }

    /// The group that the durable run was given, such as its tenant.
    pub fn group(&self) -> Option<&str> {
        self.monitor.group()
    }

    /// Counts this call as only waiting, until what this gives is dropped.
    #[doc(hidden)]
    pub fn __idle(&self) -> impl Send + Sync {
        Strands::new(Some(&self.monitor), -1)
    }

    /// Where this call is, such as `Review[2]/Approve`, as events and errors show it.
    pub fn path(&self) -> &str {
        self.path.as_str()
    }

    /// Streams `value` to the run's observers at once, as [`EventKind::Output`]. A durable run also
    /// saves it for its followers, and blocks here if megabytes of output are waiting for its store.
    ///
    /// A plain run with no observer does not serialise it. If it has no JSON form, readers get
    /// `{"error": "…"}` in its place. Once a call has failed or was dropped, its clones tell nothing.
    pub fn emit(&self, value: impl Serialize) {
        let kind = || {
            let value = serde_json::to_value(value)
                .unwrap_or_else(|error| serde_json::json!({ "error": error.to_string() }));
            let attempt = self.attempt;
            EventKind::Output { attempt, value }
        };
        let call = self.call.get().map(Arc::as_ref);
        self.monitor.tell_output(&self.path, kind, call);
    }

    /// Adds `amount` to what the run has spent of `name`, such as `"tokens"`, and tells observers.
    /// It counts even if this try fails. [`budget`](crate::Run::budget) limits the total.
    pub fn spend(&self, name: impl AsRef<str>, amount: u64) {
        self.monitor.spend(&self.path, name.as_ref(), amount);
    }

    /// The run's total of `name`. A durable run keeps it across resumes.
    pub fn spent(&self, name: impl AsRef<str>) -> u64 {
        self.monitor.spent(name.as_ref())
    }

    /// Whether the run has stopped waiting for the call that was given this context. Work on
    /// another thread checks its clone to stop early, after a timeout or a cancellation.
    pub fn is_cancelled(&self) -> bool {
        self.call.get().is_some_and(|call| call.is_over())
    }

    /// An idempotency key, as 32 hexadecimal digits. It is the same for every try of one piece of
    /// work, and different for every run, every visit of a loop and every item.
    pub fn key(&self) -> String {
        (self.monitor.hooks().iter()).for_each(|hooks| hooks.note_key(self.path(), self.key));
        self.key.to_string()
    }

    /// This call, as a run `within` it knows it.
    pub(crate) fn as_caller(&self) -> Caller {
        Caller {
            monitor: Arc::clone(&self.monitor),
            call: Arc::clone(self.call()),
            path: self.path.clone(),
        }
    }

    /// The path and key of the next run `within` this call. A retry counts from the start again.
    pub(crate) fn inner_origin(&self) -> Origin {
        let count = self.call().count_inner_run();
        let name = format!("(within {})", self.phase);
        let visits = [self.phase as u64, self.attempt.into(), count]
            .into_iter()
            .fold(self.visits, add_visit);
        Origin::new(
            self.path.clone(),
            self.key.derive(name.as_bytes(), count),
            visits,
        )
    }

    #[inline]
    pub(crate) fn check_stop(&self) -> Result<(), Error> {
        self.call.get().map_or(Ok(()), |call| call.check_stop())
    }

    /// Notes that this call has succeeded, so that its clones may go on emitting.
    #[inline]
    pub(crate) fn succeed(&mut self) {
        self.role = Role::Succeeded;
    }

    /// Tells the clones that this try has failed, before its context is dropped.
    pub(crate) fn discard_try(&self) {
        self.call().end(true);
    }

    fn call(&self) -> &Arc<Call> {
        self.call.get_or_init(Arc::default)
    }
}

impl Clone for NodeContext {
    fn clone(&self) -> Self {
        Self {
            monitor: self.monitor.clone(),
            path: self.path.clone(),
            call: OnceLock::from(Arc::clone(self.call())),
            role: Role::Copy,
            ..*self
        }
    }
}

impl Default for NodeContext {
    fn default() -> Self {
        Self {
            monitor: Arc::default(),
            path: PathText::default(),
            key: Key::random(),
            visits: 0,
            phase: Phase::Exec,
            attempt: 1,
            call: OnceLock::new(),
            role: Role::Copy,
        }
    }
}

impl Drop for NodeContext {
    fn drop(&mut self) {
        match (self.role, self.call.get()) {
            (Role::Succeeded, Some(call)) => call.end(false),
            (Role::Unfinished, call) => {
                call.inspect(|call| call.end(true));
                self.monitor.discard(Part::At(self.path()));
            }
            _ => {}
        }
    }
}

impl fmt::Debug for NodeContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeContext")
            .field("path", &self.path)
            .field("attempt", &self.attempt)
            .finish_non_exhaustive()
    }
}
