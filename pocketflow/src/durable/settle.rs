//! Driving a run that has been claimed, and storing how it came to rest.

use std::collections::HashMap;

use super::admit::Claimed;
use super::backend::GateChanges;
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind, EventKind, Key, PathText, Question};
use crate::definition::action;
use crate::record::{Gate, Outcome, Stage, Status};
use crate::run::{Driver, Ending};
use crate::runtime::Journal;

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
        } = claimed;
        let position = match stage {
            Stage::Before(position) => position,
            // A fork from the last step has nothing left to run.
            Stage::Done(label) | Stage::Failed { message: label, .. } => {
                let action = action(&label)?;
                lease
                    .release(Status::Finished, GateChanges::default())
                    .await?;
                return Ok(Outcome::Finished { state, action });
            }
        };
        let before: HashMap<Key, Gate> =
            gates.iter().map(|gate| (gate.key, gate.clone())).collect();
        let journal = Journal::new(lease.writer(), pieces, gates, lease.key_scheme());
        let ending =
            driver.drive_stored(&self.definition, &mut state, lease.key(), position, journal);

        let (open, refusal) = match ending.await {
            Ending::Finished(action) => {
                lease.released_by_last_step();
                return Ok(Outcome::Finished { state, action });
            }
            Ending::Failed(error) => {
                // If the status cannot be saved the run is left `Ready`, and its own error says more.
                let _ = lease
                    .release(status_after(&error), GateChanges::default())
                    .await;
                return Err(error);
            }
            Ending::Waiting(gates) => (gates, None),
            Ending::Refused(error, gates) => (gates, Some(error)),
        };
        let questions: Vec<Question> = open.iter().map(Gate::question).collect();
        let is_new = |gate: &Gate| {
            before
                .get(&gate.key)
                .is_none_or(|old| old.question_id != gate.question_id)
        };
        let new: Vec<Question> = open
            .iter()
            .filter(|gate| is_new(gate))
            .map(Gate::question)
            .collect();
        let changes = gate_changes(before, open, refusal.as_ref());
        lease
            .release(
                Status::Paused {
                    questions: Vec::new(),
                },
                changes,
            )
            .await?;
        new.iter().for_each(|question| announce(question, driver));
        refusal.map_or(Ok(Outcome::Paused { state, questions }), Err)
    }
}

/// What to write so that the gates that are stored, `before`, include those that are `open` now.
fn gate_changes(
    mut before: HashMap<Key, Gate>,
    mut open: Vec<Gate>,
    refusal: Option<&Error>,
) -> GateChanges {
    // The gate that refused may have saved an answer since, if that was given in place.
    let has_refused =
        |gate: &Gate| refusal.is_some_and(|error| error.path() == gate.path.to_string());
    open.retain(|gate| before.remove(&gate.key).as_ref() != Some(gate) || has_refused(gate));
    // After a refusal the driver may not have reached every gate, so no question is withdrawn.
    let left = before
        .into_values()
        .filter(|gate| refusal.is_none() && gate.answer.is_none());
    GateChanges {
        put: open,
        withdrawn: left.map(|gate| (gate.owner, gate.key)).collect(),
    }
}

fn status_after(error: &Error) -> Status {
    match error.kind() {
        ErrorKind::Cancelled => Status::Cancelled,
        _ => Status::Failed {
            message: error.to_string(),
        },
    }
}

/// Tells the observers of a question, now that it is saved and can be answered.
fn announce(question: &Question, driver: &Driver<'_>) {
    if let Some(monitor) = driver.monitor() {
        monitor.tell(|| {
            let question = question.clone();
            (PathText::of(&question.path), EventKind::Asked { question })
        });
    }
}
