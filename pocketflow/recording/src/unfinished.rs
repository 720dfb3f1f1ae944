//! What a recorded run began and never finished, because a budget stopped it or it lost a race.
//!
//! A replay has no result for such work. It still spends what the work spent, and a run `within` a
//! node that was dropped there waits to be dropped again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pocketflow_core::base::{Amounts, Json, NodePath};

use crate::draft::{Draft, Status, node_at, paths_around};

/// How much longer than in the recording a race may take, since its winner may be a real call.
const RACE_MARGIN: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Unfinished {
    /// What each call that never ended has spent, by its path, visit and input.
    spent: HashMap<(String, u32, Json), Amounts>,
    /// For each node and visit whose work was dropped, what went on without it.
    droppers: HashMap<(NodePath, u32), Dropper>,
    /// The path and visit of each piece of that work.
    dropped: HashSet<(String, u32)>,
}

/// The innermost node around some dropped work that was not dropped itself.
#[derive(Clone)]
pub(crate) struct Dropper {
    pub(crate) node: NodePath,
    /// How long a replay gives it to drop that work again.
    pub(crate) time: Duration,
}

impl Unfinished {
    pub(crate) fn of(entries: &[Arc<Draft>]) -> Self {
        let (mut this, mut latest) = (Self::default(), HashMap::<&str, &Draft>::new());
        for entry in entries {
            latest.insert(entry.path(), entry);
            if entry.status != Some(Status::Superseded) {
                this.add_spending(entry);
            }
            let is_dropped = |entry: &Draft| entry.status == Some(Status::CutShort);
            let mut around = paths_around(entry.path()).filter_map(|path| latest.get(path));
            if is_dropped(entry)
                && let Some(outer) = around.find(|outer| !is_dropped(outer))
            {
                let (node, visit) = entry.step();
                let dropper = Dropper {
                    node: node_at(outer.path()),
                    time: outer.took.unwrap_or_default() + RACE_MARGIN,
                };
                this.droppers.insert((node, visit), dropper);
                this.dropped.insert((entry.path().to_owned(), visit));
            }
        }
        this
    }

    fn add_spending(&mut self, entry: &Draft) {
        // Most calls end in their first try, and need no key.
        let is_plain = entry.call.is_some() && self.spent.is_empty();
        let Some(input) = entry.input.as_ref().filter(|_| !is_plain) else {
            return;
        };
        let visit = entry.visit.unwrap_or_default();
        let call = (entry.path().to_owned(), visit, input.clone());
        if entry.call.is_some() {
            self.spent.remove(&call);
            return;
        }
        let totals = self.spent.entry(call).or_default();
        for (name, amount) in entry.spent.iter().flatten() {
            let total = totals.entry(name.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
    }

    /// What the call has spent, if it never ended. It is given once.
    pub(crate) fn take_spending(
        &mut self,
        path: &str,
        visit: u32,
        input: &Json,
    ) -> Option<Amounts> {
        self.spent.remove(&(path.to_owned(), visit, input.clone()))
    }

    pub(crate) fn dropper(&self, path: &str, visit: u32) -> Option<&Dropper> {
        self.droppers.get(&(node_at(path), visit))
    }

    /// Whether this very item's work was dropped, and not only that of another.
    pub(crate) fn was_dropped(&self, path: &str, visit: u32) -> bool {
        self.dropped.contains(&(path.to_owned(), visit))
    }
}
