//! Where in a run some work is happening.
//!
//! Scopes form a chain of borrows from the current node up to the run. Paths and keys are worked
//! out from that chain when someone asks, so a step that needs neither pays for neither.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::context::NodeContext;
use crate::error::{Cause, Error, ErrorKind, Phase};
use crate::event::EventKind;
use crate::key::Key;
use crate::path::Path;
use crate::watch::Watch;

/// How much work a run does before it lets the runtime's other tasks have a turn.
const WORK_PER_TURN: u32 = 256;

/// What all the scopes of one run share.
pub(crate) struct Root {
    pub(crate) watch: Option<Arc<Watch>>,
    /// Set from the start for a run `within` a node, and otherwise when a key is first needed.
    origin: OnceLock<Box<Origin>>,
    /// Atomic only to be `Sync`: all of a run's scopes are polled by one task.
    fuel: AtomicU32,
}

pub(crate) struct Origin {
    pub(crate) path: Path,
    pub(crate) key: Key,
}

impl Root {
    pub(crate) fn new(watch: Option<Arc<Watch>>, origin: Option<Origin>) -> Self {
        let origin = origin.map_or_else(OnceLock::new, |origin| Box::new(origin).into());
        Self {
            watch,
            origin,
            fuel: AtomicU32::new(WORK_PER_TURN),
        }
    }

    fn key(&self) -> Key {
        self.origin
            .get_or_init(|| {
                Box::new(Origin {
                    path: Path::default(),
                    key: Key::random(),
                })
            })
            .key
    }
}

pub struct Scope<'a> {
    root: &'a Root,
    parent: Option<&'a Scope<'a>>,
    name: &'static str,
    /// How many nodes the enclosing flow has run before this one, or an item's index.
    number: u64,
    is_item: bool,
}

impl<'a> Scope<'a> {
    pub(crate) fn top(root: &'a Root, name: &'static str) -> Self {
        Self {
            root,
            parent: None,
            name,
            number: 0,
            is_item: false,
        }
    }

    #[inline]
    pub(crate) fn child(&'a self, name: &'static str) -> Self {
        Self {
            root: self.root,
            parent: Some(self),
            name,
            number: 0,
            is_item: false,
        }
    }

    pub(crate) fn item(&'a self, index: usize) -> Self {
        Self {
            name: "[]",
            number: index as u64,
            is_item: true,
            parent: Some(self),
            ..*self
        }
    }

    /// The scope of one branch of the fan-out that this is the scope of.
    pub(crate) fn sibling(&self, name: &'static str) -> Self {
        Self { name, ..*self }
    }

    /// Moves on to the next node of the same flow.
    #[inline]
    pub(crate) fn advance(&mut self, name: &'static str) {
        self.name = name;
        self.number += 1;
    }

    #[inline]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    #[inline]
    pub(crate) fn watch(&self) -> Option<&'a Watch> {
        self.root.watch.as_deref()
    }

    pub(crate) fn path(&self) -> Path {
        let mut path = Path::default();
        self.write_path(&mut path);
        path
    }

    fn write_path(&self, path: &mut Path) {
        match (self.parent, self.root.origin.get()) {
            (Some(parent), _) => parent.write_path(path),
            (None, Some(origin)) => path.clone_from(&origin.path),
            (None, None) => {}
        }
        if self.is_item {
            path.push_index(self.number as usize)
        } else {
            path.push_name(self.name)
        }
    }

    pub(crate) fn key(&self) -> Key {
        let outer = self.parent.map_or_else(|| self.root.key(), Scope::key);
        outer.derive(self.name.as_bytes(), self.number)
    }

    pub fn context(&self, phase: Phase, attempt: u32) -> NodeContext {
        NodeContext::new(
            self.root.watch.clone(),
            self.path(),
            self.key(),
            phase,
            attempt,
        )
    }

    #[inline]
    pub(crate) fn tell(&self, kind: impl FnOnce() -> EventKind) {
        if let Some(watch) = self.watch() {
            watch.tell(|| (self.path(), kind()));
        }
    }

    pub(crate) fn report(&self, mut error: Error) -> Error {
        if let Some(watch) = self.watch() {
            watch.report(&mut error);
        }
        error
    }

    /// Whether to yield before the next piece of work. A run that can be stopped always does,
    /// since that is when it looks at its clock and its cancellation.
    #[inline]
    pub(crate) fn should_yield(&self) -> bool {
        let fuel = self.root.fuel.load(Relaxed);
        self.root
            .fuel
            .store(fuel.checked_sub(1).unwrap_or(WORK_PER_TURN), Relaxed);
        fuel == 0 || self.watch().is_some_and(|watch| watch.stoppable)
    }

    /// An error of this node. `what` completes a sentence that starts with the node's path.
    #[cold]
    pub(crate) fn error(&self, kind: ErrorKind, what: impl std::fmt::Display) -> Error {
        let path = self.path();
        Error::of(kind, format!("`{path}` {what}")).at(path.as_str())
    }

    /// The error for a function that is tried once, and has failed.
    #[cold]
    pub fn failed(&self, phase: Phase, cause: Cause) -> Error {
        self.halted().unwrap_or_else(|| {
            self.error(ErrorKind::Failed, format_args!("failed in {phase}"))
                .caused_by(cause)
                .after(1)
        })
    }

    /// The error that has stopped the whole run from inside a node, if one has.
    #[inline]
    pub(crate) fn halted(&self) -> Option<Error> {
        self.watch()?.halted()
    }

    /// Stops the run even if the node that hit its limit has ignored the error.
    #[inline]
    pub(crate) fn check_halt(&self) -> Result<(), Error> {
        self.halted().map_or(Ok(()), Err)
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(watch) = self.watch()
            && watch.stopping.load(Relaxed)
        {
            watch.stopped_at.get_or_init(|| self.path());
        }
    }
}
