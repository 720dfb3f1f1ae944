//! A flow together with its store.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::backend::{Backend, RunName, SavedRun, Standing, Versioned};
use super::migrations::Migrations;
use super::renaming::Renaming;
use crate::base::{Action, Error, ErrorKind, NodePath};
use crate::definition::{Definition, action, decode_state, encode_state};
use crate::record::{Outcome, RunInfo, SavedStep, Stage, Status, Waits};
use crate::run::Options;

/// What the clones of a `Durable`, and the runs that they drive, share.
pub(crate) struct StoredFlow<S, A> {
    pub(super) definition: Arc<Definition<S, A>>,
    pub(super) store: Arc<dyn Backend>,
    /// Keeps its runs apart from those of other flows in the store.
    pub(super) name: Arc<str>,
    pub(super) migrations: Migrations,
    pub(super) renaming: Renaming,
    pub(super) is_recorded: bool,
    /// Whether a claim has given the flow's graph to the store.
    pub(super) has_saved_graph: Arc<AtomicBool>,
}

impl<S, A> Clone for StoredFlow<S, A> {
    fn clone(&self) -> Self {
        Self {
            definition: Arc::clone(&self.definition),
            store: Arc::clone(&self.store),
            name: Arc::clone(&self.name),
            migrations: self.migrations.clone(),
            renaming: self.renaming.clone(),
            is_recorded: self.is_recorded,
            has_saved_graph: Arc::clone(&self.has_saved_graph),
        }
    }
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(super) fn run_name(&self, id: impl AsRef<str>) -> RunName {
        RunName {
            flow: Arc::clone(&self.name),
            id: id.as_ref().into(),
        }
    }

    /// The options that every driver of `run` starts from.
    pub(super) fn options<'a>(&self, run: &RunName) -> Box<Options<'a>> {
        let mut options = Options::of_run(Arc::clone(&run.id));
        options.monitor.stored_sheet = self.is_recorded.then(Arc::default);
        options
    }

    pub(super) fn encode(&self, state: &S, run: &RunName) -> Result<Versioned, Error> {
        Ok(Versioned {
            bytes: encode_state(&self.definition.codec, state, run)?,
            version: self.migrations.version(),
        })
    }

    pub(super) fn decode(&self, state: &Versioned, run: &RunName) -> Result<S, Error> {
        let bytes = self.migrations.apply(state, run)?;
        decode_state(&self.definition.codec, &bytes, run)
    }

    /// A run's saved steps, under the paths of this build.
    pub(super) async fn history(&self, run: RunName) -> Result<Vec<SavedStep>, Error> {
        let mut steps = self.store.history(run).await?;
        self.renaming.update_history(&mut steps)?;
        Ok(steps)
    }

    /// The state of a run, if this build can go on with that run.
    pub(super) async fn fitting_state(&self, run: &RunName, saved: &SavedRun) -> Result<S, Error> {
        let mut history = None;
        if self.definition.needs_history(&saved.stage) {
            let steps = self.history(run.clone()).await?;
            let paths = steps.iter().map(|step| NodePath::from_stored(&step.path));
            history = Some(Vec::from_iter(paths));
        }
        let SavedRun {
            stage,
            pieces,
            gates,
            ..
        } = saved;
        self.definition
            .check_compatible(stage, pieces, gates, history.as_deref())?;
        self.decode(&saved.state, run)
    }

    /// What there is to report of a run that is not `Ready`.
    pub(super) fn outcome(
        run: &RunName,
        saved: SavedRun,
        state: S,
    ) -> Result<Outcome<S, A>, Error> {
        match (saved.standing, saved.stage) {
            (Standing::Finished, Stage::Done(label, data)) => Ok(Outcome::Finished {
                state,
                action: action(&label, data.as_deref())?,
            }),
            (Standing::Finished, _) => Err(run.error(ErrorKind::Store, "has lost its last step")),
            (Standing::Failed(failure), _) => Err(failure.into_error()),
            (Standing::Cancelled { .. }, _) => {
                Err(run.error(ErrorKind::Cancelled, "was cancelled"))
            }
            (Standing::Paused | Standing::Ready, _) => {
                Ok(Waits::at(saved.gates).into_outcome(state))
            }
        }
    }

    /// Adds what the store cannot know: new names, and that of a node with no flow around it.
    pub(super) fn complete(&self, mut info: RunInfo) -> Result<RunInfo, Error> {
        self.renaming.update_info(&mut info)?;
        if info.node.is_empty() && info.status != Status::Finished {
            info.node = self.definition.top().name.to_owned();
        }
        Ok(info)
    }
}
