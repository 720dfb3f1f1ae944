//! Driving a run that has been claimed, and storing how it came to rest.

use std::collections::HashSet;

use super::admit::Claimed;
use super::backend::Questions;
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind, EventKind, PathText, Question};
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
                    .release(Status::Finished, Questions::Only(Vec::new()))
                    .await?;
                return Ok(Outcome::Finished { state, action });
            }
        };
        let asked_before: HashSet<String> =
            gates.iter().map(|gate| gate.question_id.clone()).collect();
        let journal = Journal::new(lease.writer(), pieces, gates);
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
                    .release(status_after(&error), Questions::Also(Vec::new()))
                    .await;
                return Err(error);
            }
            Ending::Waiting(gates) => (Questions::Only(gates), None),
            Ending::Refused(error, gates) => (Questions::Also(gates), Some(error)),
        };
        let (Questions::Only(gates) | Questions::Also(gates)) = &open;
        let questions: Vec<Question> = gates.iter().map(Gate::question).collect();
        lease
            .release(
                Status::Paused {
                    questions: Vec::new(),
                },
                open,
            )
            .await?;
        for question in &questions {
            if !asked_before.contains(&question.id) {
                announce(question, driver);
            }
        }
        refusal.map_or(Ok(Outcome::Paused { state, questions }), Err)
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
