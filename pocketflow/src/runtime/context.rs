//! What a node's functions can learn about their run, and say to it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::call::Call;
use super::monitor::{Monitor, MonitorSettings};
use super::place::Origin;
use super::scope::Scope;
use crate::base::{EventKind, Key, PathText, Phase};

/// A node's view of its run. Any of a node's functions may take `cx: &NodeContext` last.
///
/// The default belongs to no run, and is for unit tests.
pub struct NodeContext {
    monitor: Option<Arc<Monitor>>,
    path: PathText,
    key: Key,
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
    Original,
    /// That too, and that the call was a try which has not succeeded.
    Try,
}

/// Drops the context of a try that has returned `tried`.
#[doc(hidden)]
#[inline]
pub fn end_try<Out, Failure>(
    mut context: NodeContext,
    tried: Result<Out, Failure>,
) -> Result<Out, Failure> {
    if tried.is_ok() {
        context.role = Role::Original;
    }
    tried
}

/// The context for one call of a node's function at `scope`.
#[doc(hidden)]
pub fn context(scope: &Scope<'_>, phase: Phase, attempt: u32) -> NodeContext {
    NodeContext {
        monitor: scope.monitor.cloned(),
        path: scope.place.path(),
        key: scope.key(),
        phase,
        attempt,
        call: OnceLock::new(),
        role: match phase {
            Phase::Exec => Role::Try,
            _ => Role::Original,
        },
    }
}

impl NodeContext {
    /// Which try of `exec` this is, from 1. In `fallback` it is the last try; elsewhere, 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The id of the durable run that this call is part of. A plain run has none.
    pub fn run_id(&self) -> Option<&str> {
        self.monitor.as_ref()?.run_id()
    }

    /// Where this call is, such as `Review[2]/Approve`, as events and errors show it.
    pub fn path(&self) -> &str {
        self.path.as_str()
    }

    /// Streams `value` to the run's observers at once, as [`EventKind::Output`].
    ///
    /// With no observer it is not serialised. If it has no JSON form, observers get
    /// `{"error": "…"}` in its place. Once a try has failed or timed out, its clones tell nothing.
    pub fn emit(&self, value: impl Serialize) {
        let Some(monitor) = &self.monitor else { return };
        monitor.tell_from(self.call.get().map(Arc::as_ref), &self.path, || {
            let value = serde_json::to_value(value)
                .unwrap_or_else(|error| serde_json::json!({ "error": error.to_string() }));
            let attempt = self.attempt;
            EventKind::Output { attempt, value }
        });
    }

    /// Whether the run has stopped waiting for the call that was given this context. Work on
    /// another thread checks its clone to stop early, after a timeout or a cancellation.
    pub fn is_cancelled(&self) -> bool {
        self.call.get().is_some_and(|call| call.is_over())
    }

    /// An idempotency key, as 32 hexadecimal digits. It is the same for every try of one piece of
    /// work, and different for every run, every visit of a loop and every item.
    pub fn key(&self) -> String {
        self.key.to_string()
    }

    /// Makes `settings` those of a run `within` this call.
    pub(crate) fn adopt(&self, settings: &mut MonitorSettings) {
        settings.caller.clone_from(&self.monitor);
        settings.call = Some(Arc::clone(self.call()));
    }

    /// The path and key of the next run `within` this call. A retry counts from the start again.
    pub(crate) fn inner_origin(&self) -> Origin {
        let count = self.call().count_inner_run();
        let name = format!("(within {})", self.phase);
        Origin::new(self.path.clone(), self.key.derive(name.as_bytes(), count))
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
            monitor: None,
            path: PathText::default(),
            key: Key::random(),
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
            (Role::Original, Some(call)) => call.end(false),
            (Role::Try, Some(call)) => call.end(true),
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
