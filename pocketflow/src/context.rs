//! What a node's functions can learn about their run, and say to it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use crate::error::Phase;
use crate::event::EventKind;
use crate::key::Key;
use crate::path::Path;
use crate::watch::Watch;

/// A node's view of its run. Any of a node's functions may take `cx: &NodeContext` last.
///
/// The default belongs to no run, and is for unit tests.
pub struct NodeContext {
    pub(crate) watch: Option<Arc<Watch>>,
    pub(crate) path: Path,
    key: Key,
    phase: Phase,
    attempt: u32,
    /// Made on first need, so that a context that is only borrowed costs no allocation.
    link: OnceLock<Arc<Link>>,
    /// The run holds the original for as long as it waits for the call.
    original: bool,
}

/// What a context shares with its clones.
#[derive(Default)]
struct Link {
    abandoned: AtomicBool,
    inner_runs: AtomicU64,
}

impl NodeContext {
    pub(crate) fn new(
        watch: Option<Arc<Watch>>,
        path: Path,
        key: Key,
        phase: Phase,
        attempt: u32,
    ) -> Self {
        Self {
            watch,
            path,
            key,
            phase,
            attempt,
            link: OnceLock::new(),
            original: true,
        }
    }

    /// Which try of `exec` this is, from 1. In `fallback` it is the last try; elsewhere, 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Streams `value` to the run's observers at once, as [`EventKind::Output`].
    ///
    /// With no observer it is not serialised. If it has no JSON form, observers get
    /// `{"error": "…"}` in its place.
    pub fn emit(&self, value: impl Serialize) {
        let Some(watch) = &self.watch else { return };
        watch.tell(|| {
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

    /// The key of the next run `within` this call. A retry counts from the start again.
    pub(crate) fn inner_key(&self) -> Key {
        let count = self.link().inner_runs.fetch_add(1, Relaxed);
        self.key
            .derive(format!("(within {})", self.phase).as_bytes(), count)
    }

    fn link(&self) -> &Arc<Link> {
        self.link.get_or_init(Arc::default)
    }
}

impl Clone for NodeContext {
    fn clone(&self) -> Self {
        Self {
            watch: self.watch.clone(),
            path: self.path.clone(),
            link: OnceLock::from(Arc::clone(self.link())),
            original: false,
            ..*self
        }
    }
}

impl Default for NodeContext {
    fn default() -> Self {
        let mut context = Self::new(None, Path::default(), Key::random(), Phase::Exec, 1);
        context.original = false;
        context
    }
}

impl Drop for NodeContext {
    fn drop(&mut self) {
        if let (true, Some(link)) = (self.original, self.link.get()) {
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
