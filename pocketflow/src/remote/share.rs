//! Keeping a worker to its share of a run.
//!
//! A worker gets to a piece by resuming each track around it, which repeats their `prep` and
//! nothing else. At that piece, the target, it lists the `checkpoint` work that it meets for other
//! workers to do. Whatever is not its share pauses, as at a gate.

use std::collections::HashMap;
use std::future::Future;
use std::sync::Mutex;

use crate::error::Error;
use crate::journal::Stage;
use crate::key::Key;
use crate::outline::{Outline, Work};
use crate::scope::Scope;
use crate::track::Track;
use crate::watch::lock;

/// How many new pieces one report lists. A longer batch is listed again when these are done.
const MAX_NEW_ITEMS: usize = 2_000;

/// A piece of `checkpoint` work, and how to find its input again.
#[derive(Clone, Copy)]
pub struct Item {
    pub key: Key,
    /// Where in its batch it was seen. Another call of `prep` may put it elsewhere.
    pub index: Option<usize>,
    /// How many equal inputs came before it.
    pub repeat: u64,
}

/// The unfinished pieces of one node.
pub struct Plan {
    pub path: String,
    pub concurrency: usize,
    pub items: Vec<Item>,
}

/// A piece on the way from the run's own track to the target.
#[derive(Clone)]
pub struct Waypoint {
    /// Its node's.
    pub path: String,
    pub item: Item,
}

pub(crate) struct Share {
    /// By the key of the track that each is part of.
    route: HashMap<Key, Waypoint>,
    checkpoints_first: bool,
    pub(super) found: Mutex<Found>,
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) passed: Vec<Key>,
    pub(super) plans: Vec<Plan>,
    pub(super) new_items: usize,
    pub(super) held_back: bool,
    concurrency: HashMap<&'static str, usize>,
}

/// A share, seen from one scope.
pub(crate) struct Here<'a> {
    share: &'a Share,
    track: &'a Track,
    scope: &'a Scope<'a>,
}

impl Share {
    /// With `checkpoints_first`, a fan-out's other branches wait: their work could not be kept.
    pub(super) fn new(run: Key, route: &[Waypoint], checkpoints_first: bool) -> Self {
        let owners = [run]
            .into_iter()
            .chain(route.iter().map(|next| next.item.key));
        Self {
            route: owners.zip(route.iter().cloned()).collect(),
            checkpoints_first,
            found: Mutex::default(),
        }
    }

    pub(crate) fn of<'a>(scope: &'a Scope<'a>) -> Option<Here<'a>> {
        let track = scope.track()?;
        let share = track.journal.share.as_ref()?;
        Some(Here {
            share,
            track,
            scope,
        })
    }
}

impl<'a> Here<'a> {
    /// `None` at the target.
    fn next(&self) -> Option<&'a Waypoint> {
        self.share.route.get(&self.track.key)
    }

    /// Whether a fan-out's branch must not run.
    pub(crate) fn holds_back(&self, outline: impl FnOnce() -> Outline) -> bool {
        if let Some(next) = self.next() {
            return next.path.rsplit('/').next() != Some(self.scope.name());
        }
        let holds = self.share.checkpoints_first
            && matches!(outline(), Outline::Step { checkpoint: None, work, .. } if !matches!(work, Work::Gate(_)));
        lock(&self.share.found).held_back |= holds;
        holds
    }

    /// On the way to the target, gives the index of the item that is likely to lead there.
    pub(crate) fn begin_batch(&self, concurrency: usize) -> Option<usize> {
        if let Some(next) = self.next() {
            return Some(next.item.index.unwrap_or_default());
        }
        lock(&self.share.found)
            .concurrency
            .insert(self.scope.name(), concurrency);
        None
    }

    /// Tries a batch's items until one leads to the target, and gives what that one ends with.
    pub(crate) async fn seek<In, Out, F: Future<Output = Result<Out, Error>>>(
        self,
        items: Vec<In>,
        likely: usize,
        mut work: impl FnMut(In, Scope<'a>) -> F,
    ) -> Error {
        let mut items: Vec<(usize, In)> = items.into_iter().enumerate().collect();
        if likely < items.len() {
            items.swap(0, likely);
        }
        for (index, item) in items {
            if let Err(error) = Box::pin(work(item, self.scope.item(index))).await
                && (!error.is_pause() || self.has_passed())
            {
                return error;
            }
        }
        Error::pause()
    }

    fn has_passed(&self) -> bool {
        self.next()
            .is_some_and(|next| lock(&self.share.found).passed.contains(&next.item.key))
    }

    /// Gives the key to go on with if the piece `key` leads to the target or has its result, and
    /// otherwise pauses. `input` is what the keys of this input's repeats are derived from.
    pub(crate) fn meet(
        &self,
        key: Key,
        input: Key,
        repeat: u64,
        keeps_failures: bool,
    ) -> Result<Key, Error> {
        let mut found = lock(&self.share.found);
        if let Some(&Waypoint { item, .. }) = self.next() {
            if item.key != key && item.key != input.derive(b"", item.repeat) {
                return Err(Error::pause());
            }
            found.passed.push(item.key);
            return Ok(item.key);
        }

        let pieces = lock(&self.track.journal.pieces);
        let saved = pieces
            .get(&self.track.key)
            .and_then(|pieces| pieces.get(&key));
        match saved.map(|piece| &piece.stage) {
            Some(Stage::Done(_)) => return Ok(key),
            Some(Stage::Failed { .. }) if keeps_failures => return Ok(key),
            Some(Stage::Before(_)) => {}
            _ if found.new_items == MAX_NEW_ITEMS => return Err(Error::pause()),
            _ => found.new_items += 1,
        }
        let (step, index) = self.scope.step_and_index();
        let (path, item) = (step.path(), Item { key, index, repeat });
        let concurrency = found.concurrency.get(step.name()).copied().unwrap_or(1);
        match found
            .plans
            .iter_mut()
            .find(|plan| plan.path == path.as_str())
        {
            Some(plan) => plan.items.push(item),
            None => found.plans.push(Plan {
                path: path.to_string(),
                concurrency,
                items: vec![item],
            }),
        }
        Err(Error::pause())
    }
}
