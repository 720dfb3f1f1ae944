//! What a node's functions can learn about their run, and say to it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::monitor::Monitor;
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
    link: OnceLock<Arc<Link>>,
    /// The run holds the original for as long as it waits for the call, so dropping it tells the
    /// clones that the call is abandoned.
    is_original: bool,
}

/// What a context shares with its clones.
#[derive(Default)]
struct Link {
    abandoned: AtomicBool,
    inner_runs: AtomicU64,
}

/// The context for one call of a node's function at `scope`.
#[doc(hidden)]
pub fn context(scope: &Scope<'_>, phase: Phase, attempt: u32) -> NodeContext {
    NodeContext {
        monitor: scope.monitor.cloned(),
        path: scope.place.path(),
        key: scope.place.key(),
        phase,
        attempt,
        link: OnceLock::new(),
        is_original: true,
    }
}

impl NodeContext {
    /// Which try of `exec` this is, from 1. In `fallback` it is the last try; elsewhere, 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Streams `value` to the run's observers at once, as [`EventKind::Output`].
    ///
    /// With no observer it is not serialised. If it has no JSON form, observers get
    /// `{"error": "…"}` in its place.
    pub fn emit(&self, value: impl Serialize) {
        let Some(monitor) = &self.monitor else { return };
        monitor.tell(|| {
            let value = serde_json::to_value(value)
                .unwrap_or_else(|error| serde_json::json!({ "error": error.to_string() }));
            (
                self.path.clone(),
                EventKind::Output {
                    attempt: self.attempt,
                    value,
                },
            )
        });
    }

    /// Whether the run has stopped waiting for the call that was given this context. Work on
    /// another thread checks its clone to stop early, after a timeout or a cancellation.
    pub fn is_cancelled(&self) -> bool {
        self.link
            .get()
            .is_some_and(|link| link.abandoned.load(Relaxed))
    }

    /// An idempotency key, as 32 hexadecimal digits. It is the same for every try of one piece of
    /// work, and different for every run, every visit of a loop and every item.
    pub fn key(&self) -> String {
        self.key.to_string()
    }

    pub(crate) fn monitor(&self) -> Option<Arc<Monitor>> {
        self.monitor.clone()
    }

    /// The path and key of the next run `within` this call. A retry counts from the start again.
    pub(crate) fn inner_origin(&self) -> Origin {
        let count = self.link().inner_runs.fetch_add(1, Relaxed);
        let name = format!("(within {})", self.phase);
        Origin::new(self.path.clone(), self.key.derive(name.as_bytes(), count))
    }

    fn link(&self) -> &Arc<Link> {
        self.link.get_or_init(Arc::default)
    }
}

impl Clone for NodeContext {
    fn clone(&self) -> Self {
        Self {
            monitor: self.monitor.clone(),
            path: self.path.clone(),
            link: OnceLock::from(Arc::clone(self.link())),
            is_original: false,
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
            link: OnceLock::new(),
            is_original: false,
        }
    }
}

impl Drop for NodeContext {
    fn drop(&mut self) {
        if let (true, Some(link)) = (self.is_original, self.link.get()) {
            link.abandoned.store(true, Relaxed);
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
