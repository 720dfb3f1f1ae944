//! A flow together with its store.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pocketflow_core::base::{Action, Error, ErrorKind, NodePath};
use pocketflow_core::run::Options;
use pocketflow_recording::Recording;

use super::migrations::Migrations;
use super::piece_changes::{Bases, restore_pieces};
use super::renaming::Renaming;
use crate::backend::{Backend, RecordingPart, SavedRun, Versioned};
use crate::definition::{
    Definition, StepInFlight, action, decode_state, encode_state, read_state_whole,
};
use crate::journal::Driver;
use crate::rules::{RunName, Standing};
use crate::saved::{Outcome, RunInfo, SavedStep, Stage, Status, Waits, read_entries};

/// What the clones of a `Durable`, and the runs that they drive, share.
pub(crate) struct StoredFlow<S, A> {
    pub(crate) definition: Arc<Definition<S, A>>,
    pub(crate) store: Arc<dyn Backend>,
    /// Keeps its runs apart from those of other flows in the store.
    pub(crate) name: Arc<str>,
    pub(crate) migrations: Migrations,
    pub(crate) renaming: Renaming,
    pub(crate) is_recorded: bool,
    /// It is `None` if its runs keep all of their steps.
    pub(crate) kept_steps: Option<u64>,
    /// Whether a claim has given the flow's graph to the store.
    pub(crate) has_saved_graph: Arc<AtomicBool>,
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
            kept_steps: self.kept_steps,
            has_saved_graph: Arc::clone(&self.has_saved_graph),
        }
    }
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(crate) fn new(definition: Definition<S, A>, store: Arc<dyn Backend>, name: &str) -> Self {
        Self {
            definition: Arc::new(definition),
            store,
            name: name.into(),
            migrations: Migrations::default(),
            renaming: Renaming::default(),
            is_recorded: false,
            kept_steps: None,
            has_saved_graph: Arc::default(),
        }
    }

    pub(crate) fn run_name(&self, id: impl AsRef<str>) -> RunName {
        RunName {
            flow: Arc::clone(&self.name),
            id: id.as_ref().into(),
        }
    }

    pub(crate) fn driver<'a>(&self, run: &RunName, mut options: Box<Options<'a>>) -> Driver<'a> {
        options.monitor.flow = Some(Arc::clone(&run.flow));
        #[cfg(feature = "metrics")]
        (options.monitor.hooks).push(Arc::new(crate::meter::Meter::new(&run.flow)));
        Driver::new(Arc::clone(&run.id), options, self.is_recorded)
    }

    pub(crate) fn encode(&self, state: &S, run: &RunName) -> Result<Versioned, Error> {
        Ok(Versioned {
            bytes: encode_state(&self.definition.codec, state, run)?,
            version: self.migrations.version(),
        })
    }

    pub(crate) fn decode(&self, state: &Versioned, run: &RunName) -> Result<S, Error> {
        let bytes = self.migrations.apply(state, run)?;
        decode_state(&self.definition.codec, &bytes, run)
    }

    /// The same for a state that may be saved again, and so must lose no field.
    pub(crate) fn read_whole(&self, state: &Versioned, run: &RunName) -> Result<S, Error> {
        let bytes = self.migrations.apply(state, run)?;
        read_state_whole(&self.definition.codec, &bytes, run)
    }

    /// Gives the work of a run this build's paths and version.
    pub(crate) fn bring_up_to_date(
        &self,
        run: &RunName,
        saved: &mut SavedRun,
    ) -> Result<(Bases, Vec<StepInFlight>), Error> {
        let bases = restore_pieces(run, &mut saved.pieces)?;
        let steps = self.renaming.update_run(run, saved)?;
        (self.migrations).apply_to_work(saved, self.definition.top(), run)?;
        Ok((bases, steps))
    }

    /// A run's saved steps, under the paths of this build.
    pub(crate) async fn history(&self, run: RunName) -> Result<Vec<SavedStep>, Error> {
        let mut steps = self.store.history(run).await?;
        self.renaming.update_history(&mut steps)?;
        Ok(steps)
    }

    pub(crate) async fn recording(&self, run: RunName) -> Result<Recording, Error> {
        let rows = self
            .store
            .recording_rows(run.clone(), RecordingPart::All)
            .await?;
        let mut entries = read_entries(&rows).map_err(|cause| {
            run.error(ErrorKind::Store, "has a damaged recording")
                .because(cause)
        })?;
        self.renaming.update_entries(&mut entries)?;
        Ok(Recording::of(Some(self.definition.graph()), entries))
    }

    /// The state of a run, if this build can go on with that run.
    pub(crate) async fn fitting_state(&self, run: &RunName, saved: &SavedRun) -> Result<S, Error> {
        self.check_work(run, saved).await?;
        match saved.standing {
            Standing::Finished => self.decode(&saved.state, run),
            _ => self.read_whole(&saved.state, run),
        }
    }

    /// Whether all of a run but its state fits this build.
    pub(super) async fn check_work(&self, run: &RunName, saved: &SavedRun) -> Result<(), Error> {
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
        // What was trimmed may have held the steps that would tell.
        if saved.steps.first_kept > 0
            && history.is_some_and(|kept| !self.definition.reaches_back(stage, &kept))
        {
            self.definition
                .check_compatible(stage, pieces, gates, None)?;
        }
        self.check_signals(saved)
    }

    /// Whether this build can take a run's signals, as far as they have been read.
    fn check_signals(&self, saved: &SavedRun) -> Result<(), Error> {
        if saved.standing == Standing::Finished {
            return Ok(());
        }
        let held = saved.gates.iter().filter_map(|gate| {
            gate.receipt.as_ref().filter(|it| !it.is_unchecked)?;
            Some((gate.signal()?, gate.answer.as_deref()))
        });
        let queued = saved.arrivals.samples.iter();
        held.chain(queued.map(|(name, value)| (name.as_str(), value.as_deref())))
            .try_for_each(|(name, value)| self.definition.signals.check_accepted(name, value))
    }

    /// Whether the node that a run has stored under this `path` now waits for the signal `name`.
    pub(crate) fn awaits_signal_at(&self, path: &NodePath, name: &str) -> bool {
        let path = self.renaming.current_path(path);
        self.definition.top().awaits_signal_at(&path, name)
    }

    /// What there is to report of a run that is not `Ready`.
    pub(crate) fn outcome(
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
    pub(crate) fn complete(&self, mut info: RunInfo) -> Result<RunInfo, Error> {
        self.renaming.update_info(&mut info)?;
        if info.node.is_empty() && info.status != Status::Finished {
            info.node = self.definition.top().name.to_owned();
        }
        Ok(info)
    }
}
