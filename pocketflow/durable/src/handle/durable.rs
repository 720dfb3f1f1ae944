//! `Durable`, through which users start, resume and look at stored runs.

use std::fmt;
use std::sync::Arc;

use pocketflow_core::Node;
use pocketflow_core::base::{Action, Error, ErrorKind};
use pocketflow_json::{Saved, to_json};
use pocketflow_recording::Recording;
use serde::Serialize;

use super::delivery::Delivery;
use super::drive::Drive;
use crate::definition::Definition;
use crate::rules::Signal;
use crate::runs::{GivenAnswer, Request, StoredFlow};
use crate::saved::{Outcome, SavedStep, Status};
use crate::store::Store;
use crate::worker::DurableWorker;

/// Gives every node and flow the method [`durable`](Self::durable). It is in the prelude.
pub trait IntoDurable<S, A = ()>: Node<S, A> + Sized {
    /// Keeps this flow's runs in `store`, so that they survive a crash and can pause at gates.
    ///
    /// Flows may share a store; `name` keeps their runs apart. The state must be `Serialize` and
    /// `DeserializeOwned`.
    fn durable(self, store: Store, name: impl AsRef<str>) -> Durable<S, A>
    where
        Self: 'static,
        S: Saved + Send + 'static,
        A: Action,
    {
        let definition = Definition::new(self.boxed(), S::CODEC);
        let flow = StoredFlow::new(definition, store.into_backend(), name.as_ref());
        Durable(Arc::new(flow))
    }
}

impl<N: Node<S, A>, S, A> IntoDurable<S, A> for N {}

/// A flow whose runs are stored, from [`durable`](IntoDurable::durable). Clones share the flow and the store.
///
/// Each step is saved before the next one starts, and a saved step never runs again. The step that
/// is in flight at a crash does run again, with the same [`key`](crate::NodeContext::key).
/// A run's id may be any text.
pub struct Durable<S, A = ()>(pub(super) Arc<StoredFlow<S, A>>);

impl<S: Send + 'static, A: Action> Durable<S, A> {
    /// Stores a new run and drives it. An id that is taken gives `AlreadyExists`, unless
    /// [`or_resume`](Drive::or_resume) follows.
    pub fn start<'a>(&self, id: impl AsRef<str>, state: S) -> Drive<'a, S, A> {
        Drive::new(&self.0, id, Request::Start(state))
    }

    /// Drives a run on from its last saved step. A finished run is only reported, and so is a
    /// paused one, unless [`answer_with`](Drive::answer_with) is given.
    pub fn resume<'a>(&self, id: impl AsRef<str>) -> Drive<'a, S, A> {
        Drive::new(&self.0, id, Request::Resume)
    }

    /// Saves the answer to one of a run's open questions, and drives the run on.
    ///
    /// A second, stale or late answer gives `NotAsked` or `Busy`. One that does not decode, that the
    /// gate's `post` refuses, or whose question has changed, gives `BadAnswer`, and the gate waits on.
    pub fn answer<'a>(
        &self,
        id: impl AsRef<str>,
        question_id: impl AsRef<str>,
        value: impl Serialize,
    ) -> Drive<'a, S, A> {
        let request = Request::Answer(GivenAnswer {
            question: question_id.as_ref().to_owned(),
            value: to_json(&value),
        });
        Drive::new(&self.0, id, request)
    }

    /// Saves a signal for a run, whether or not the run has come to the node that waits for it.
    /// Each is taken once, in the order sent, or else shows in the run's
    /// [`inbox`](crate::RunInfo::inbox). Nothing is driven.
    ///
    /// A name that the flow lacks, or a finished or cancelled run, gives `NotAsked`. A value that
    /// does not decode gives `BadAnswer`. A run that does not exist gives `NotFound`, unless
    /// [`or_start`](Delivery::or_start) follows.
    pub fn send(
        &self,
        id: impl AsRef<str>,
        name: impl AsRef<str>,
        value: impl Serialize,
    ) -> Delivery {
        let name = name.as_ref().to_owned();
        let value = to_json(&value).map_err(|cause| {
            let summary = format!("the signal {name:?} cannot be saved");
            Error::of(ErrorKind::BadAnswer, summary).because(cause)
        });
        let signal = value.and_then(|value| {
            self.0.definition.check_signal(&name, &value)?;
            let (flow, awaited) = (Arc::clone(&self.0), name.clone());
            Ok(Signal {
                stamp: None,
                name,
                value,
                once: None,
                is_awaited_at: Some(Arc::new(move |path| flow.awaits_signal_at(path, &awaited))),
            })
        });
        Delivery {
            store: Arc::clone(&self.0.store),
            run: self.0.run_name(id),
            signal,
            flow: Arc::clone(&self.0) as _,
            first_state: None,
            group: None,
        }
    }

    /// Prepares a worker, which drives every run of this flow that is or becomes `Ready`.
    pub fn worker(&self) -> DurableWorker<S, A> {
        DurableWorker::new(&self.0)
    }

    /// Waits until a run has finished, or needs an answer or a signal. It drives nothing, and waits
    /// through sleeps. A run that has failed or was cancelled gives its error.
    pub async fn wait(&self, id: impl AsRef<str>) -> Result<Outcome<S, A>, Error> {
        let run = self.0.run_name(id);
        self.0.renaming.check()?;
        let mut saved = self.0.store.read_at_rest(run.clone()).await?;
        self.0.renaming.update_run(&run, &mut saved)?;
        let state = self.0.decode(&saved.state, &run)?;
        StoredFlow::outcome(&run, saved, state)
    }

    /// The condition of a run.
    pub async fn status(&self, id: impl AsRef<str>) -> Result<Status, Error> {
        let mut status = self.0.store.status(self.0.run_name(id)).await?;
        self.0.renaming.update_status(&mut status)?;
        Ok(status)
    }

    /// The state after a run's last saved step.
    pub async fn state(&self, id: impl AsRef<str>) -> Result<S, Error> {
        let run = self.0.run_name(id);
        let state = self.0.store.state(run.clone(), None).await?;
        self.0.decode(&state, &run)
    }

    /// Every run of this flow with its status, oldest first. No state is loaded.
    pub async fn list(&self) -> Result<Vec<(String, Status)>, Error> {
        let mut runs = self.0.store.list(Arc::clone(&self.0.name)).await?;
        for (_, status) in &mut runs {
            self.0.renaming.update_status(status)?;
        }
        Ok(runs)
    }

    /// Removes a run and frees its space. A run that is being driven gives `Busy`.
    pub async fn delete(&self, id: impl AsRef<str>) -> Result<(), Error> {
        self.0.store.delete(self.0.run_name(id)).await
    }

    /// A run's saved steps, oldest first. The steps of sub-flows are not among them, and nor are
    /// those that [`keep_steps`](Self::keep_steps) has removed.
    pub async fn history(&self, id: impl AsRef<str>) -> Result<Vec<SavedStep>, Error> {
        self.0.history(self.0.run_name(id)).await
    }

    /// Gives a `Durable` that keeps only the last `steps` steps, or up to an eighth more, of each
    /// run that it or its worker drives. The last step is always kept, so 0 means the same as 1.
    ///
    /// Older states, history, output and recorded entries are removed in the write that saves a
    /// step, and their space is used again. Step numbers, keys and `once` keys stay.
    /// [`state_at`](Self::state_at) and [`fork`](Self::fork) give `NotFound` for a step that is gone.
    #[must_use = "only the `Durable` that this gives removes old steps"]
    pub fn keep_steps(&self, steps: usize) -> Self {
        Self(Arc::new(StoredFlow {
            kept_steps: Some(steps as u64),
            ..StoredFlow::clone(&self.0)
        }))
    }

    /// Gives a `Durable` that keeps a [`Recording`] of each run that it or its worker drives. The
    /// entries are saved with the run's steps, and deleted with the run.
    #[must_use = "only the `Durable` that this gives records"]
    pub fn recorded(&self) -> Self {
        Self(Arc::new(StoredFlow {
            is_recorded: true,
            ..StoredFlow::clone(&self.0)
        }))
    }

    /// All that has been recorded of a run so far. It is empty if no driver was
    /// [`recorded`](Self::recorded).
    pub async fn recording(&self, id: impl AsRef<str>) -> Result<Recording, Error> {
        self.0.recording(self.0.run_name(id)).await
    }

    /// Makes a `Ready` run that stands just after step `step` of another; step 0 is the start.
    /// Its tags, budget and saved limits carry over, and the `once` keys of the signals that were used up to then.
    /// No inbox, idempotency keys, totals or recording do, and its history begins with that step.
    pub async fn fork(
        &self,
        id: impl AsRef<str>,
        step: u64,
        new_id: impl AsRef<str>,
    ) -> Result<(), Error> {
        self.0
            .store
            .fork(self.0.run_name(id), step, self.0.run_name(new_id), None)
            .await
    }
}

impl<S, A> Clone for Durable<S, A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S, A> fmt::Debug for Durable<S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Durable")
            .field("name", &self.0.name)
            .field("store", &self.0.store)
            .finish_non_exhaustive()
    }
}
