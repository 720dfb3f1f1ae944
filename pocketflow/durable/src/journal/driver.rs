//! The one driver of a stored run: it goes back to where the run stood, and saves its last step.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::{Arc, LazyLock, mpsc};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use pocketflow_core::base::{Action, Error, ErrorKind, Halt, PathText, Suspension};
use pocketflow_core::run::{self, Options};
use pocketflow_core::runtime::hooks::{self, Progress as _};
use pocketflow_core::runtime::{Monitor, Origin};
use pocketflow_recording::{EntryLog, Recorder};
use tokio::sync::oneshot;

use super::gates::OpenGates;
use super::hooks::JournalHooks;
use super::in_flight::Journal;
use super::progress::Progress;
use super::release::is_runtime_shutting_down;
use crate::definition::Definition;
use crate::saved::{Position, SavedData, Stage};

/// How long a run that was stopped still waits for its store, so that a healthy one saves how it ended.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Driver<'a> {
    core: run::Driver<'a>,
    hooks: Arc<JournalHooks>,
    /// The entries that go to the store, if it keeps a recording of the run.
    pub(crate) log: Option<Arc<EntryLog>>,
    grace: Option<Fuse<oneshot::Receiver<()>>>,
}

/// Why the driver of a stored run has stopped.
pub(crate) enum Ending<A> {
    /// The flow has ended, and that is saved.
    Finished(A),
    /// All that is left is for later.
    Suspended(Suspension, OpenGates),
    /// A gate has refused its answer or signal. It is open again, with any others that were reached.
    Refused(Error, OpenGates),
    Failed(Error),
    /// The process or the store has stopped it, which says nothing about the run.
    Interrupted(Error),
}

impl<'a> Driver<'a> {
    /// Any time limit starts now.
    pub(crate) fn new(run_id: Arc<str>, mut options: Box<Options<'a>>, is_recorded: bool) -> Self {
        let (hooks, settings) = (Arc::<JournalHooks>::default(), &mut options.monitor);
        let log = is_recorded.then(Arc::<EntryLog>::default);
        settings.run_id = Some(run_id);
        settings.hooks.push(hooks.clone());
        if let Some(log) = log.clone() {
            settings.hooks.push(Arc::new(Recorder::new(log, true)));
        }
        Self {
            core: run::Driver::new(Some(options)),
            hooks,
            log,
            grace: None,
        }
    }

    pub(crate) fn monitor(&self) -> &Arc<Monitor> {
        self.core.monitor().expect("a stored run has options")
    }

    /// Stops the run once someone cancels it, or with an error when it loses its lease.
    pub(crate) fn stop_on(&mut self, interruption: BoxFuture<'static, Option<Error>>) {
        self.core.stop_on(interruption);
    }

    /// Sets a time limit that starts now, unless the call has its own.
    pub(crate) fn limit_time(&mut self, limit: Duration) {
        self.core.limit_time(limit);
    }

    /// Drives the run of `journal` on `from` a position, with the data for the node there.
    pub(crate) async fn drive<S: Send + 'static, A: Action>(
        &mut self,
        Definition { flow, codec, .. }: &Definition<S, A>,
        state: &mut S,
        from: (Position, SavedData),
        journal: &Arc<Journal>,
    ) -> Ending<A> {
        self.hooks.set_journal(journal);
        self.core.origin = Origin::new(PathText::default(), journal.run_key, 0);
        let monitor = Arc::clone(self.monitor());
        journal.note_earlier_work(&monitor);
        let progress = Arc::new(Progress::new(Arc::clone(journal), monitor, None, from));
        let erased: Arc<dyn hooks::Progress> = progress.clone();

        let result = self.core.drive(flow, state, Some((&erased, codec.saver())));
        let result = result.await.and_then(|action| {
            progress.queue_save(Stage::done(&action), (codec.encode)(state))?;
            Ok(action)
        });
        // This also sees out a save that a cancellation has cut in on.
        let saved = poll_fn(|task| progress.poll_saved(task).map(Ok));
        let halt = match self.wait_for_store(saved).await {
            Err(stopped) => return Ending::Interrupted(stopped),
            Ok(saved) => match saved.map_err(Halt::from).and(result) {
                Ok(action) => return Ending::Finished(action),
                Err(halt) => halt,
            },
        };

        let gates = journal.gates.take_open();
        match halt {
            Halt::Suspended(reason) => Ending::Suspended(reason, gates),
            Halt::Failed(error)
                if error.kind() == ErrorKind::BadAnswer && !gates.open.is_empty() =>
            {
                Ending::Refused(error, gates)
            }
            Halt::Failed(error) if is_runtime_shutting_down() => Ending::Interrupted(error),
            Halt::Failed(error) => Ending::Failed(error),
        }
    }

    /// Waits for a `request` to the store, but not for long once the run has been stopped.
    pub(crate) async fn wait_for_store<T>(
        &mut self,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut request = pin!(request);
        poll_fn(|task| {
            if let Poll::Ready(reply) = request.as_mut().poll(task) {
                return Poll::Ready(reply);
            }
            let stopped = std::task::ready!(self.core.poll_stopped(task));
            let grace = self.grace.get_or_insert_with(|| end_of_grace().fuse());
            match grace.is_terminated() || grace.poll_unpin(task).is_ready() {
                true => Poll::Ready(Err(stopped.because("its store is still busy"))),
                false => Poll::Pending,
            }
        })
        .await
    }

    /// Tells the observers how the run ended.
    pub(crate) fn end<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        self.core.end(result)
    }
}

/// Finishes after [`GRACE`] of real time. A paused tokio clock would skip that while the store's
/// thread works, so one thread keeps this time for the whole process.
fn end_of_grace() -> oneshot::Receiver<()> {
    static TIMER: LazyLock<mpsc::Sender<(Instant, oneshot::Sender<()>)>> = LazyLock::new(|| {
        let (timer, waits) = mpsc::channel::<(Instant, _)>();
        let _ = std::thread::Builder::new().spawn(move || {
            // All waits are equally long, so they come in the order in which they end.
            for (began, _over) in waits {
                std::thread::sleep(GRACE.saturating_sub(began.elapsed()));
            }
        });
        timer
    });
    let (over, end) = oneshot::channel();
    let _ = TIMER.send((Instant::now(), over));
    end
}
