//! Giving each turn to its build, and checking what it has done to the run.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use pocketflow::{Durable, Error, ErrorKind, Event, EventKind, Status};
use tokio::sync::Notify;

use super::flows::{CALLS, newer, older};
use super::world::{OUTAGE, Place, Stop, World};
use crate::audit::{Breach, Rule};
use crate::store::Store;

pub const RUN: &str = "run";
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Older,
    Newer,
}

#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub build: Build,
    pub is_worker: bool,
    pub stop: Option<Stop>,
}

impl Turn {
    pub fn of_caller(build: Build, stop: Option<Stop>) -> Self {
        Self {
            build,
            is_worker: false,
            stop,
        }
    }
}

pub struct Trial {
    older: Durable<older::Record>,
    pub newer: Durable<newer::Record>,
    world: World,
    pub store: Store,
    /// How many turns the older build has been refused.
    pub refusals: usize,
}

fn unexpected(error: Error) -> Breach {
    Rule::ErrorsHaveACause.broken(format!("{error:?}"))
}

impl Trial {
    /// Each build opens the store for itself, and the `first` saves the run.
    pub async fn new(first: Build, places: &[Place]) -> Result<Self, Breach> {
        let (world, store) = (World::default(), Store::new());
        world.facts().places = places.to_vec();
        let older = older::build(&world, store.open_with_clock(SystemTime::now)?);
        let newer = newer::build(&world, store.open_with_clock(SystemTime::now)?);
        let started = match first {
            Build::Older => older.start(RUN, older::Record::named(RUN)).enqueue().await,
            Build::Newer => newer.start(RUN, newer::Record::named(RUN)).enqueue().await,
        };
        started.map_err(unexpected)?;
        Ok(Self {
            older,
            newer,
            world,
            store,
            refusals: 0,
        })
    }

    /// It does nothing once the run has finished.
    pub async fn play(&mut self, turn: Turn) -> Result<(), Breach> {
        let played = tokio::time::timeout(PATIENCE, self.play_and_check(turn)).await;
        played.unwrap_or_else(|_| Err(Rule::RunMakesProgress.broken("the turn never ends")))
    }

    async fn play_and_check(&mut self, turn: Turn) -> Result<(), Breach> {
        if self.status_when_idle().await? == Status::Finished {
            return Ok(());
        }
        if turn.is_worker {
            self.newer.resume(RUN).enqueue().await.map_err(unexpected)?;
        }
        let before = self.stored().await?;
        let (must_refuse, may_refuse) = {
            let facts = &mut *self.world.facts();
            (facts.stop, facts.calls) = (turn.stop, 0);
            let (is_older, has_notes) = (turn.build == Build::Older, !facts.saved_notes.is_empty());
            (is_older && has_notes, is_older && facts.may_have_notes)
        };
        let failure = match turn.build {
            Build::Older => take_turn(&self.older, turn, &self.world).await?,
            Build::Newer => take_turn(&self.newer, turn, &self.world).await?,
        };
        let (after, facts) = (self.stored().await?, self.world.facts());
        facts.audit.check_calls()?;

        let is_refused = matches!(failure, Some(Failure::Misfit(_)));
        if must_refuse || (may_refuse && is_refused) {
            self.refusals += 1;
            let is_left_alone = is_refused && facts.calls == 0 && after == before;
            return Rule::MisfitsAreLeftAlone.require(is_left_alone, || {
                format!(
                    "{failure:?} after {} calls, and {before:?} is now {after:?}",
                    facts.calls
                )
            });
        }
        let has_cause = matches!(
            (&failure, turn.stop),
            (None, _)
                | (Some(Failure::Outage), Some(Stop::Outage(_)))
                | (Some(Failure::OutOfSteps), Some(Stop::StepLimit(_)))
        );
        Rule::ErrorsHaveACause.require(has_cause, || format!("{failure:?}"))?;
        let is_stopped_or_done = turn.stop.is_some() || after.0 == Status::Finished;
        Rule::RunMakesProgress.require(is_stopped_or_done, || format!("it is {:?}", after.0))
    }

    /// Has the newer build finish the run, and checks what is left.
    pub async fn finish(&mut self) -> Result<(), Breach> {
        self.play(Turn::of_caller(Build::Newer, None)).await?;
        let record = self.newer.state(RUN).await.map_err(unexpected)?;
        Rule::StateIsAsUndisturbed.require(record.calls == CALLS, || format!("{record:?}"))?;
        let kept = BTreeSet::from_iter(record.notes().iter().cloned());
        let saved = &self.world.facts().saved_notes;
        Rule::NoFieldIsDropped.require(kept == *saved, || format!("{kept:?}, not {saved:?}"))?;
        self.store.check_at_rest(1)
    }

    /// The run's status, the length of its history, and its pieces.
    async fn stored(&self) -> Result<(Status, usize, Vec<String>), Breach> {
        let status = self.status_when_idle().await?;
        let history = self.newer.history(RUN).await.map_err(unexpected)?;
        Ok((status, history.len(), self.store.piece_checksums()?))
    }

    /// A dropped driver lets go of its run in the background.
    async fn status_when_idle(&self) -> Result<Status, Breach> {
        loop {
            match self.newer.status(RUN).await.map_err(unexpected)? {
                Status::Running => tokio::time::sleep(Duration::from_millis(1)).await,
                status => return Ok(status),
            }
        }
    }
}

#[derive(Debug, PartialEq)]
enum Failure {
    Outage,
    OutOfSteps,
    /// It has the message, which names the field.
    Misfit(String),
    Other(String),
}

impl Failure {
    /// A worker's observers hear only the message.
    fn of(kind: Option<ErrorKind>, message: String) -> Self {
        match kind {
            Some(ErrorKind::OutOfSteps) => Self::OutOfSteps,
            None | Some(ErrorKind::Failed) if message.contains(OUTAGE) => Self::Outage,
            None | Some(ErrorKind::Incompatible) if message.contains("notes`") => {
                Self::Misfit(message)
            }
            _ => Self::Other(message),
        }
    }
}

async fn take_turn<S: Send + 'static>(
    runs: &Durable<S>,
    turn: Turn,
    world: &World,
) -> Result<Option<Failure>, Breach> {
    let work = async {
        if turn.is_worker {
            return work_once(runs).await;
        }
        let drive = match turn.stop {
            Some(Stop::StepLimit(steps)) => runs.resume(RUN).max_steps(steps),
            _ => runs.resume(RUN),
        };
        let error = drive.await.err();
        Ok(error.map(|error| Failure::of(Some(error.kind()), error.to_string())))
    };
    tokio::select! {
        failure = work => failure,
        () = world.crash.notified() => Ok(None),
    }
}

/// Runs a worker until it has driven or refused the run.
async fn work_once<S: Send + 'static>(runs: &Durable<S>) -> Result<Option<Failure>, Breach> {
    let heard = Arc::new((Notify::new(), OnceLock::new()));
    let told = Arc::clone(&heard);
    let worker = runs.worker().observe(move |event: &Event| {
        if let EventKind::Failed { message, .. } = event.kind() {
            told.1.get_or_init(|| message.clone());
        }
        if matches!(event.kind(), EventKind::Failed { .. } | EventKind::Ended) {
            told.0.notify_one();
        }
    });
    let ended = worker.run_until(heard.0.notified()).await;
    ended.map_err(unexpected)?;
    Ok((heard.1.get()).map(|message| Failure::of(None, message.clone())))
}
