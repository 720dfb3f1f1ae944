//! A worker's loop: fill the free slots, and note how each turn ends.

use std::collections::HashMap;
use std::future::{Future, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Sleep;

use super::backlog::Backlog;
use super::trial::{self, Trial};
use super::turn::{Settings, Turn, TurnEnd};
use crate::base::{Action, Error, catch_panic};
use crate::durable::backend::ReadyRun;
use crate::durable::stored_flow::StoredFlow;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A step that cannot be saved is paid for again. After this many in a row, the run fails.
const MAX_UNSAVED_TURNS: u32 = 5;

pub(super) struct Shift<S, A> {
    flow: Arc<StoredFlow<S, A>>,
    slots: usize,
    settings: Arc<Settings>,
    backlog: Backlog,
    shutdown: watch::Sender<bool>,
    turns: JoinSet<(ReadyRun, TurnEnd)>,
    /// The runs that have a turn, each with its entry if the queue has shown it again since.
    in_turn: HashMap<Arc<str>, Option<ReadyRun>>,
    /// For each run whose last turns could not be saved, its revision and how many there were.
    unsaved: HashMap<Arc<str>, ((i64, i64), u32)>,
    trial_end: BoxFuture<'static, ()>,
    /// While the store is away, the pause before it is asked again.
    pause: Option<Pin<Box<Sleep>>>,
    /// The length of the last such pause. It is zero once the store is back.
    last_pause: Duration,
}

impl<S: Send + 'static, A: Action> Shift<S, A> {
    pub(super) fn new(flow: Arc<StoredFlow<S, A>>, slots: usize, settings: Settings) -> Self {
        Self {
            backlog: Backlog::new(Arc::clone(&flow.store), Arc::clone(&flow.name), slots),
            flow,
            slots,
            settings: Arc::new(settings),
            shutdown: watch::Sender::new(false),
            turns: JoinSet::new(),
            in_turn: HashMap::new(),
            unsaved: HashMap::new(),
            trial_end: Box::pin(trial::next_end()),
            pause: None,
            last_pause: Duration::ZERO,
        }
    }

    pub(super) async fn work_until(mut self, shutdown: impl Future) {
        let mut shutdown = pin!(shutdown);
        poll_fn(|task| {
            while shutdown.as_mut().poll(task).is_pending() {
                std::task::ready!(self.poll_work(task));
            }
            Poll::Ready(())
        })
        .await;
        self.shutdown.send_replace(true);
        while self.turns.join_next().await.is_some() {}
    }

    /// Is ready whenever it has done something, after which there may be more to do.
    fn poll_work(&mut self, task: &mut Context<'_>) -> Poll<()> {
        while let Poll::Ready(Some(ended)) = self.turns.poll_join_next(task) {
            // A turn catches its panics, so it fails only if the runtime is shutting down.
            if let Ok((run, end)) = ended {
                self.end_turn(run, end);
            }
        }
        if let Some(pause) = &mut self.pause {
            std::task::ready!(pause.as_mut().poll(task));
            self.pause = None;
            self.backlog.rewind();
        }
        if self.trial_end.as_mut().poll(task).is_ready() {
            self.trial_end = Box::pin(trial::next_end());
            self.backlog.rewind();
            return Poll::Ready(());
        }
        if self.turns.len() < self.slots
            && !trial::holds_others_back()
            && let Some(run) = self.backlog.pop()
        {
            self.begin_turn(run);
            return Poll::Ready(());
        }
        self.backlog.poll_refill(task).map(|refilled| {
            if let Err(error) = refilled {
                self.wait_for_store(Some(&error));
            }
        })
    }

    fn begin_turn(&mut self, run: ReadyRun) {
        if let Some(again) = self.in_turn.get_mut(&run.id) {
            *again = Some(run);
            return;
        }
        let trial = match trial::is_suspect(run.deaths).then(|| Trial::begin(run.deaths)) {
            // It stays in the store's queue, which is read again when the other trial ends.
            Some(None) => return,
            trial => trial.flatten(),
        };
        let turn = Turn {
            flow: Arc::clone(&self.flow),
            settings: Arc::clone(&self.settings),
            run: self.flow.run_name(&run.id),
            shutdown: self.shutdown.subscribe(),
            trial,
            forgives_outage: self.unsaved_turns(&run) + 1 < MAX_UNSAVED_TURNS,
        };
        self.in_turn.insert(Arc::clone(&run.id), None);
        // A state's `Drop` may still panic, once its run has come to rest.
        let turn = catch_panic(turn.take());
        self.turns
            .spawn(async move { (run, turn.await.unwrap_or(TurnEnd::Done)) });
    }

    fn unsaved_turns(&self, run: &ReadyRun) -> u32 {
        match self.unsaved.get(&run.id) {
            Some(&(revision, turns)) if revision == run.revision => turns,
            _ => 0,
        }
    }

    fn end_turn(&mut self, run: ReadyRun, end: TurnEnd) {
        if let Some(Some(again)) = self.in_turn.remove(&run.id) {
            self.backlog.push(again);
        }
        match end {
            TurnEnd::Done => {
                self.unsaved.remove(&run.id);
                self.last_pause = Duration::ZERO;
            }
            TurnEnd::Misfit => self.backlog.pass_over(run, None),
            TurnEnd::Adjourned(pause) => self.backlog.pass_over(run, Some(pause)),
            TurnEnd::StoreAway(error) => self.wait_for_store(Some(&error)),
            TurnEnd::NotSaved => {
                let turns = self.unsaved_turns(&run) + 1;
                match turns < MAX_UNSAVED_TURNS {
                    true => self.unsaved.insert(run.id, (run.revision, turns)),
                    false => self.unsaved.remove(&run.id),
                };
                self.wait_for_store(None);
            }
        }
    }

    /// Starts nothing for a while. Observers hear of `error` unless they know of the outage.
    fn wait_for_store(&mut self, error: Option<&Error>) {
        if self.pause.is_some() {
            return;
        }
        if let (Some(error), Duration::ZERO) = (error, self.last_pause) {
            self.settings.tell(None, error);
        }
        self.last_pause = (self.last_pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.pause = Some(Box::pin(tokio::time::sleep(self.last_pause)));
    }
}
