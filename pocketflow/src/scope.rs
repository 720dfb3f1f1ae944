//! Where in a run some work is happening.
//!
//! Scopes form a chain of borrows from the current node up to the run. Paths and keys are worked
//! out from that chain when someone asks, so a step that needs neither pays for neither.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::context::NodeContext;
use crate::error::{Cause, Error, ErrorKind, Phase};
use crate::event::EventKind;
use crate::journal::Position;
use crate::key::Key;
use crate::path::Path;
use crate::track::Track;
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
    /// The fuel of a watched run. Its `fuel` stays empty, so one test finds either need for care.
    watched_fuel: AtomicU32,
}

pub(crate) struct Origin {
    pub(crate) path: Path,
    pub(crate) key: Key,
}

impl Root {
    pub(crate) fn new(watch: Option<Arc<Watch>>, origin: Option<Origin>) -> Self {
        let origin = origin.map_or_else(OnceLock::new, |origin| Box::new(origin).into());
        let fuel = AtomicU32::new(if watch.is_some() { 0 } else { WORK_PER_TURN });
        Self {
            watch,
            origin,
            fuel,
            watched_fuel: AtomicU32::new(WORK_PER_TURN),
        }
    }

    /// Gives a durable run the key that is stored with it.
    #[cfg(any(feature = "sqlite", feature = "__remote"))]
    pub(crate) fn set_key(&mut self, key: Key) {
        self.origin = Box::new(Origin {
            path: Path::default(),
            key,
        })
        .into();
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
    role: Role,
    is_watched: bool,
    /// Where the steps here are saved, if they are.
    track: Option<&'a Track>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The node that was run, or that a `flow` function returned.
    Top,
    /// A node of a flow.
    Member,
    Item,
    /// Saved `checkpoint` work, which has the key of its track.
    Piece,
}

impl<'a> Scope<'a> {
    pub(crate) fn top(root: &'a Root, name: &'static str, track: Option<&'a Track>) -> Self {
        Self {
            root,
            parent: None,
            name,
            number: 0,
            role: Role::Top,
            is_watched: root.watch.is_some(),
            track,
        }
    }

    #[inline]
    fn child(&'a self, role: Role, name: &'static str, number: u64) -> Self {
        Self {
            parent: Some(self),
            name,
            number,
            role,
            ..*self
        }
    }

    #[inline]
    pub(crate) fn member(&'a self, name: &'static str, visit: u64) -> Self {
        self.child(Role::Member, name, visit)
    }

    pub(crate) fn item(&'a self, index: usize) -> Self {
        self.child(Role::Item, "[]", index as u64)
    }

    pub(crate) fn piece(&'a self, track: Option<&'a Track>) -> Self {
        let mut piece = self.child(Role::Piece, "", 0);
        piece.track = track;
        piece
    }

    /// A sub-flow has a state of its own, so its steps are saved only as part of a piece.
    pub(crate) fn sub_flow(&'a self, name: &'static str) -> Self {
        let mut top = self.child(Role::Top, name, 0);
        top.track = self.track.filter(|_| self.role == Role::Piece);
        top
    }

    /// The scope of one branch of the fan-out that this is the scope of.
    pub(crate) fn sibling(&self, name: &'static str) -> Self {
        Self { name, ..*self }
    }

    /// Another node of the same flow, in a run that is known to have no watch.
    #[inline]
    pub(crate) fn unwatched_sibling(&self, name: &'static str, visit: u64) -> Self {
        Self {
            name,
            number: visit,
            is_watched: false,
            ..*self
        }
    }

    /// Moves on to another node of the same flow.
    #[inline]
    pub(crate) fn rename(&mut self, name: &'static str) {
        self.name = name;
    }

    #[inline]
    pub(crate) fn set_visit(&mut self, visit: u64) {
        self.number = visit;
    }

    #[inline]
    pub(crate) fn visit(&self) -> u64 {
        self.number
    }

    #[inline]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        self.is_watched
    }

    #[inline]
    pub(crate) fn watch(&self) -> Option<&'a Watch> {
        self.root.watch.as_deref()
    }

    #[inline]
    pub(crate) fn track(&self) -> Option<&'a Track> {
        self.track
    }

    /// The scope of the step that this is or is an item of, and the item's index.
    #[cfg(feature = "__remote")]
    pub(crate) fn step_and_index(&self) -> (&Self, Option<usize>) {
        match self.parent {
            Some(step) if self.role == Role::Item => (step, Some(self.number as usize)),
            _ => (self, None),
        }
    }

    pub(crate) fn position(&self) -> Position {
        let Some(parent) = self.parent.filter(|_| self.role == Role::Member) else {
            return Vec::new();
        };
        let mut position = parent.position();
        position.push((self.name.to_owned(), self.number));
        position
    }

    pub(crate) fn path(&self) -> Path {
        let mut path = Path::default();
        self.write_path(&mut path);
        path
    }

    #[inline]
    fn write_path(&self, path: &mut Path) {
        let is_run_itself = |scope: &Scope<'_>| scope.parent.is_none() && scope.name.is_empty();
        let is_within = || {
            self.root
                .origin
                .get()
                .is_some_and(|origin| !origin.path.is_empty())
        };
        if self.role == Role::Member && self.parent.is_some_and(is_run_itself) && !is_within() {
            *path = Path::Name(self.name);
        } else {
            self.write_long_path(path);
        }
    }

    fn write_long_path(&self, path: &mut Path) {
        match (self.parent, self.root.origin.get()) {
            (Some(parent), _) => parent.write_path(path),
            (None, Some(origin)) => path.clone_from(&origin.path),
            (None, None) => {}
        }
        if self.role == Role::Item {
            path.push_index(self.number as usize)
        } else {
            path.push_name(self.name)
        }
    }

    pub(crate) fn key(&self) -> Key {
        if let (Role::Piece, Some(track)) = (self.role, self.track) {
            return track.key;
        }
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
            watch.tell_at(|path| self.write_path(path), kind);
        }
    }

    #[cold]
    pub(crate) fn report(&self, mut error: Error) -> Error {
        if let Some(watch) = self.watch() {
            watch.report(&mut error);
        }
        error
    }

    /// How many steps may run with no further ado.
    #[inline]
    pub(crate) fn fuel(&self) -> u32 {
        self.root.fuel.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_fuel(&self, fuel: u32) {
        self.root.fuel.store(fuel, Relaxed);
    }

    #[inline]
    pub(crate) fn spend_fuel(&self) -> bool {
        // Subtracting first lets the same instruction test the result.
        let rest = self.fuel().wrapping_sub(1);
        self.set_fuel(rest);
        let had_fuel = rest.cast_signed() >= 0;
        if !had_fuel {
            self.set_fuel(0);
        }
        had_fuel
    }

    /// Whether to yield before the next piece of work. A run that can be stopped always does,
    /// since that is when it looks at its clock and its cancellation.
    #[inline]
    pub(crate) fn should_yield(&self) -> bool {
        let tank = if self.is_watched {
            &self.root.watched_fuel
        } else {
            &self.root.fuel
        };
        let fuel = tank.load(Relaxed);
        tank.store(fuel.checked_sub(1).unwrap_or(WORK_PER_TURN), Relaxed);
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
    #[cold]
    pub(crate) fn halted(&self) -> Option<Error> {
        self.watch()?.halted()
    }

    /// Stops the run even if the node that hit its limit has ignored the error.
    #[inline]
    pub(crate) fn check_halt(&self) -> Result<(), Error> {
        if self.is_watched {
            self.halted().map_or(Ok(()), Err)
        } else {
            Ok(())
        }
    }
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_watched
            && let Some(watch) = self.watch()
            && watch.stopping.load(Relaxed)
        {
            watch.stopped_at.get_or_init(|| self.path());
        }
    }
}
