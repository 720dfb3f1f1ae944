//! Driving a stored run: going back to where it stood, and saving its last step.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use super::driver::Driver;
use crate::base::{Action, Error, ErrorKind, PathText};
use crate::definition::Definition;
use crate::record::{Position, SavedData, Stage};
use crate::runtime::{Journal, OpenGates, Origin, Progress, closing};

/// Why the driver of a stored run has stopped.
pub(crate) enum Ending<A> {
    /// The flow has ended, and that is saved.
    Finished(A),
    /// All that is left has to wait.
    Waiting(OpenGates),
    /// A gate has refused its answer. It is open again, with any others that were reached.
    Refused(Error, OpenGates),
    Failed(Error),
    /// The process or the store has stopped it, which says nothing about the run.
    Interrupted(Error),
}

impl Driver<'_> {
    /// Drives the run of `journal` on from a position, with the data for the node there.
    pub(crate) async fn drive_stored<S: Send + 'static, A: Action>(
        &mut self,
        Definition { flow, codec, .. }: &Definition<S, A>,
        state: &mut S,
        (position, carried): (Position, SavedData),
        journal: &Arc<Journal>,
    ) -> Ending<A> {
        let monitor = self.monitor().cloned();
        monitor
            .as_ref()
            .inspect(|monitor| monitor.set_journal(journal));
        self.origin = Origin::new(PathText::default(), journal.run_key, 0);
        let progress = Progress::of_run(Arc::clone(journal));
        progress.resume_at(position, carried);

        let result = self
            .drive(flow, state, Some((&progress, codec.saver())))
            .await;
        let result = result.and_then(|action| {
            progress
                .queue_save(Stage::done(&action), (codec.encode)(state))
                .map(|()| action)
        });
        // This also sees out a save that a cancellation has cut in on.
        let saved = progress.wait_until_saved(monitor.as_ref());
        let error = match self.wait_for_store(async { Ok(saved.await) }).await {
            Err(stopped) => return Ending::Interrupted(stopped),
            Ok(saved) => match saved.and(result) {
                Ok(action) => return Ending::Finished(action),
                Err(error) => error,
            },
        };

        let gates = journal.gates.take_open();
        match error.kind() {
            _ if error.is_waiting() => Ending::Waiting(gates),
            ErrorKind::BadAnswer if !gates.open.is_empty() => Ending::Refused(error, gates),
            _ if closing::is_runtime_shutting_down() => Ending::Interrupted(error),
            _ => Ending::Failed(error),
        }
    }

    /// Stops the run once `request` finishes. The run yields no more often on this account, since
    /// it waits for its store at every step.
    #[cfg(feature = "__durable")]
    pub(crate) fn stop_on(
        &mut self,
        request: futures_util::future::BoxFuture<'static, Option<Error>>,
    ) {
        let monitor = Arc::clone(self.monitor().expect("a stored run has options"));
        let new = || Box::new(super::stop::Stop::new(None, Vec::new(), monitor));
        self.stop.get_or_insert_with(new).request = Some(request);
    }

    /// Waits for a `request` to the store, but not for long once the run has been stopped.
    pub(crate) async fn wait_for_store<T>(
        &mut self,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut request = pin!(request);
        poll_fn(|task| match (request.as_mut().poll(task), &mut self.stop) {
            (Poll::Pending, Some(stop)) => stop.poll_given_up(task).map(Err),
            (polled, _) => polled,
        })
        .await
    }
}
