//! Turning what happens in a run into the entries of a recording.
//!
//! No two pieces of a run's work have one path at the same time, so each note names its entry by
//! path. A step's first try is the step's own entry, and each retry begins another.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use pocketflow_core::base::{Amounts, Json, Key, SavedError, lock};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Hooks, Note, Spending};
use tokio::time::Instant;

use crate::draft::{Call, Draft, Ended, Status, paths_around};
use crate::entry_log::EntryLog;

pub struct Recorder {
    log: Arc<EntryLog>,
    /// Whether the log goes to a store, whose entries need their keys.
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

impl Hooks for Recorder {
    fn replaces(&self, older: &dyn Hooks) -> bool {
        let older = (older as &dyn Any).downcast_ref::<Self>();
        older.is_some_and(|older| Arc::ptr_eq(&older.log, &self.log))
    }

    fn for_run_within(self: Arc<Self>, path: &str) -> Option<Arc<dyn Hooks>> {
        Some(Arc::new(Self {
            log: Arc::clone(&self.log),
            outer_unit: self.unit_around(&lock(&self.open), path),
            open: Mutex::default(),
            ..*self
        }))
    }

    fn note(&self, note: &Note<'_>, at: &Scope<'_>) {
        let path = at.place.path();
        let path = path.as_str();
        if matches!(note, Note::Ended(Some(_)) | Note::Failed(_)) && !path.ends_with(']') {
            self.note_overruns(path, at);
        }
        match *note {
            Note::StepBegan => self.begin(path, at, at.progress.is_some()),
            Note::ItemBegan => self.begin(path, at, false),
            Note::TryBegan(attempt) => self.begin_try(path, attempt),
            Note::CallBegan(input) => match input() {
                Ok(input) => self.begin_call(path, input),
                Err(cause) => {
                    self.fail(path, format_args!("its input cannot be recorded: {cause}"))
                }
            },
            Note::CallReturned(output) => match output() {
                Ok(json) => self.end_call(path, Ended::Returned, Some(one_line(&json))),
                Err(cause) => {
                    self.fail(path, format_args!("its output cannot be recorded: {cause}"))
                }
            },
            Note::CallFailed(error) => {
                self.end_call(path, Ended::Failed(SavedError::of(error)), None);
            }
            Note::WaitBegan(asked) => self.begin_call(path, Draft::input_text(asked.clone())),
            Note::WaitEnded(answer) => {
                let answer = answer.map(|answer| one_line(answer.as_bytes()));
                self.end_call(path, Ended::Waited, answer);
            }
            Note::SavedAs(key) if self.is_stored => {
                self.change(path, |open, draft| {
                    (open.unit, draft.unit) = (Some(key), Some(key))
                });
            }
            Note::SavedAs(_) | Note::Recalled | Note::FlowEnded(_) => {}
            Note::Skipped => {
                self.change(path, |_, draft| draft.status = Some(Status::Void));
                lock(&self.open).remove(path);
            }
            Note::WorkDone => self.change(path, Open::rest),
            Note::Failed(message) => self.fail(path, message),
            // A nested flow or a fan-out has no entry of its own until now.
            Note::LeavesByErrEdge => {
                if !lock(&self.open).contains_key(path) {
                    let flow = path.rsplit_once('/').map_or("", |(flow, _)| flow);
                    self.close_inside(flow, Status::CutShort);
                    self.begin(path, at, at.progress.is_some());
                }
            }
            Note::Interrupted => {
                self.close_inside(path, Status::CutShort);
                self.change(path, |open, draft| {
                    open.rest(draft);
                    draft.status = Some(Status::CutShort);
                });
            }
            // The edge has an entry of its own, as if it were a wait for its label.
            Note::LeavesBySignal { label, json } => {
                let flow = path.rsplit_once('/').map_or("", |(flow, _)| flow);
                self.close_inside(flow, Status::CutShort);
                self.begin(path, at, at.progress.is_some());
                self.begin_call(path, Draft::input_text(label.into()));
                self.end_call(path, Ended::Waited, Some(one_line(json.as_bytes())));
                self.finish(path, Some(label));
            }
            Note::Ended(action) => self.finish(path, action),
        }
    }

    fn note_spending(&self, spending: &Spending<'_>) {
        let add = |totals: &mut Amounts| {
            let total = totals.entry(spending.name.to_owned()).or_default();
            *total = total.saturating_add(spending.amount);
        };
        self.change(spending.path, |open, draft| {
            open.call.iter_mut().for_each(|(_, spent)| add(spent));
            if spending.is_own {
                add(&mut open.spent);
                draft.spent = Some(open.spent.clone());
            }
        });
    }

    fn note_stop(&self, is_paused: bool) {
        match is_paused {
            true => self.close_inside("", Status::Paused),
            false => self.close_inside("", Status::CutShort),
        }
    }
}

impl Recorder {
    pub fn new(log: Arc<EntryLog>, is_stored: bool) -> Self {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            log,
            is_stored,
            epoch: (Instant::now(), since_1970),
            outer_unit: None,
            open: Mutex::default(),
        }
    }

    /// Adds to the entry at `path`, if one is open.
    fn change(&self, path: &str, change: impl FnOnce(&mut Open, &mut Draft)) {
        if let Some(open) = lock(&self.open).get_mut(path) {
            let mut draft = Draft::default();
            change(open, &mut draft);
            self.log.add(open.id, draft);
        }
    }

    /// The unit of the innermost open work that `path` is, or is inside.
    fn unit_around(&self, open: &BTreeMap<String, Open>, path: &str) -> Option<Key> {
        let found = [path]
            .into_iter()
            .chain(paths_around(path))
            .find_map(|path| open.get(path));
        found.map_or(self.outer_unit, |open| open.unit)
    }

    /// Gives `open` a new entry, which begins now.
    fn start(&self, path: &str, open: &mut Open) {
        (open.id, open.began) = (EntryLog::new_id(), Instant::now());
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
        self.log.add(open.id, draft);
    }
}

/// Steps and items.
impl Recorder {
    fn begin(&self, path: &str, at: &Scope<'_>, is_saved_step: bool) {
        let key = self.is_stored.then(|| at.key());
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
            visit: at.place.visits(),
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

    /// A replay spends at once what overlapping calls spent at their ends, so it reaches a budget
    /// sooner. It must know that the budget did not stop this step.
    fn note_overruns(&self, path: &str, at: &Scope<'_>) {
        // After a failed try the budget may yet stop the step, and the next note then empties the list.
        if let Some(overruns) = at.monitor.and_then(|monitor| monitor.harmless_overruns()) {
            self.change(path, |_, draft| draft.overruns = Some(overruns));
        }
    }

    /// The first failure of an entry is the one that it shows.
    fn fail(&self, path: &str, message: impl std::fmt::Display) {
        self.change(path, |open, draft| {
            open.rest(draft);
            draft.error =
                (!std::mem::replace(&mut open.has_failed, true)).then(|| message.to_string());
        });
        self.close_inside(path, Status::CutShort);
    }

    /// Ends a step with its action, or an item with none.
    fn finish(&self, path: &str, action: Option<&str>) {
        if let Some(mut open) = lock(&self.open).remove(path) {
            let mut draft = Draft {
                action: action.map(str::to_owned),
                ..Draft::default()
            };
            open.rest(&mut draft);
            self.log.add(open.id, draft);
        }
    }

    /// Ends all open work inside `path`, which for the whole run is empty.
    fn close_inside(&self, path: &str, status: Status) {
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
                self.log.add(open.id, draft);
            }
        }
    }
}

/// Tries and calls.
impl Recorder {
    /// Begins the try numbered `attempt`, after a pause or a `permit`. An entry that has only waited
    /// for this makes way.
    fn begin_try(&self, path: &str, attempt: Option<u32>) {
        if let Some(open) = lock(&self.open).get_mut(path) {
            match open.has_failed {
                true => open.spent.clear(),
                false => self.log.add(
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

    fn begin_call(&self, path: &str, input: Json) {
        self.change(path, |open, draft| {
            // A stored draft finds its earlier long values by its path.
            (draft.path, draft.input) = (Some(path.to_owned()), Some(Arc::clone(&input)));
            open.call = Some((input, Amounts::new()));
        });
    }

    /// An output that comes after a failure is the `fallback`'s.
    fn end_call(&self, path: &str, ended: Ended, output: Option<Json>) {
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

/// Only a `RawValue` can put line ends in JSON, and only between its tokens.
fn one_line(json: &[u8]) -> Json {
    // The strict check is many times as fast as the lossy one, and JSON passes it.
    let text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::from);
    match json.contains(&b'\n') || json.contains(&b'\r') {
        true => text.replace(['\n', '\r'], " ").into(),
        false => text.into(),
    }
}

/// A run whose future is dropped tells of nothing else.
impl Drop for Recorder {
    fn drop(&mut self) {
        self.close_inside("", Status::CutShort);
    }
}
