//! Saving what a run tells, for those who follow it.
//!
//! Events go along with the driver's next write. Only output that would wait too long for that gets
//! a write of its own. Those are made for all runs of the process at once, so that they share commits.

use std::sync::{Arc, LazyLock, Mutex, Weak, mpsc};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use pocketflow_core::base::{
    Drafts, Ending, ErrorKind, Event, EventKind, Part, Question, SavedChange, lock,
};
use pocketflow_core::runtime::hooks::Saving;
use serde_json::{Value, json};

use crate::saved::{EventRow, EventWriter, RowHead};

/// How long output waits for other output to share its write.
const FLUSH_EVERY: Duration = Duration::from_millis(80);

/// A row ends once it is this long, so that a follower holds little at a time.
const ROW_BYTES: usize = 64 << 10;

/// With so much unwritten, a node emits faster than the store writes, and has to wait for it.
const MAX_UNWRITTEN_BYTES: usize = 1 << 20;

/// JSON is read back only 128 levels deep, and an event's own object is one of them.
const MAX_DEPTH: usize = 126;

pub(crate) struct EventLog {
    writer: Arc<dyn EventWriter>,
    lease: i64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Only a saved step finishes these, unlike those of observers, since any other may run again.
    drafts: Drafts<Value>,
    /// The lines of the next row, and the rows that are complete before it.
    lines: Vec<u8>,
    rows: Vec<EventRow>,
    unwritten_bytes: usize,
    row_count: u64,
    /// Whether the last row names any open draft, and whether those may have changed since.
    has_open: bool,
    is_open_stale: bool,
    /// Whether what is unwritten will only be true once the driver's next write is saved.
    awaits_write: bool,
    is_scheduled: bool,
    /// The write of output that is under way. There is one at a time.
    flush: Option<Saving>,
    last_failure: String,
    /// Whether the driver has let go of the run, or lost it.
    is_closed: bool,
}

impl EventLog {
    pub(crate) fn new(writer: Arc<dyn EventWriter>, lease: i64) -> Arc<Self> {
        Arc::new(Self {
            writer,
            lease,
            state: Mutex::default(),
        })
    }

    pub(super) fn note_event(self: &Arc<Self>, event: &Event, is_draft: bool) {
        let path = event.path();
        match event.kind() {
            EventKind::Output { attempt, value, .. } => {
                let mut state = lock(&self.state);
                let fields = json!({ "attempt": attempt, "value": readable(value) });
                if is_draft && let Some(held) = state.drafts.note_output(path) {
                    return held.push(fields);
                }
                self.push(&mut state, "output", path, fields);
                self.schedule(&mut state);
                let is_full = state.unwritten_bytes > MAX_UNWRITTEN_BYTES;
                drop(state);
                // `emit` is not async. The store has a thread of its own, so this cannot wait for itself.
                while is_full && !self.try_flush() {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
            EventKind::Failed { message, .. } => self.note_failure(path, message),
            _ => {}
        }
    }

    pub(crate) fn note_failure(&self, path: &str, message: &str) {
        let mut state = lock(&self.state);
        self.push(&mut state, "failed", path, json!({ "message": message }));
        message.clone_into(&mut state.last_failure);
    }

    /// Whether the failure that was noted last has this message.
    pub(crate) fn has_failure(&self, message: &str) -> bool {
        lock(&self.state).last_failure == message
    }

    pub(super) fn note_discard(self: &Arc<Self>, part: Part<'_>) {
        let mut state = lock(&self.state);
        for path in state.drafts.discard(part) {
            self.push(&mut state, "discarded", &path, json!({}));
            self.schedule(&mut state);
        }
    }

    pub(super) fn note_retry(&self, path: &str, attempt: u32, pause: Duration, message: String) {
        let fields =
            json!({ "attempt": attempt, "wait_seconds": pause.as_secs_f64(), "message": message });
        self.push(&mut lock(&self.state), "retrying", path, fields);
    }

    pub(super) fn note_saved_change(self: &Arc<Self>, change: SavedChange<'_>) {
        let mut state = lock(&self.state);
        state.is_open_stale = true;
        state.awaits_write |= matches!(change, SavedChange::Saved(_) | SavedChange::LostInside(_));
        let (discarded, held) = state.drafts.apply(change);
        for path in &discarded {
            self.push(&mut state, "discarded", path, json!({}));
            self.schedule(&mut state);
        }
        if let SavedChange::DoneAgain(path) = change {
            (held.into_iter()).for_each(|fields| self.push(&mut state, "output", path, fields));
        }
    }

    fn push(&self, state: &mut State, kind: &str, path: &str, mut fields: Value) {
        if state.is_closed {
            return;
        }
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        (fields["kind"], fields["path"]) = (kind.into(), path.into());
        fields["time"] = (time.as_micros() as u64).into();
        let line = format!("\n{fields}");
        state.lines.extend(line.as_bytes());
        state.unwritten_bytes += line.len();
        if state.lines.len() >= ROW_BYTES {
            self.end_row(state);
        }
    }

    fn end_row(&self, state: &mut State) {
        let head = RowHead {
            lease: self.lease,
            count: state.row_count,
            open: state.drafts.open().map(str::to_owned).collect(),
        };
        (state.has_open, state.is_open_stale) = (!head.open.is_empty(), false);
        state.row_count += 1;
        let row = EventRow::new(&head, &std::mem::take(&mut state.lines));
        state.rows.push(row);
    }

    /// Hands all that is unwritten to the writer, and gives whether there was any.
    fn attach(&self, state: &mut State) -> bool {
        if !state.lines.is_empty() || (state.has_open && state.is_open_stale) {
            self.end_row(state);
        }
        (state.unwritten_bytes, state.awaits_write) = (0, false);
        let has_rows = !state.rows.is_empty();
        (state.rows.drain(..)).for_each(|row| self.writer.attach_events(row));
        has_rows
    }
}

/// What holds only if the driver's next write is saved, and so must be part of it.
impl EventLog {
    /// Unless the step `is_in_history`, it is told only so that its output is not discarded later.
    pub(super) fn note_finished(
        &self,
        path: &str,
        action: &str,
        took: Duration,
        is_in_history: bool,
    ) {
        let mut state = lock(&self.state);
        (state.awaits_write, state.is_open_stale) = (true, true);
        let Some(held) = state.drafts.finish(path) else {
            return;
        };
        (held.into_iter()).for_each(|fields| self.push(&mut state, "output", path, fields));
        if !is_in_history {
            let fields = json!({ "action": action, "took_seconds": took.as_secs_f64() });
            self.push(&mut state, "finished", path, fields);
        }
    }

    pub(crate) fn note_asked(&self, question: &Question) {
        let mut state = lock(&self.state);
        state.awaits_write = true;
        let fields = json!({ "id": question.id, "value": readable(&question.value) });
        self.push(&mut state, "asked", &question.path, fields);
    }

    /// Queues a `write` of the driver, with all the events so far.
    pub(super) fn along_with<T>(&self, write: impl FnOnce() -> T) -> T {
        let mut state = lock(&self.state);
        if !state.is_closed {
            self.attach(&mut state);
        }
        write()
    }

    /// Leaves the last events to the write that frees the run.
    pub(crate) fn close(&self, ending: Option<Ending>) {
        let mut state = lock(&self.state);
        if let Some(ending) = ending {
            self.push(&mut state, "ended", "", json!({ "ending": ending.name() }));
        }
        if !state.is_closed {
            self.attach(&mut state);
        }
        state.is_closed = true;
    }
}

/// Writing output while its step goes on.
impl EventLog {
    fn schedule(self: &Arc<Self>, state: &mut State) {
        if !std::mem::replace(&mut state.is_scheduled, true) {
            let _ = FLUSHER.send(Arc::downgrade(self));
        }
    }

    /// Gives false if the output must wait for an earlier write.
    fn try_flush(&self) -> bool {
        let mut state = lock(&self.state);
        if let Some(flush) = &mut state.flush {
            // Tokio would otherwise hold the reply back once the task has had its share of them.
            let Some(reply) = tokio::task::unconstrained(flush).now_or_never() else {
                return false;
            };
            state.flush = None;
            // The run learns of this at its next write. A cancelled run's writes are still saved.
            state.is_closed |= reply.is_err_and(|error| error.kind() != ErrorKind::Cancelled);
        }
        if !state.is_closed && !state.awaits_write && self.attach(&mut state) {
            state.flush = Some(self.writer.flush());
        }
        true
    }
}

/// Takes the logs that have output to write. A paused tokio clock, or a runtime that a node blocks,
/// must not hold that back, so one thread keeps this time for the whole process.
static FLUSHER: LazyLock<mpsc::Sender<Weak<EventLog>>> = LazyLock::new(|| {
    let (flusher, scheduled) = mpsc::channel::<Weak<EventLog>>();
    let thread = std::thread::Builder::new().name("pocketflow-output".to_owned());
    // Without the thread, output is still saved with its step.
    let _ = thread.spawn(move || {
        while let Ok(first) = scheduled.recv() {
            std::thread::sleep(FLUSH_EVERY);
            let due: Vec<_> = scheduled.try_iter().chain([first]).collect();
            for log in due.iter().filter_map(Weak::upgrade) {
                lock(&log.state).is_scheduled = false;
                if !log.try_flush() {
                    log.schedule(&mut lock(&log.state));
                }
            }
        }
    });
    flusher
});

/// `value`, or an error in its place if it could not be read back.
fn readable(value: &Value) -> Value {
    fn fits(value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(items) => depth > 0 && items.iter().all(|item| fits(item, depth - 1)),
            Value::Object(fields) => depth > 0 && fields.values().all(|it| fits(it, depth - 1)),
            _ => true,
        }
    }
    match fits(value, MAX_DEPTH) {
        true => value.clone(),
        false => json!({ "error": "it is nested too deeply to be saved" }),
    }
}
