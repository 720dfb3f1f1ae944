//! The observers and limits of a run. A run that has none has no `Watch`, and pays for none.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::error::{Error, ErrorKind};
use crate::event::{Event, EventKind};
use crate::path::Path;
use crate::question::Question;

pub(crate) type Observer = Box<dyn FnMut(&Event) + Send>;

/// Takes a question, and where to send its answer.
pub(crate) type Answerer =
    mpsc::UnboundedSender<(Question, oneshot::Sender<Result<Value, String>>)>;

/// Locks `mutex` even after a panic, which is already on its way to the run's caller.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(crate) struct Watch {
    /// The watch of the run that this one is `within`.
    pub(crate) caller: Option<Arc<Watch>>,
    pub(crate) run_id: Option<Arc<str>>,
    pub(crate) observers: Mutex<Vec<Observer>>,
    /// Whether this run or a caller has observers.
    pub(crate) observed: bool,
    /// Whether this run or a caller has a time limit or can be cancelled.
    pub(crate) stoppable: bool,
    pub(crate) answerer: Option<Answerer>,
    pub(crate) max_steps: Option<u64>,
    pub(crate) steps: AtomicU64,
    /// Set when a run `within` this one hits this one's limit, so that no retry hides it.
    pub(crate) halt: OnceLock<Error>,
    /// Set just before a stopped run's work is dropped. The deepest scope then leaves its path.
    pub(crate) stopping: AtomicBool,
    pub(crate) stopped_at: OnceLock<Path>,
}

impl Watch {
    #[inline]
    fn with_callers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |watch| watch.caller.as_deref())
    }

    /// Tells the observers of this run and of its callers. With none, `event` is not called.
    pub(crate) fn tell(&self, event: impl FnOnce() -> (Path, EventKind)) {
        if self.observed {
            let (path, kind) = event();
            self.tell_at(|place| *place = path, || kind);
        }
    }

    /// The same, with the path written in place, since it is large to move.
    #[inline]
    pub(crate) fn tell_at(
        &self,
        write_path: impl FnOnce(&mut Path),
        kind: impl FnOnce() -> EventKind,
    ) {
        if self.observed {
            let mut event = Event {
                run_id: self.run_id.clone(),
                path: Path::default(),
                kind: kind(),
            };
            write_path(&mut event.path);
            self.send(&event);
        }
    }

    fn send(&self, event: &Event) {
        for watch in self.with_callers() {
            lock(&watch.observers)
                .iter_mut()
                .for_each(|observer| observer(event));
        }
    }

    pub(crate) fn report(&self, error: &mut Error) {
        if error.take_unreported() {
            self.tell(|| {
                (
                    error.path().into(),
                    EventKind::Failed {
                        message: error.to_string(),
                    },
                )
            });
        }
    }

    /// Tells this run's own observers that it is over, and drops them.
    pub(crate) fn end(&self) {
        let observers = std::mem::take(&mut *lock(&self.observers));
        for mut observer in observers {
            let (run_id, path) = (self.run_id.clone(), Path::default());
            observer(&Event {
                run_id,
                path,
                kind: EventKind::Ended,
            });
        }
    }

    /// Counts a step against the limits of this run and of its callers.
    #[inline]
    pub(crate) fn count_step(&self, path: impl Fn() -> Path) -> Result<(), Error> {
        for watch in self.with_callers() {
            if let Some(max) = watch.max_steps
                && watch.steps.fetch_add(1, Relaxed) >= max
            {
                return Err(self.out_of_steps(watch, max, &path()));
            }
        }
        Ok(())
    }

    #[cold]
    fn out_of_steps(&self, limited: &Self, max: u64, path: &Path) -> Error {
        let summary = format!("the run reached its limit of {max} steps before `{path}`");
        let halt = limited.halt.get_or_init(|| {
            let mut error = Error::of(ErrorKind::OutOfSteps, summary).at(path.as_str());
            self.report(&mut error);
            error
        });
        halt.duplicate()
    }

    #[inline]
    pub(crate) fn halted(&self) -> Option<Error> {
        self.with_callers()
            .find_map(|watch| watch.halt.get())
            .map(Error::duplicate)
    }
}
