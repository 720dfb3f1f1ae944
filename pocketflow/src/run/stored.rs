//! Driving a stored run: going back to where it stood, and saving its last step.

use std::sync::Arc;

use super::driver::Driver;
use crate::base::{Action, Error, ErrorKind, Key, PathText};
use crate::definition::Definition;
use crate::record::{Gate, Position, Stage};
use crate::runtime::{Journal, Origin, Progress};

/// Why the driver of a stored run has stopped. Gates are in the order of their items.
pub(crate) enum Ending<A> {
    /// The flow has ended, and that is saved.
    Finished(A),
    /// All that is left has to wait. These are the gates among it.
    Waiting(Vec<Gate>),
    /// A gate has refused its answer. It is among these, with any others that were reached.
    Refused(Error, Vec<Gate>),
    Failed(Error),
}

impl Driver<'_> {
    /// Drives the run with this `key` on from `position`, saving its steps through `journal`.
    pub(crate) async fn drive_stored<S: Send + 'static, A: Action>(
        &mut self,
        Definition { flow, codec, .. }: &Definition<S, A>,
        state: &mut S,
        key: Key,
        position: Position,
        journal: Journal,
    ) -> Ending<A> {
        self.origin = Origin::new(PathText::default(), key);
        let progress = Progress::of_run(Arc::new(journal), key);
        progress.resume_at(position);

        let result = self
            .drive(flow, state, Some((&progress, codec.saver())))
            .await;
        let result = result.and_then(|action| {
            let stage = Stage::Done(action.label().to_owned());
            progress
                .queue_save(stage, (codec.encode)(state))
                .map(|()| action)
        });
        // This also sees out a save that a cancellation has cut in on.
        let error = match progress.wait_until_saved(self.monitor()).await.and(result) {
            Ok(action) => return Ending::Finished(action),
            Err(error) => error,
        };

        let mut gates = progress.journal().take_waiting();
        Gate::sort(&mut gates);
        match error.kind() {
            _ if error.is_waiting() => Ending::Waiting(gates),
            ErrorKind::BadAnswer if !gates.is_empty() => Ending::Refused(error, gates),
            _ => Ending::Failed(error),
        }
    }
}
