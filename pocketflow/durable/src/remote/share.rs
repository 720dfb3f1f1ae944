//! Keeping a worker to its share of a run.
//!
//! A worker gets to its target by resuming each piece on the route there, which repeats their
//! `prep` and nothing else. At the target, it lists the saved work that it comes to, for
//! other workers to do.

use std::collections::HashMap;
use std::sync::Mutex;

use pocketflow_core::base::{Key, NodePath, lock};

use super::messages::{Item, Plan, Waypoint};
use crate::journal::{Candidate, Share, Sought};
use crate::saved::Stage;

/// How many new pieces one report lists. A longer batch is listed again when these are done.
const MAX_NEW_ITEMS: usize = 2_000;

pub(super) struct WorkerShare {
    /// The next piece on the route, by the key of its owner. The target has none.
    route: HashMap<Key, Waypoint>,
    /// Whether a fan-out's unsaved branches must wait, since their work could not be kept yet.
    saved_first: bool,
    found: Mutex<Found>,
}

/// What the run has come to so far.
#[derive(Default)]
pub(super) struct Found {
    /// The pieces of the route that it has entered.
    pub(super) passed: Vec<Key>,
    pub(super) plans: Vec<Plan>,
    /// How many pieces of the plans have not begun.
    pub(super) new_items: usize,
    /// Whether a branch had to wait on account of `saved_first`.
    pub(super) has_held_back: bool,
    /// Whether some work waits only for this report to be stored.
    pub(super) goes_on: bool,
    /// The `concurrency` of each of the target's batches.
    concurrency: HashMap<&'static str, usize>,
}

impl WorkerShare {
    pub(super) fn new(run: Key, route: &[Waypoint], saved_first: bool) -> Self {
        let owners = [run]
            .into_iter()
            .chain(route.iter().map(|next| next.item.key));
        Self {
            route: owners.zip(route.iter().cloned()).collect(),
            saved_first,
            found: Mutex::default(),
        }
    }

    pub(super) fn take_found(&self) -> Found {
        std::mem::take(&mut lock(&self.found))
    }
}

impl Share for WorkerShare {
    fn runs_branch(&self, owner: Key, name: &str, is_saved: &dyn Fn() -> bool) -> bool {
        if let Some(next) = self.route.get(&owner) {
            return next.path.node() == name;
        }
        let holds_back = self.saved_first && !is_saved();
        lock(&self.found).has_held_back |= holds_back;
        !holds_back
    }

    fn sought_piece(&self, owner: Key) -> Option<Sought<'_>> {
        let Waypoint { item, inputs, .. } = self.route.get(&owner)?;
        Some(Sought {
            key: item.key,
            index: item.index.unwrap_or_default(),
            repeat: item.repeat,
            inputs: inputs.as_deref(),
        })
    }

    fn sought_item(&self, owner: Key, name: &'static str, concurrency: usize) -> Option<usize> {
        if let Some(next) = self.route.get(&owner) {
            return Some(next.item.index.unwrap_or_default());
        }
        lock(&self.found).concurrency.insert(name, concurrency);
        None
    }

    fn has_found_item(&self, owner: Key) -> bool {
        let next = self.route.get(&owner);
        next.is_some_and(|next| lock(&self.found).passed.contains(&next.item.key))
    }

    fn runs_piece(&self, owner: Key, path: &NodePath, piece: Candidate) -> bool {
        let mut found = lock(&self.found);
        if self.route.contains_key(&owner) {
            found.passed.push(piece.key);
            return true;
        }
        match piece.saved {
            // Its result only needs reading.
            Some(Stage::Done(..) | Stage::Failed { .. }) => return true,
            Some(_) => {}
            None if found.new_items == MAX_NEW_ITEMS => return false,
            None => found.new_items += 1,
        }
        found.plan(path.clone(), &piece);
        false
    }

    fn hold_back_until_stored(&self) {
        lock(&self.found).goes_on = true;
    }
}

impl Found {
    /// Lists the piece at `path` for another worker.
    fn plan(&mut self, path: NodePath, piece: &Candidate) {
        let item = Item {
            key: piece.key,
            index: path.item(),
            repeat: piece.repeat,
        };
        let path = path.with_item(None);
        match self.plans.iter_mut().find(|plan| plan.path == path) {
            Some(plan) => plan.items.push(item),
            None => self.plans.push(Plan {
                concurrency: self.concurrency.get(path.node()).copied().unwrap_or(1),
                path,
                items: vec![item],
            }),
        }
    }
}
