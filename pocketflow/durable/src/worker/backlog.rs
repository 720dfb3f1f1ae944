//! A worker's view of the store's queue of `Ready` runs.
//!
//! It reads the queue a page at a time and remembers its place, so that runs which this build must
//! leave there are not read again with every page. Now and then it goes back to the front, for
//! runs whose driver has died and any that another process has put behind that place.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use pocketflow_core::base::Error;

use crate::backend::{Backend, QueuePlace, ReadyRun, Reply};
use crate::quarantine;

const REWIND_AFTER: Duration = Duration::from_millis(100);
/// Each misfit puts the rewind off by this much, which keeps the cost of passing them small.
const REWIND_DELAY_PER_MISFIT: Duration = Duration::from_micros(200);

pub(super) struct Backlog {
    store: Arc<dyn Backend>,
    flow: Arc<str>,
    page_size: usize,
    runs: VecDeque<ReadyRun>,
    /// It is `None` when the next page is to be the first.
    place: Option<QueuePlace>,
    rewound_at: Instant,
    /// The page that has been asked for.
    page: Option<Reply<Vec<ReadyRun>>>,
    misfits: HashMap<Arc<str>, Misfit>,
    /// How many times it has gone back to the front.
    pass: u64,
}

/// A run that this build cannot go on with, or a suspect in a pause. It is tried again if it changes.
struct Misfit {
    revision: (i64, i64),
    /// The last pass that came by it.
    seen_in: u64,
    /// When the suspect's pause began, and its length.
    pause: Option<(Instant, Duration)>,
}

impl Misfit {
    fn still_holds_for(&self, run: &ReadyRun) -> bool {
        // A `resume` clears both the pause and the suspicion.
        let lasts = |(began, length): (Instant, _)| {
            began.elapsed() < length && quarantine::is_suspect(run.deaths)
        };
        self.revision == run.revision && self.pause.is_none_or(lasts)
    }
}

impl Backlog {
    pub(super) fn new(store: Arc<dyn Backend>, flow: Arc<str>, slots: usize) -> Self {
        Self {
            store,
            flow,
            page_size: slots.clamp(64, 1024),
            runs: VecDeque::new(),
            place: None,
            rewound_at: Instant::now(),
            page: None,
            misfits: HashMap::new(),
            pass: 0,
        }
    }

    /// The run that has been ready for longest, as far as is known.
    pub(super) fn pop(&mut self) -> Option<ReadyRun> {
        let misfits = &self.misfits;
        let fits = |run: &ReadyRun| {
            let misfit = misfits.get(&run.id);
            misfit.is_none_or(|misfit| !misfit.still_holds_for(run))
        };
        std::iter::from_fn(|| self.runs.pop_front()).find(fits)
    }

    pub(super) fn push(&mut self, run: ReadyRun) {
        self.runs.push_back(run);
    }

    /// Leaves a run in the queue until it changes, or until its `pause` is over.
    pub(super) fn pass_over(&mut self, run: ReadyRun, pause: Option<Duration>) {
        let misfit = Misfit {
            revision: run.revision,
            seen_in: self.pass,
            pause: pause.map(|length| (Instant::now(), length)),
        };
        self.misfits.insert(run.id, misfit);
    }

    /// Makes the next page the first.
    pub(super) fn rewind(&mut self) {
        (self.place, self.page) = (None, None);
        self.runs.clear();
    }

    /// Reads a page if the runs in hand are getting few, so that a free slot need not wait for one.
    pub(super) fn poll_refill(&mut self, task: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.page.is_none() && self.runs.len() <= self.page_size / 2 {
            self.page = Some(self.ask());
        }
        let Some(page) = &mut self.page else {
            return Poll::Pending;
        };
        let page = ready!(page.as_mut().poll(task));
        self.page = None;
        Poll::Ready(page.map(|page| self.take_in(page)))
    }

    fn ask(&mut self) -> Reply<Vec<ReadyRun>> {
        let interval = REWIND_AFTER + REWIND_DELAY_PER_MISFIT * self.misfits.len() as u32;
        if self.place.is_none() || self.rewound_at.elapsed() >= interval {
            (self.place, self.rewound_at) = (None, Instant::now());
            self.pass += 1;
        }
        let patience = interval.saturating_sub(self.rewound_at.elapsed());
        let flow = Arc::clone(&self.flow);
        self.store
            .ready_runs(flow, self.place, self.page_size, patience)
    }

    fn take_in(&mut self, mut page: Vec<ReadyRun>) {
        if self.place.is_none() {
            self.runs.clear();
            // The likeliest killer goes first, so that it does not take new runs down with it.
            page.sort_by_key(|run| std::cmp::Reverse(run.deaths));
        }
        if page.is_empty() {
            // This pass has seen the whole queue, so any misfit that it missed has left.
            self.misfits.retain(|_, misfit| misfit.seen_in == self.pass);
        }
        let furthest = page.iter().map(|run| run.place).max();
        self.place = self.place.max(furthest).or(Some(QueuePlace::default()));
        for run in page {
            match self.misfits.get_mut(&run.id) {
                Some(misfit) if misfit.still_holds_for(&run) => {
                    misfit.seen_in = self.pass;
                    // The pass must get by all of them, however long that takes.
                    self.rewound_at = Instant::now();
                }
                _ => self.runs.push_back(run),
            }
        }
    }
}
