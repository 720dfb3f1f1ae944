//! A worker's view of the store's queue of `Ready` runs.
//!
//! It reads the queue a page at a time and remembers its place. Now and then it goes back to the
//! front, for runs whose driver has died and any that another process has put behind that place.
//! Which of its runs comes next is up to `turns.rs`.
//!
//! Once there is a crowd of misfits, it goes back only as far as the last of them. It asks for the
//! runs of dead drivers apart, and reviews the crowd only if a checksum shows a change.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use pocketflow_core::base::Error;

use super::fetched::Fetched;
use super::misfits::Misfits;
use super::turns::{FRESH_FOR, Turns};
use crate::backend::{Backend, QueuePlace, QueueSum, ReadyRun, Reply};

const REWIND_AFTER: Duration = FRESH_FOR;
/// Fewer misfits than this fit in one page, and cost less to pass than to check.
const CROWD: usize = 64;
const LARGEST_PAGE: usize = 1024;

/// Each run that is summed up, or listed, puts off the next time by this much. So the share of time
/// that misfits take stays the same, however many there are.
const DELAY_PER_SUMMED_RUN: Duration = Duration::from_micros(50);
const DELAY_PER_LISTED_RUN: Duration = Duration::from_micros(250);

pub(super) struct Backlog {
    store: Arc<dyn Backend>,
    flow: Arc<str>,
    page_size: usize,
    runs: Fetched,
    turns: Turns,
    misfits: Misfits,
    /// It is `None` when the next page is to be the first.
    place: Option<QueuePlace>,
    /// Whether it has begun at the front, and has yet to get by the last misfit.
    is_passing: bool,
    /// How far a review of the crowd has come, and whether the next request is its turn. It has a
    /// place of its own, so that new runs need not wait for it.
    review: Option<(QueuePlace, bool)>,
    /// Whether the last page reached the end of the queue.
    is_at_end: bool,
    last_page_at: Instant,
    /// Runs that were put off get every other turn, so that a busy worker comes to them too.
    is_turn_of_put_off: bool,
    rewind_at: Instant,
    sum_at: Instant,
    last_sum: Option<QueueSum>,
    request: Option<Reply<Answer>>,
}

enum Answer {
    Page {
        runs: Vec<ReadyRun>,
        limit: usize,
        asked: Instant,
    },
    /// The runs whose driver has died.
    Orphans(Vec<ReadyRun>),
    Sum(QueueSum),
    Review(Vec<ReadyRun>),
}

impl Backlog {
    pub(super) fn new(store: Arc<dyn Backend>, flow: Arc<str>, slots: usize) -> Self {
        let page_size = slots.clamp(CROWD, LARGEST_PAGE);
        Self {
            store,
            flow,
            page_size,
            runs: Fetched::default(),
            turns: Turns::new(page_size),
            misfits: Misfits::default(),
            place: None,
            is_passing: false,
            review: None,
            is_at_end: false,
            last_page_at: Instant::now(),
            is_turn_of_put_off: false,
            rewind_at: Instant::now(),
            sum_at: Instant::now(),
            last_sum: None,
            request: None,
        }
    }

    /// The run whose turn it is among the groups that have room, unless it looks like a misfit.
    pub(super) fn pop(&mut self, has_room: impl Fn(&str) -> bool + Copy) -> Option<ReadyRun> {
        if std::mem::take(&mut self.is_turn_of_put_off)
            && let Some(run) = self.misfits.take_put_off(has_room)
        {
            return Some(run);
        }
        let is_whole_queue = self.has_whole_queue();
        let mut fetched = std::iter::from_fn(|| {
            let orphan = self.runs.take_orphan(has_room);
            orphan.or_else(|| self.turns.take(&mut self.runs, is_whole_queue, has_room))
        });
        let run = fetched.find_map(|run| self.misfits.sift(run));
        self.is_turn_of_put_off = run.is_some();
        // Reading likely misfits would slow down the search of the rest of the queue.
        run.or_else(|| {
            self.is_at_end
                .then(|| self.misfits.take_put_off(has_room))?
        })
    }

    pub(super) fn push(&mut self, run: ReadyRun) {
        self.runs.add(run);
    }

    pub(super) fn note_begun(&mut self, run: &ReadyRun) {
        self.runs.note_begun(run);
    }

    pub(super) fn note_ended(&mut self, run: &ReadyRun) {
        self.runs.note_ended(run);
    }

    /// Leaves a run in the queue until it changes, or until its `pause` is over.
    pub(super) fn pass_over(&mut self, run: ReadyRun, pause: Option<Duration>) {
        self.misfits.add(&run, pause);
    }

    pub(super) fn note_fit(&mut self, run: &ReadyRun) {
        self.misfits.note_fit(run);
    }

    /// Makes the next page the first.
    pub(super) fn rewind(&mut self) {
        (self.place, self.request) = (None, None);
        self.runs.forget(|_| Some(QueuePlace::END));
        self.runs.forget_orphans();
        self.turns.forget_survey();
    }

    fn is_running_low(&self) -> bool {
        self.runs.len() <= self.page_size / 2
    }

    /// While it is running low, a request waits for whatever joins the queue.
    fn has_whole_queue(&self) -> bool {
        self.is_at_end && (self.is_running_low() || self.last_page_at.elapsed() < FRESH_FOR)
    }

    /// Reads on, so that a free slot need not wait. The worker `is_starved` if it has one already.
    pub(super) fn poll_refill(
        &mut self,
        is_starved: bool,
        task: &mut Context<'_>,
    ) -> Poll<Result<(), Error>> {
        if let Poll::Ready(read) = self.poll_page(task) {
            return Poll::Ready(read);
        }
        // Runs that cannot start would else keep the worker from ever looking again.
        let is_needed = self.runs.len() > 0 && !(self.is_at_end && self.is_running_low());
        let is_needed = is_needed && (is_starved || !self.has_whole_queue());
        let is_misfit = |run: &ReadyRun| self.misfits.recognise(run);
        let queue = (&*self.store, &self.flow);
        (self.turns).poll_survey(
            queue,
            &mut self.runs,
            (is_needed, is_starved),
            is_misfit,
            task,
        )
    }

    fn poll_page(&mut self, task: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.request.is_none() && (self.is_running_low() || Instant::now() >= self.rewind_at) {
            self.request = Some(self.ask());
        }
        let Some(request) = &mut self.request else {
            return Poll::Pending;
        };
        let answer = ready!(request.as_mut().poll(task));
        self.request = None;
        match answer? {
            Answer::Page { runs, limit, asked } => self.take_in_page(runs, limit, asked),
            Answer::Orphans(runs) => self.take_in_orphans(runs),
            Answer::Sum(sum) => self.compare(sum),
            Answer::Review(runs) => self.take_in_review(runs),
        }
        Poll::Ready(Ok(()))
    }

    fn is_crowded(&self) -> bool {
        self.misfits.count() >= CROWD
    }

    fn ask(&mut self) -> Reply<Answer> {
        let (now, flow) = (Instant::now(), Arc::clone(&self.flow));
        let is_time_to_rewind = now >= self.rewind_at;
        if self.place.is_none() || (is_time_to_rewind && !self.is_crowded()) {
            (self.place, self.rewind_at) = (None, now + REWIND_AFTER);
            (self.is_passing, self.review) = (true, None);
            self.misfits.begin_pass(true);
        } else if is_time_to_rewind {
            let orphans = self.store.ready_runs(flow, None, 0, Duration::ZERO);
            return Box::pin(orphans.map_ok(Answer::Orphans));
        } else if let Some((place, is_its_turn)) = &mut self.review {
            if std::mem::replace(is_its_turn, true) {
                let page = self
                    .store
                    .ready_runs(flow, Some(*place), LARGEST_PAGE, Duration::ZERO);
                return Box::pin(page.map_ok(Answer::Review));
            }
        } else if now >= self.sum_at && self.is_crowded() && !self.is_passing {
            let through = self.misfits.last_place();
            let last = self.last_sum.take().filter(|last| last.through == through);
            let sum = self.store.queue_sum(flow, through, last);
            return Box::pin(sum.map_ok(Answer::Sum));
        }
        let limit = match self.is_crowded() && self.runs.len() == 0 {
            true => LARGEST_PAGE,
            false => self.page_size,
        };
        let patience = match self.place {
            // A look from the front misses nothing, so it may as well go on waiting.
            None if !self.is_crowded() => Duration::MAX,
            _ if !self.is_at_end || self.review.is_some() => Duration::ZERO,
            _ => self.rewind_at.saturating_duration_since(now),
        };
        let page = self.store.ready_runs(flow, self.place, limit, patience);
        Box::pin(page.map_ok(move |runs| Answer::Page {
            runs,
            limit,
            asked: now,
        }))
    }

    fn take_in_page(&mut self, mut page: Vec<ReadyRun>, limit: usize, asked: Instant) {
        (self.is_at_end, self.last_page_at) = (page.len() < limit, Instant::now());
        let furthest = page.iter().map(|run| run.place).max();
        if self.place.is_none() {
            // Whatever the first page should have shown, and has not, has left the queue.
            let through = furthest.filter(|_| !self.is_at_end);
            self.runs.forget(|_| through.or(Some(QueuePlace::END)));
            self.runs.forget_orphans();
        }
        self.place = self.place.max(furthest).or(Some(QueuePlace::default()));
        page.retain(|run| !self.misfits.recognise(run) && !self.runs.was_begun(run, asked));
        page.into_iter().for_each(|run| self.runs.add(run));
        if self.is_passing && (self.is_at_end || self.place >= Some(self.misfits.last_place())) {
            self.end_pass();
        }
    }

    fn take_in_review(&mut self, mut page: Vec<ReadyRun>) {
        let last_misfit = self.misfits.last_place();
        match page.last() {
            Some(last) if last.place < last_misfit => self.review = Some((last.place, false)),
            _ => self.review = None,
        }
        page.retain(|run| !self.misfits.recognise(run) && run.place <= last_misfit);
        page.into_iter().for_each(|run| self.runs.add(run));
        if self.review.is_none() {
            self.end_pass();
        }
    }

    fn end_pass(&mut self) {
        self.is_passing = false;
        self.misfits.end_pass();
        self.sum_at = after(DELAY_PER_LISTED_RUN, self.misfits.count());
    }

    /// Also goes back to the last misfit.
    fn take_in_orphans(&mut self, mut orphans: Vec<ReadyRun>) {
        self.rewind_at = after(DELAY_PER_LISTED_RUN, orphans.len());
        let last_misfit = self.misfits.last_place();
        self.place = self.place.min(Some(last_misfit));
        self.is_at_end &= self.runs.len() == 0;
        self.runs.forget_orphans();
        orphans.retain(|run| !self.misfits.recognise(run));
        orphans.into_iter().for_each(|run| self.runs.add(run));
    }

    fn compare(&mut self, sum: QueueSum) {
        if !self.misfits.account_for(&sum) {
            self.review = Some((QueuePlace::default(), true));
            self.misfits.begin_pass(false);
        }
        self.sum_at = after(DELAY_PER_SUMMED_RUN, self.misfits.count());
        self.last_sum = Some(sum);
    }
}

/// When to do again what has just been done to so many `runs`.
fn after(delay_per_run: Duration, runs: usize) -> Instant {
    Instant::now() + REWIND_AFTER + delay_per_run.mul_f64(runs as f64)
}
