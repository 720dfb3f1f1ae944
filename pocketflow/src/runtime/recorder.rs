//! Turning what happens in a run into the entries of a recording.
//!
//! No two pieces of a run's work have one path at the same time, so each hook names its entry by
//! path. A step's first try is the step's own entry, and each retry begins another.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::base::{Key, lock};
use crate::record::Amounts;
use crate::record::recording::{Call, Draft, Ended, Json, Sheet, Status};

pub(crate) struct Recorder {
    sheets: Vec<Arc<Sheet>>,
    /// Whether a sheet goes to a store, whose entries need their keys.
    is_stored: bool,
    /// One moment on tokio's clock, and since 1970. Times follow the first, which never goes back.
    epoch: (Instant, Duration),
    /// In a run `within` a node, the unit of that node.
    outer_unit: Option<Key>,
    open: Mutex<BTreeMap<String, Open>>,
}

/// Work that has begun, and whose step or item has not ended.
struct Open {
    id: u64,
    attempt: u32,
    visit: u32,
    began: Instant,
    /// Whether its time has been taken. What is left of its step is then not counted in.
    has_rested: bool,
    has_failed: bool,
    spent: Amounts,
    key: Option<Key>,
    unit: Option<Key>,
    /// The input of its call, and what that call has spent so far.
    call: Option<(Json, Amounts)>,
}

impl Recorder {
    /// `caller` is the recorder and the path of the node that the run is `within`.
    pub(super) fn new(
        mut sheets: Vec<Arc<Sheet>>,
        is_stored: bool,
        caller: Option<(&Self, &str)>,
    ) -> Self {
        let outer = caller.map(|(outer, _)| outer);
        sheets.extend(outer.into_iter().flat_map(|outer| outer.sheets.clone()));
        let now = || {
            (
                Instant::now(),
                SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            )
        };
        Self {
            sheets,
            is_stored: is_stored || outer.is_some_and(|outer| outer.is_stored),
            epoch: outer.map_or_else(now, |outer| outer.epoch),
            outer_unit: caller
                .and_then(|(outer, path)| outer.unit_around(&lock(&outer.open), path)),
            open: Mutex::default(),
        }
    }

    fn write(&self, id: u64, draft: Draft) {
        if let [others @ .., last] = &self.sheets[..] {
            others.iter().for_each(|sheet| sheet.add(id, draft.clone()));
            last.add(id, draft);
        }
    }

    /// Adds to the entry at `path`, if one is open.
    fn change(&self, path: &str, change: impl FnOnce(&mut Open, &mut Draft)) {
        if let Some(open) = lock(&self.open).get_mut(path) {
            let mut draft = Draft::default();
            change(open, &mut draft);
            self.write(open.id, draft);
        }
    }

    /// The unit of the innermost open work that `path` is, or is inside.
    fn unit_around(&self, open: &BTreeMap<String, Open>, path: &str) -> Option<Key> {
        let outer = path.rmatch_indices(['/', '[']).map(|(at, _)| &path[..at]);
        let found = [path]
            .into_iter()
            .chain(outer)
            .find_map(|path| open.get(path));
        found.map_or(self.outer_unit, |open| open.unit)
    }

    /// Gives `open` a new entry, which begins now.
    fn start(&self, path: &str, open: &mut Open) {
        (open.id, open.began) = (Sheet::new_id(), Instant::now());
        (open.has_rested, open.has_failed) = (false, false);
        let draft = Draft {
            path: Some(path.to_owned()),
            attempt: Some(open.attempt),
            visit: Some(open.visit),
            began: Some(self.epoch.1 + (open.began - self.epoch.0)),
            spent: (!open.spent.is_empty()).then(|| open.spent.clone()),
            input: open.call.as_ref().map(|(input, _)| Arc::clone(input)),
            key: open.key,
            unit: open.unit,
            ..Draft::default()
        };
        self.write(open.id, draft);
    }
}

/// Steps and items.
impl Recorder {
    pub(super) fn begin(
        &self,
        path: &str,
        visit: u32,
        is_saved_step: bool,
        key: impl FnOnce() -> Key,
    ) {
        let key = self.is_stored.then(key);
        let mut all = lock(&self.open);
        let unit = key.and_then(|key| {
            if is_saved_step {
                Some(key)
            } else {
                self.unit_around(&all, path)
            }
        });
        let mut open = Open {
            id: 0,
            attempt: 1,
            visit,
            began: self.epoch.0,
            has_rested: false,
            has_failed: false,
            spent: Amounts::new(),
            key,
            unit,
            call: None,
        };
        self.start(path, &mut open);
        all.insert(path.to_owned(), open);
    }

    /// Notes that the work is done, though its step goes on.
    pub(crate) fn rest(&self, path: &str) {
        self.change(path, Open::rest);
    }

    /// The first failure of an entry is the one that it shows.
    pub(crate) fn fail(&self, path: &str, message: impl FnOnce() -> String) {
        self.change(path, |open, draft| {
            open.rest(draft);
            draft.error = (!std::mem::replace(&mut open.has_failed, true)).then(message);
        });
        self.close_inside(path, Status::CutShort);
    }

    /// Ends a step with its action, or an item with none.
    pub(crate) fn finish(&self, path: &str, action: Option<&str>) {
        if let Some(mut open) = lock(&self.open).remove(path) {
            let mut draft = Draft {
                action: action.map(str::to_owned),
                ..Draft::default()
            };
            open.rest(&mut draft);
            self.write(open.id, draft);
        }
    }

    pub(super) fn is_open(&self, path: &str) -> bool {
        lock(&self.open).contains_key(path)
    }

    /// Takes back an entry whose work was saved before, or cannot go on yet.
    pub(crate) fn void(&self, path: &str) {
        self.change(path, |_, draft| draft.status = Some(Status::Void));
        lock(&self.open).remove(path);
    }

    /// Notes that the work at `path` is saved on its own, as the piece with this key.
    pub(crate) fn note_piece(&self, path: &str, key: Key) {
        if self.is_stored {
            self.change(path, |open, draft| {
                (open.unit, draft.unit) = (Some(key), Some(key))
            });
        }
    }

    /// Ends all open work inside `path`, which for the whole run is empty.
    pub(crate) fn close_inside(&self, path: &str, status: Status) {
        let mut all = lock(&self.open);
        let ranges = match path {
            "" => vec![String::new()..char::MAX.to_string()],
            // Each range ends at the character after the one that it begins with.
            _ => vec![
                format!("{path}/")..format!("{path}0"),
                format!("{path}[")..format!("{path}\\"),
            ],
        };
        for range in ranges {
            for (_, mut open) in all.extract_if(range, |_, _| true) {
                let is_unended = match status {
                    Status::Paused => !open.has_failed,
                    // A call may be dropped between its tries, or in its `fallback`.
                    _ => !open.has_rested || open.call.is_some(),
                };
                let mut draft = Draft {
                    status: is_unended.then_some(status),
                    ..Draft::default()
                };
                open.rest(&mut draft);
                self.write(open.id, draft);
            }
        }
    }
}

/// Tries and calls.
impl Recorder {
    /// Begins the try numbered `attempt`, after a pause or a `permit`. An entry that has only waited
    /// for this makes way.
    pub(crate) fn begin_try(&self, path: &str, attempt: Option<u32>) {
        if let Some(open) = lock(&self.open).get_mut(path) {
            match open.has_failed {
                true => open.spent.clear(),
                false => self.write(
                    open.id,
                    Draft {
                        status: Some(Status::Void),
                        ..Draft::default()
                    },
                ),
            }
            open.attempt = attempt.unwrap_or(open.attempt);
            self.start(path, open);
        }
    }

    /// `is_own` is false for what a run `within` the work at `path` has spent.
    pub(super) fn spend(&self, path: &str, name: &str, amount: u64, is_own: bool) {
        let add = |totals: &mut Amounts| {
            let total = totals.entry(name.to_owned()).or_default();
            *total = total.saturating_add(amount);
        };
        self.change(path, |open, draft| {
            open.call.iter_mut().for_each(|(_, spent)| add(spent));
            if is_own {
                add(&mut open.spent);
                draft.spent = Some(open.spent.clone());
            }
        });
    }

    pub(crate) fn begin_call(&self, path: &str, input: Json) {
        self.change(path, |open, draft| {
            // A stored draft finds its earlier long values by its path.
            (draft.path, draft.input) = (Some(path.to_owned()), Some(Arc::clone(&input)));
            open.call = Some((input, Amounts::new()));
        });
    }

    /// An output that comes after a failure is the `fallback`'s.
    pub(crate) fn end_call(&self, path: &str, ended: Ended, output: Option<Json>) {
        self.change(path, |open, draft| {
            let ended = match ended {
                Ended::Returned if open.has_failed => Ended::FellBack,
                ended => ended,
            };
            draft.call = open.call.take().map(|(_, spent)| Call { ended, spent });
            (draft.path, draft.output) = (Some(path.to_owned()), output);
            open.has_rested = false;
            open.rest(draft);
        });
    }
}

impl Open {
    fn rest(&mut self, draft: &mut Draft) {
        if !std::mem::replace(&mut self.has_rested, true) {
            draft.took = Some(self.began.elapsed());
        }
    }
}

/// A run whose future is dropped tells of nothing else.
impl Drop for Recorder {
    fn drop(&mut self) {
        self.close_inside("", Status::CutShort);
    }
}
