//! Driving a run that has been claimed, and storing how it came to rest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::TryFutureExt;
use pocketflow_core::base::{
    self, Action, Error, ErrorKind, Key, Part, SavedError, Suspension, lock,
};

use super::admit::Claimed;
use super::inbox::StoredInbox;
use super::panic::catch_panic;
use super::piece_changes::ChangeWriter;
use super::stored_flow::StoredFlow;
use crate::backend::{Lease, RecordingPart};
use crate::definition::action;
use crate::journal::{Driver, Ending, EventLog, Journal, OpenGates, Release, SpentWrites};
use crate::rules::{Command, GateChanges, Released, RunName, Standing};
use crate::saved::{Gate, Outcome, Retention, RowWriter, Stage, Waits};

/// How many steps one flow may take without a wait, in a run that nobody awaits and that has no
/// `max_steps`. An endless loop would otherwise spend and grow unseen.
const UNATTENDED_STEPS: u64 = 10_000;

/// All that differs between the drivers of a run. The default is that of a caller.
#[derive(Default)]
pub(crate) struct DriverSettings {
    pub(crate) release: Release,
    /// Whether nobody awaits the run. A panic then only fails it, and after a refused answer it is
    /// taken up again for the work that this has cut short.
    pub(crate) is_unattended: bool,
    /// Whether a failure of the store leaves the run `Ready`, and not `Failed`.
    pub(crate) forgives_outage: bool,
}

pub(crate) struct Driven<S, A> {
    pub(crate) outcome: Outcome<S, A>,
    /// Whether the run is `Ready` again, as when a signal has come while it was being paused.
    pub(crate) is_ready: bool,
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(crate) async fn drive(
        &self,
        claimed: Claimed<S>,
        driver: &mut Driver<'_>,
        settings: DriverSettings,
    ) -> Result<Driven<S, A>, Error> {
        #[cfg(feature = "metrics")]
        let began = tokio::time::Instant::now();
        let driven = self.drive_to_rest(claimed, driver, settings).await;
        #[cfg(feature = "metrics")]
        crate::meter::note_run(&self.name, began, driven.as_ref().map(|it| &it.outcome));
        driven
    }

    async fn drive_to_rest(
        &self,
        claimed: Claimed<S>,
        driver: &mut Driver<'_>,
        settings: DriverSettings,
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
        let parked = match driver.monitor().answerer() {
            Some(_) => HashMap::new(),
            None => self
                .definition
                .top()
                .parked_pieces(&saved.pieces, &saved.gates),
        };
        let refused = Refused::among(&saved.gates, saved.refusal);
        let (key, scheme) = (lease.key(), saved.key_scheme);
        let writer = ChangeWriter::around(lease.writer(), bases);
        let mut journal = Journal::new(key, scheme, writer, saved.pieces, saved.gates);
        journal.parked = parked;
        let events = EventLog::new(lease.event_writer(), lease.id());
        journal.events = Some(Arc::clone(&events));
        journal.recording = self.row_writer(&run, is_new, driver).await?.map(Mutex::new);
        if let Some(steps) = self.kept_steps {
            journal.keep_only(Retention::new(steps, saved.steps));
        }
        self.renaming.lead(&mut journal.keys, key, &moved);
        journal.tries = Mutex::new(saved.tries.into_iter().map(|it| (it.key, it)).collect());
        journal.release = settings.release;
        journal.spent_writes = Some(Arc::new(self.spent_writes(&run, key)));
        journal.signals = Some(Arc::clone(&self.definition.signals));
        journal.inbox = Some(Box::new(StoredInbox {
            store: Arc::clone(&self.store),
            run: run.clone(),
        }));
        let known_signals = self.definition.signals.names();
        let known_signals = known_signals
            .chain(&saved.arrivals.signals)
            .cloned()
            .collect();
        journal.gates.note_arrivals(saved.arrivals);
        let journal = Arc::new(journal);

        driver.monitor().restore_spending(saved.spent, saved.budget);
        if let Some(group) = saved.group.filter(|group| !group.is_empty()) {
            driver.monitor().set_group(&group);
        }
        if let Some(max) = saved.options.max_steps {
            driver.monitor().limit_steps(max);
        }
        if settings.is_unattended {
            driver.monitor().limit_loops(UNATTENDED_STEPS);
        }
        if let Some(limit) = saved.options.timeout {
            driver.limit_time(limit);
        }
        driver.stop_on(lease.interruption());
        let ending = driver.drive(&self.definition, &mut state, from, &journal);
        let ending = match settings.is_unattended {
            true => catch_panic(ending).await,
            false => Ok(ending.await),
        };
        let ending = ending.unwrap_or_else(|panic| Ending::Failed(panicked(&journal, panic)));
        let pauses = matches!(ending, Ending::Suspended(..) | Ending::Refused(..));
        (driver.monitor().hooks().iter()).for_each(|hooks| hooks.note_stop(pauses));
        driver.monitor().note_pause(pauses);
        if !matches!(ending, Ending::Finished(_)) {
            driver.monitor().discard(Part::ALL);
            journal.catch_up();
        }
        let mut changes = GateChanges {
            refused: journal.gates.take_refused(),
            passed_over: journal.gates.take_passed_over(),
            known_signals,
            ..GateChanges::default()
        };
        match ending {
            Ending::Finished(action) => {
                lease.released_by_last_step();
                Ok(finished(state, action))
            }
            Ending::Suspended(reason, gates) => {
                let visited = match reason {
                    Suspension::Waiting => Visited::All,
                    _ => Visited::Some(Standing::Ready),
                };
                changes.refusal = refused.and_then(|refused| refused.if_still_among(&gates.open));
                let (waits, is_ready) =
                    pause(lease, gates, visited, changes, &events, driver).await?;
                let outcome = waits.into_outcome(state);
                Ok(Driven { outcome, is_ready })
            }
            Ending::Refused(error, gates) => {
                let visited = match settings.is_unattended {
                    true => Visited::Some(Standing::Ready),
                    false => Visited::Some(Standing::Paused),
                };
                changes.refusal = Some(SavedError::of(&error));
                let paused = pause(lease, gates, visited, changes, &events, driver);
                paused.await.and(Err(error))
            }
            // Dropping the lease leaves the run as a crash does.
            Ending::Interrupted(error) => Err(error),
            Ending::Failed(error) if error.is_outage() && settings.forgives_outage => Err(error),
            Ending::Failed(error) => {
                let standing = match error.kind() {
                    ErrorKind::Incompatible if !journal.has_written() => {
                        (changes.refused).extend(answered.map(|gate| (gate, error.to_string())));
                        saved.standing
                    }
                    ErrorKind::Incompatible => Standing::Ready,
                    ErrorKind::Cancelled => Standing::Cancelled { by_request: false },
                    _ => Standing::Failed(SavedError::of(&error)),
                };
                // Followers learn of a cancel from the run's status, since that needs no driver.
                let has_failed = matches!(standing, Standing::Failed(_));
                if has_failed && !events.has_failure(&error.to_string()) {
                    events.note_failure(error.path(), &error.to_string());
                }
                events.close(has_failed.then_some(base::Ending::Failed));
                // If the status cannot be saved the run is left `Ready`, and its own error says more.
                let _ = driver
                    .wait_for_store(lease.release(standing, changes))
                    .await;
                Err(error)
            }
        }
    }

    /// It keeps the store open for as long as any context of this driver may spend.
    fn spent_writes(&self, run: &RunName, key: Key) -> SpentWrites {
        let (store, run) = (Arc::clone(&self.store), run.clone());
        SpentWrites::new(move |amounts| {
            let added = store.command(run.clone(), Command::Spend(key, amounts));
            Box::pin(added.map_ok(drop))
        })
    }

    /// What writes the driver's entries after those of earlier drivers, if the run is recorded.
    async fn row_writer(
        &self,
        run: &RunName,
        is_new: bool,
        driver: &mut Driver<'_>,
    ) -> Result<Option<RowWriter>, Error> {
        let Some(log) = driver.log.clone() else {
            return Ok(None);
        };
        let tail = match is_new {
            true => Vec::new(),
            false => {
                (driver.wait_for_store(
                    self.store
                        .recording_rows(run.clone(), RecordingPart::SinceRestart),
                ))
                .await?
            }
        };
        Ok(Some(RowWriter::new(log, &tail)))
    }
}

/// The refusal of an answer, which is kept for as long as its question stays open. Each claim
/// clears it in the store, so each driver writes it anew as it pauses the run.
struct Refused {
    question_id: String,
    refusal: SavedError,
}

impl Refused {
    /// Finds the open question that a run's stored `refusal` is about.
    fn among(gates: &[Gate], refusal: Option<SavedError>) -> Option<Self> {
        let refusal = refusal.filter(|refusal| refusal.kind != ErrorKind::Incompatible)?;
        let mut open = gates.iter().filter(|gate| gate.is_open());
        let gate = open.find(|gate| gate.path.to_string() == refusal.path)?;
        Some(Self {
            question_id: gate.question_id.clone(),
            refusal,
        })
    }

    fn if_still_among(self, open: &[Gate]) -> Option<SavedError> {
        let is_asked = open.iter().any(|gate| gate.question_id == self.question_id);
        is_asked.then_some(self.refusal)
    }
}

fn panicked(journal: &Journal, message: String) -> Error {
    let path = lock(&journal.last_begun).clone();
    let summary = format!("the run panicked at `{path}`");
    Error::of(ErrorKind::Failed, summary)
        .at(path)
        .because(message)
}

/// Which of a run's gates its driver has come to.
enum Visited {
    /// So any other that is open in the store is no longer waited for.
    All,
    /// It stopped on the way, and leaves the run with this standing.
    Some(Standing),
}

/// Saves the open gates and tells observers of the new questions. Gives what the run waits for,
/// and whether some of that has come already.
async fn pause(
    lease: Box<dyn Lease>,
    OpenGates { open, mut stored }: OpenGates,
    visited: Visited,
    mut changes: GateChanges,
    events: &EventLog,
    driver: &mut Driver<'_>,
) -> Result<(Waits, bool), Error> {
    let mut new = Vec::new();
    for gate in &open {
        let before = stored.remove(&gate.key);
        let is_new = (before.as_ref()).is_none_or(|before| before.question_id != gate.question_id);
        if is_new && gate.is_question() {
            new.push(gate.question());
        }
        if before.as_ref() != Some(gate) {
            changes.put.push(gate.clone());
        }
    }
    let standing = match visited {
        Visited::Some(standing) => standing,
        Visited::All => {
            let left = stored.into_values().filter(|gate| gate.is_open());
            changes.withdrawn = left.map(|gate| (gate.owner, gate.key)).collect();
            Standing::Paused
        }
    };
    new.iter().for_each(|question| events.note_asked(question));
    events.close((standing == Standing::Paused).then_some(base::Ending::Paused));
    let released = lease.release(standing, changes);
    let Released { wake_at, is_ready } = driver.wait_for_store(released).await?;
    for question in new {
        driver.monitor().tell_asked(question);
    }
    let waits = Waits::at(open);
    Ok((Waits { wake_at, ..waits }, is_ready))
}
