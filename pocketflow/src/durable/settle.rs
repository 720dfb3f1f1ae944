//! Driving a run that has been claimed, and storing how it came to rest.

use std::collections::HashMap;
use std::sync::Arc;

use super::admit::Claimed;
use super::backend::{GateChanges, Lease};
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind, EventKind, PathText, Question};
use crate::definition::action;
use crate::record::{Gate, Outcome, Stage, Status};
use crate::run::{Driver, Ending};
use crate::runtime::{Journal, OpenGates};

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(super) async fn drive(
        &self,
        claimed: Claimed<S>,
        driver: &mut Driver<'_>,
    ) -> Result<Outcome<S, A>, Error> {
        let Claimed {
            lease,
            mut state,
            stage,
            pieces,
            gates,
            undo,
        } = claimed;
        let position = match stage {
            Stage::Before(position) => position,
            // A fork from the last step has nothing left to run.
            Stage::Done(label) => {
                let action = action(&label)?;
                let released = lease.release(Status::Finished, GateChanges::default());
                driver.wait_for_store(released).await?;
                return Ok(Outcome::Finished { state, action });
            }
            Stage::Failed { .. } | Stage::Items => {
                return Err(Error::of(
                    ErrorKind::Store,
                    "the stored run has the stage of a piece",
                ));
            }
        };
        let parked = match driver.monitor().and_then(|monitor| monitor.answerer()) {
            Some(_) => HashMap::new(),
            None => self.definition.top().parked_pieces(&pieces, &gates),
        };
        let journal = Journal::new(
            lease.key(),
            lease.key_scheme(),
            lease.writer(),
            pieces,
            gates,
        );
        let journal = Arc::new(journal.with_parked(parked));

        let ending = driver.drive_stored(&self.definition, &mut state, position, &journal);
        match ending.await {
            Ending::Finished(action) => {
                lease.released_by_last_step();
                Ok(Outcome::Finished { state, action })
            }
            Ending::Waiting(gates) => {
                let questions = pause(lease, gates, true, driver).await?;
                Ok(Outcome::Paused { state, questions })
            }
            // The driver may not have reached every gate, so no question is withdrawn.
            Ending::Refused(error, gates) => {
                pause(lease, gates, false, driver).await.and(Err(error))
            }
            // Dropping the lease leaves the run as a crash does.
            Ending::Interrupted(error) => Err(error),
            Ending::Failed(error) => {
                let (status, gates) = match error.kind() {
                    ErrorKind::Incompatible if !journal.has_written() => undo,
                    ErrorKind::Incompatible => (Status::Ready, GateChanges::default()),
                    ErrorKind::Cancelled => (Status::Cancelled, GateChanges::default()),
                    _ => (
                        Status::Failed {
                            message: error.to_string(),
                        },
                        GateChanges::default(),
                    ),
                };
                // If the status cannot be saved the run is left `Ready`, and its own error says more.
                let _ = driver.wait_for_store(lease.release(status, gates)).await;
                Err(error)
            }
        }
    }
}

/// Saves the open questions, tells observers of the new ones, and gives them all. If `withdraws`,
/// any other that is open in the store is removed.
async fn pause(
    lease: Box<dyn Lease>,
    OpenGates { open, mut stored }: OpenGates,
    withdraws: bool,
    driver: &mut Driver<'_>,
) -> Result<Vec<Question>, Error> {
    let (mut changes, mut new) = (GateChanges::default(), Vec::new());
    for gate in &open {
        let before = stored.remove(&gate.key);
        if before
            .as_ref()
            .is_none_or(|before| before.question_id != gate.question_id)
        {
            new.push(gate.question());
        }
        if before.as_ref() != Some(gate) {
            changes.put.push(gate.clone());
        }
    }
    let left = stored
        .into_values()
        .filter(|gate| withdraws && gate.answer.is_none());
    changes
        .withdrawn
        .extend(left.map(|gate| (gate.owner, gate.key)));

    let status = Status::Paused {
        questions: Vec::new(),
    };
    driver
        .wait_for_store(lease.release(status, changes))
        .await?;
    if let Some(monitor) = driver.monitor() {
        for question in new {
            monitor.tell(|| (PathText::of(&question.path), EventKind::Asked { question }));
        }
    }
    Ok(open.into_iter().map(Gate::into_question).collect())
}
