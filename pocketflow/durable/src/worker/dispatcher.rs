//! A worker's loop: fill the free slots, and note how each task ends.

use std::collections::HashMap;
use std::future::{Future, poll_fn};
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Action, Error};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Sleep;

use super::backlog::Backlog;
use super::slots::{Slot, Slots};
use super::task::{Settings, Task, TaskEnd};
use crate::backend::ReadyRun;
use crate::quarantine::{self, Quarantine};
use crate::rules::Command;
use crate::runs::{StoredFlow, catch_panic};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A step that cannot be saved is paid for again. After this many in a row, the run fails.
const MAX_UNSAVED_TASKS: u32 = 5;

pub(super) struct Dispatcher<S, A> {
    flow: Arc<StoredFlow<S, A>>,
    slots: Slots,
    settings: Arc<Settings>,
    backlog: Backlog,
    shutdown: watch::Sender<bool>,
    tasks: JoinSet<(ReadyRun, TaskEnd)>,
    in_task: HashMap<Arc<str>, InTask>,
    /// For each run whose last tasks could not be saved, its revision and how many there were.
    unsaved: HashMap<Arc<str>, ((i64, i64), u32)>,
    quarantine_end: BoxFuture<'static, ()>,
    /// While the store is away, the pause before it is asked again.
    pause: Option<Pin<Box<Sleep>>>,
    /// The length of the last such pause. It is zero once the store is back.
    last_pause: Duration,
}

/// A run that has a task.
struct InTask {
    lease_id: Arc<OnceLock<i64>>,
    slot: Arc<Slot>,
    /// Its entry, if the queue has shown it again since.
    again: Option<ReadyRun>,
}

impl<S: Send + 'static, A: Action> Dispatcher<S, A> {
    pub(super) fn new(
        flow: Arc<StoredFlow<S, A>>,
        (slots, slots_per_group): (usize, usize),
        settings: Settings,
    ) -> Self {
        Self {
            backlog: Backlog::new(Arc::clone(&flow.store), Arc::clone(&flow.name), slots),
            flow,
            slots: Slots::new(slots, slots_per_group),
            settings: Arc::new(settings),
            shutdown: watch::Sender::new(false),
            tasks: JoinSet::new(),
            in_task: HashMap::new(),
            unsaved: HashMap::new(),
            quarantine_end: Box::pin(quarantine::next_end()),
            pause: None,
            last_pause: Duration::ZERO,
        }
    }

    pub(super) async fn work_until(mut self, shutdown: impl Future) {
        let mut shutdown = pin!(shutdown);
        poll_fn(|cx| {
            while shutdown.as_mut().poll(cx).is_pending() {
                std::task::ready!(self.poll_work(cx));
            }
            Poll::Ready(())
        })
        .await;
        self.shutdown.send_replace(true);
        self.note_shutdown();
        while self.tasks.join_next().await.is_some() {}
    }

    /// A deploy kills a process that drains for too long, which is no fault of its runs. Their tasks
    /// cannot write this, since a sync function may hold their threads. A run that is claimed
    /// later begins no step.
    fn note_shutdown(&self) {
        for (id, InTask { lease_id, .. }) in &self.in_task {
            if let Some(&lease) = lease_id.get() {
                let run = self.flow.run_name(id);
                drop(self.flow.store.command(run, Command::NoteShutdown(lease)));
            }
        }
    }

    /// Is ready whenever it has done something, after which there may be more to do.
    fn poll_work(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let Poll::Ready(Some(ended)) = self.tasks.poll_join_next(cx) {
            // A task catches its panics, so it fails only if the runtime is shutting down.
            if let Ok((run, end)) = ended {
                self.end_task(run, end);
            }
        }
        if let Some(pause) = &mut self.pause {
            std::task::ready!(pause.as_mut().poll(cx));
            self.pause = None;
            self.backlog.rewind();
        }
        if self.quarantine_end.as_mut().poll(cx).is_ready() {
            self.quarantine_end = Box::pin(quarantine::next_end());
            self.backlog.rewind();
            return Poll::Ready(());
        }
        let usage = self.slots.usage(cx.waker());
        let has_room = usage.has_room() && !quarantine::holds_others_back();
        let next = has_room.then(|| self.backlog.pop(|group| usage.has_room_in(group)));
        drop(usage);
        if let Some(run) = next.flatten() {
            self.begin_task(run);
            return Poll::Ready(());
        }
        self.backlog.poll_refill(has_room, cx).map(|refilled| {
            if let Err(error) = refilled {
                self.wait_for_store(Some(&error));
            }
        })
    }

    fn begin_task(&mut self, run: ReadyRun) {
        if let Some(InTask { again, .. }) = self.in_task.get_mut(&run.id) {
            *again = Some(run);
            return;
        }
        let quarantine =
            match quarantine::is_suspect(run.deaths).then(|| Quarantine::begin(run.deaths)) {
                // It stays in the store's queue, which is read again when the other quarantine ends.
                Some(None) => return,
                quarantine => quarantine.flatten(),
            };
        let task = Task {
            flow: Arc::clone(&self.flow),
            settings: Arc::clone(&self.settings),
            run: self.flow.run_name(&run.id),
            shutdown: self.shutdown.subscribe(),
            lease_id: Arc::default(),
            quarantine,
            forgives_outage: self.unsaved_tasks(&run) + 1 < MAX_UNSAVED_TASKS,
            #[cfg(feature = "metrics")]
            ready_at: (run.place != Default::default()).then_some(run.place.ready_at),
            slot: Arc::new(self.slots.take(&run.group)),
        };
        let in_task = InTask {
            lease_id: Arc::clone(&task.lease_id),
            slot: Arc::clone(&task.slot),
            again: None,
        };
        self.in_task.insert(Arc::clone(&run.id), in_task);
        self.backlog.note_begun(&run);
        // A state's `Drop` may still panic, once its run has come to rest.
        let task = catch_panic(task.run());
        self.tasks
            .spawn(async move { (run, task.await.unwrap_or(TaskEnd::Done)) });
    }

    fn unsaved_tasks(&self, run: &ReadyRun) -> u32 {
        match self.unsaved.get(&run.id) {
            Some(&(revision, tasks)) if revision == run.revision => tasks,
            _ => 0,
        }
    }

    fn end_task(&mut self, run: ReadyRun, end: TaskEnd) {
        self.backlog.note_ended(&run);
        if let Some(InTask { slot, again, .. }) = self.in_task.remove(&run.id) {
            slot.leave();
            again.into_iter().for_each(|run| self.backlog.push(run));
        }
        match end {
            TaskEnd::Done => {
                self.backlog.note_fit(&run);
                self.unsaved.remove(&run.id);
                self.last_pause = Duration::ZERO;
            }
            TaskEnd::Misfit => self.backlog.pass_over(run, None),
            TaskEnd::Postponed(pause) => self.backlog.pass_over(run, Some(pause)),
            TaskEnd::StoreAway(error) => self.wait_for_store(Some(&error)),
            TaskEnd::NotSaved => {
                let tasks = self.unsaved_tasks(&run) + 1;
                match tasks < MAX_UNSAVED_TASKS {
                    true => self.unsaved.insert(run.id, (run.revision, tasks)),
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
            self.settings.tell(&self.flow.name, None, error);
        }
        self.last_pause = (self.last_pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.pause = Some(Box::pin(tokio::time::sleep(self.last_pause)));
    }
}
