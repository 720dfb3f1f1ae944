//! The methods of `Durable` with which operators look after stored runs.

use std::sync::Arc;

use pocketflow_core::base::{Action, Error, ErrorKind};
use serde_json::Value;

use super::durable::Durable;
use super::find::Find;
use super::intervention::Intervention;
use crate::rules::{Command, RunName};
use crate::runs::StoredFlow;
use crate::saved::RunInfo;

/// How many runs `check` lists at a time.
const CHECKED_PAGE: usize = 256;

/// Operating stored runs.
impl<S: Send + 'static, A: Action> Durable<S, A> {
    /// A query over this flow's runs. No state is loaded.
    pub fn find(&self) -> Find<S, A> {
        Find::new(&self.0)
    }

    /// One run at a glance. Its state is not loaded.
    pub async fn info(&self, id: impl AsRef<str>) -> Result<RunInfo, Error> {
        let info = self.0.store.info(self.0.run_name(id)).await?;
        self.0.complete(info)
    }

    /// The state after saved step `step`; step 0 is the start.
    pub async fn state_at(&self, id: impl AsRef<str>, step: u64) -> Result<S, Error> {
        let run = self.0.run_name(id);
        let state = self.0.store.state(run.clone(), Some(step)).await?;
        self.0.decode(&state, &run)
    }

    /// Stops an unfinished run, in whatever process it is working, and waits up to two seconds for
    /// its driver to let go. Answers and signals then give `NotAsked`, until a
    /// [`resume`](Self::resume). A finished run gives `NotAsked` too.
    pub fn cancel(&self, id: impl AsRef<str>) -> Intervention {
        Intervention::new(&self.0.store, self.0.run_name(id), Command::Cancel)
    }

    /// Makes a run's earliest sleep or deadline due now. A run with neither gives `NotAsked`.
    pub fn wake(&self, id: impl AsRef<str>) -> Intervention {
        Intervention::new(&self.0.store, self.0.run_name(id), Command::Wake)
    }

    /// Edits the state of an unfinished run, and adds the step `(update)` to its history. Its
    /// position, keys and deadlines stay. A paused run becomes `Ready`, and asks again if its
    /// question has changed.
    ///
    /// If the step in flight has begun items, branches or a sub-flow, its `prep` is run to see what
    /// the edit does to their inputs. Work whose input changes is done again, unless it has begun
    /// and takes a context: then it would get a second key, and the edit gives `Incompatible`.
    ///
    /// It gives `Busy` if the run has a driver, or an answer that it has not yet taken, or changes
    /// while `edit` is at work. A finished run gives `NotAsked`.
    pub async fn update(
        &self,
        id: impl AsRef<str>,
        edit: impl FnOnce(&mut S),
    ) -> Result<(), Error> {
        self.0.update(&self.0.run_name(id), edit).await
    }

    /// [`fork`](Self::fork) and [`update`](Self::update) at once, so that no worker sees the new
    /// run unedited.
    pub async fn fork_with(
        &self,
        id: impl AsRef<str>,
        step: u64,
        new_id: impl AsRef<str>,
        edit: impl FnOnce(&mut S),
    ) -> Result<(), Error> {
        let (run, new_run) = (self.0.run_name(id), self.0.run_name(new_id));
        let state = self.0.store.state(run.clone(), Some(step)).await?;
        let mut state = self.0.read_whole(&state, &run)?;
        edit(&mut state);
        let edited = self.0.fork_edit(&new_run, self.0.encode(&state, &new_run)?);
        self.0.store.fork(run, step, new_run, Some(edited)).await
    }

    /// Gives a `Durable` that saves states as `version`, and lets `rewrite` bring older ones to it
    /// as they are read. Migrations run in order of version. A flow with none is version 1, and a
    /// state that is newer than the flow gives `Incompatible`.
    ///
    /// # Panics
    ///
    /// If `version` is below 2, or has been given before.
    #[must_use = "only the `Durable` that this gives has the migration"]
    #[track_caller]
    pub fn migrate(
        &self,
        version: u32,
        rewrite: impl Fn(&mut Value) + Send + Sync + 'static,
    ) -> Self {
        let mut flow = StoredFlow::clone(&self.0);
        flow.migrations.add(version, Arc::new(rewrite));
        Self(Arc::new(flow))
    }

    /// As [`migrate`](Self::migrate), for what the node at `path` has saved in a step that is in
    /// flight. `rewrite` gets the data on the edge into it, each result of its `exec`, each state of
    /// its sub-flow, and any item that no longer fits its type. A path has no indices, as in
    /// `Review/Approve`, and one that leads to no node gives `Incompatible`.
    ///
    /// # Panics
    ///
    /// If `version` is below 2, or has been given before for this path.
    #[must_use = "only the `Durable` that this gives has the migration"]
    #[track_caller]
    pub fn migrate_at(
        &self,
        version: u32,
        path: impl AsRef<str>,
        rewrite: impl Fn(&mut Value) + Send + Sync + 'static,
    ) -> Self {
        let (mut flow, top) = (StoredFlow::clone(&self.0), self.0.definition.top());
        (flow.migrations).add_at(version, path.as_ref(), Arc::new(rewrite), top);
        Self(Arc::new(flow))
    }

    /// Gives a `Durable` whose stored runs find the node that was at `old` under the path `new`.
    /// Paths have no indices, as in `Review/Approve`. Events, history and questions show the new
    /// path, but keys follow the old one, also in new runs. Keep the call while any run stands at
    /// the old path, and add another for each later rename.
    ///
    /// A node may also move into or out of a nested flow, but not a sub-flow. A run that stands at
    /// it keeps that step's keys, and later steps get those of their new places.
    ///
    /// If the renames are malformed or ambiguous, or lead to no node of this flow, every call that
    /// drives a run or shows a path gives `Incompatible`, and so does [`check`](Self::check).
    #[must_use = "only the `Durable` that this gives has the rename"]
    pub fn renamed(&self, old: impl AsRef<str>, new: impl AsRef<str>) -> Self {
        let mut flow = StoredFlow::clone(&self.0);
        let top = self.0.definition.top();
        flow.renaming.add(old.as_ref(), new.as_ref(), top);
        Self(Arc::new(flow))
    }

    /// Each unfinished run that this build cannot go on with, and why. Nothing is written or run.
    pub async fn check(&self) -> Result<Vec<(String, Error)>, Error> {
        self.0.renaming.check()?;
        self.0.migrations.check()?;
        let unfinished = || {
            let working = self.find().running().ready().paused();
            working.failed().cancelled().limit(CHECKED_PAGE)
        };
        let (mut misfits, mut page) = (Vec::new(), unfinished().await?);
        while let Some(cursor) = page.last().map(|last| last.cursor.clone()) {
            for RunInfo { id, .. } in page {
                match self.check_run(&self.0.run_name(&id)).await {
                    Err(error) if error.is_outage() => return Err(error),
                    Err(error) if error.kind() != ErrorKind::NotFound => misfits.push((id, error)),
                    _ => {}
                }
            }
            page = unfinished().after(cursor).await?;
        }
        Ok(misfits)
    }

    async fn check_run(&self, run: &RunName) -> Result<(), Error> {
        self.0.definition.check_storable(false)?;
        let mut saved = self.0.store.read(run.clone()).await?;
        self.0.bring_up_to_date(run, &mut saved)?;
        self.0.fitting_state(run, &saved).await.map(drop)
    }
}
