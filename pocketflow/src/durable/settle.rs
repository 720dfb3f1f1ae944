//! Driving a run that has been claimed, and storing how it came to rest.

use std::collections::HashMap;
use std::sync::Arc;

use super::admit::Claimed;
use super::backend::{GateChanges, Lease, Released, Standing};
use super::piece_changes::ChangeWriter;
use super::refused::Refused;
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind, EventKind, PathText, catch_panic};
use crate::definition::action;
use crate::record::recording::Status;
use crate::record::{Failure, Outcome, Stage, Waits};
use crate::run::{Driver, Ending};
use crate::runtime::{Journal, OpenGates, Supervision};

/// What a worker brings to a run that it drives.
pub(super) struct UnderWorker {
    pub(super) supervision: Supervision,
    /// Whether a failure of the store leaves the run `Ready`, and not `Failed`.
    pub(super) forgives_outage: bool,
}

pub(super) struct Driven<S, A> {
    pub(super) outcome: Outcome<S, A>,
    /// Whether the run is `Ready` again, as when a signal has come while it was being paused.
    pub(super) is_ready: bool,
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(super) async fn drive(
        &self,
        claimed: Claimed<S>,
        driver: &mut Driver<'_>,
        worker: Option<UnderWorker>,
    ) -> Result<Driven<S, A>, Error> {
        let Claimed {
            run,
            is_new,
            bases,
            lease,
            mut state,
            saved,
            answered,
            moved,
        } = claimed;
        let finished = |state, action| Driven {
            outcome: Outcome::Finished { state, action },
            is_ready: false,
        };
        let from = match saved.stage {
            Stage::Before(position, carried) => (position, carried),
            // A fork from the last step has nothing left to run.
            Stage::Done(label, data) => {
                let action = action(&label, data.as_deref())?;
                let released = lease.release(Standing::Finished, GateChanges::default());
                driver.wait_for_store(released).await?;
                return Ok(finished(state, action));
            }
            Stage::Failed { .. } | Stage::Items => {
                let summary = "the stored run has the stage of a piece";
                return Err(Error::of(ErrorKind::Store, summary));
            }
        };
        let parked = match driver.monitor().and_then(|monitor| monitor.answerer()) {
            Some(_) => HashMap::new(),
            None => self
                .definition
                .top()
                .parked_pieces(&saved.pieces, &saved.gates),
        };
        let refused = Refused::among(&saved.gates, saved.refusal);
        let is_under_worker = worker.is_some();
        let forgives_outage = worker.as_ref().is_some_and(|worker| worker.forgives_outage);
        let tape = match driver
            .monitor()
            .and_then(|monitor| monitor.stored_sheet())
            .cloned()
        {
            Some(sheet) => Some(
                driver
                    .wait_for_store(self.tape(&run, sheet, is_new))
                    .await?,
            ),
            None => None,
        };
        let (key, scheme) = (lease.key(), lease.key_scheme());
        let writer = ChangeWriter::around(lease.writer(), bases);
        let journal = Journal::new(key, scheme, writer, saved.pieces, saved.gates)
            .with_parked(parked)
            .with_tape(tape)
            .with_former_keys(self.renaming.former_keys(key, &moved))
            .under(worker.map(|worker| worker.supervision));
        journal.gates.note_arrivals(saved.arrivals);
        let journal = Arc::new(journal);

        if let Some(monitor) = driver.monitor() {
            monitor.ledger().restore(saved.spent, saved.budget);
        }
        driver.stop_on(lease.interruption());
        let ending = driver.drive_stored(&self.definition, &mut state, from, &journal);
        let ending = match is_under_worker {
            true => catch_panic(ending).await,
            false => Ok(ending.await),
        };
        let ending = ending.unwrap_or_else(|panic| Ending::Failed(panicked(&journal, panic)));
        if let Some(recorder) = driver.monitor().and_then(|monitor| monitor.recorder()) {
            let pauses = matches!(ending, Ending::Waiting(_) | Ending::Refused(..));
            recorder.close_inside(
                "",
                if pauses {
                    Status::Paused
                } else {
                    Status::CutShort
                },
            );
        }
        if !matches!(ending, Ending::Finished(_)) {
            journal.catch_up();
        }
        match ending {
            Ending::Finished(action) => {
                lease.released_by_last_step();
                Ok(finished(state, action))
            }
            Ending::Waiting(gates) => {
                let reach = match journal.has_stopped_early() {
                    true => Reach::Part(Standing::Ready),
                    false => Reach::All,
                };
                let refusal = refused.and_then(|refused| refused.if_still_among(&gates.open));
                let (waits, is_ready) = pause(lease, gates, reach, refusal, driver).await?;
                let outcome = waits.into_outcome(state);
                Ok(Driven { outcome, is_ready })
            }
            // Other work may have been cut short, which a worker takes up again by itself.
            Ending::Refused(error, gates) => {
                let reach = match is_under_worker {
                    true => Reach::Part(Standing::Ready),
                    false => Reach::Part(Standing::Paused),
                };
                let paused = pause(lease, gates, reach, Some(Failure::of(&error)), driver);
                paused.await.and(Err(error))
            }
            // Dropping the lease leaves the run as a crash does.
            Ending::Interrupted(error) => Err(error),
            Ending::Failed(error) if error.is_outage() && forgives_outage => Err(error),
            Ending::Failed(error) => {
                let dropped = journal.gates.take_dropped();
                let mut gates = GateChanges {
                    reopened: dropped.iter().map(|gate| (gate.owner, gate.key)).collect(),
                    ..GateChanges::default()
                };
                let standing = match error.kind() {
                    ErrorKind::Incompatible if !journal.has_written() => {
                        gates.reopened.extend(answered);
                        saved.standing
                    }
                    ErrorKind::Incompatible => Standing::Ready,
                    ErrorKind::Cancelled => Standing::Cancelled { by_request: false },
                    _ => Standing::Failed(Failure::of(&error)),
                };
                // If the status cannot be saved the run is left `Ready`, and its own error says more.
                let _ = driver.wait_for_store(lease.release(standing, gates)).await;
                Err(error)
            }
        }
    }
}

fn panicked(journal: &Journal, message: String) -> Error {
    let path = journal.supervision().map(Supervision::last_started);
    let path = path.unwrap_or_default();
    let summary = format!("the run panicked at `{path}`");
    Error::of(ErrorKind::Failed, summary)
        .at(path)
        .because(message)
}

/// Which of a run's gates its driver has come to.
enum Reach {
    /// So any other that is open in the store is no longer waited for.
    All,
    /// It stopped on the way, and leaves the run with this standing.
    Part(Standing),
}

/// Saves the open gates and tells observers of the new questions. Gives what the run waits for,
/// and whether some of that has come already.
async fn pause(
    lease: Box<dyn Lease>,
    OpenGates { open, mut stored }: OpenGates,
    reach: Reach,
    refusal: Option<Failure>,
    driver: &mut Driver<'_>,
) -> Result<(Waits, bool), Error> {
    let (mut changes, mut new) = (GateChanges::default(), Vec::new());
    changes.refusal = refusal;
    for gate in &open {
        let before = stored.remove(&gate.key);
        match before
            .as_ref()
            .filter(|before| before.question_id == gate.question_id)
        {
            Some(before) if before.is_open() => {}
            Some(_) => changes.reopened.push((gate.owner, gate.key)),
            None => new.push(gate.question()),
        }
        if before.as_ref() != Some(gate) {
            changes.put.push(gate.clone());
        }
    }
    let standing = match reach {
        Reach::Part(standing) => standing,
        Reach::All => {
            let left = stored.into_values().filter(|gate| gate.is_open());
            changes.withdrawn = left.map(|gate| (gate.owner, gate.key)).collect();
            Standing::Paused
        }
    };
    let released = lease.release(standing, changes);
    let Released { wake_at, is_ready } = driver.wait_for_store(released).await?;
    if let Some(monitor) = driver.monitor() {
        for question in new {
            monitor.tell(|| (PathText::of(&question.path), EventKind::Asked { question }));
        }
    }
    let waits = Waits::at(open);
    Ok((Waits { wake_at, ..waits }, is_ready))
}
