//! Editing the state of a stored run, or of its fork.

use std::collections::HashSet;
use std::sync::Arc;

use pocketflow_core::base::{Action, Error, ErrorKind, Key};

use super::stored_flow::StoredFlow;
use crate::backend::{ForkEdit, Loaded, SavedRun, Versioned};
use crate::journal::{Driver, Edit, Ending, Journal};
use crate::remote::Capture;
use crate::rules::{RunName, check_edit};
use crate::saved::{FixedInputs, Piece, Stage};

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(crate) async fn update(
        &self,
        run: &RunName,
        edit: impl FnOnce(&mut S),
    ) -> Result<(), Error> {
        let Loaded { ticket, mut saved } = self.store.load(run.clone()).await?;
        check_edit(run, &saved.standing, &saved.gates)?;
        let stored_stage = saved.stage.clone();
        self.bring_up_to_date(run, &mut saved)?;
        let mut state = self.read_whole(&saved.state, run)?;
        let trial = self.trial_of_edit(run, &mut saved).await?;
        if let Some(journal) = &trial {
            // A `prep` that fails on the old state is what the edit may be there to mend.
            let _ = self.try_prep(run, &mut state, &saved.stage, journal).await;
        }
        edit(&mut state);
        let mut pieces = Vec::new();
        if let Some((journal, edit)) = trial.as_ref().and_then(|it| Some((it, it.edit.as_ref()?))) {
            edit.note_state_edited();
            self.try_prep(run, &mut state, &saved.stage, journal)
                .await?;
            pieces = edit.take_pieces();
        }
        let stage = with_data_of(stored_stage, saved.stage);
        let edited = ticket.edit(stage, self.encode(&state, run)?, pieces);
        let what = "has changed during the edit, which is dropped";
        edited
            .await?
            .ok_or_else(|| run.error(ErrorKind::Busy, what))
    }

    /// A journal that saves nothing, if the run's own step has fixed any inputs.
    async fn trial_of_edit(
        &self,
        run: &RunName,
        saved: &mut SavedRun,
    ) -> Result<Option<Arc<Journal>>, Error> {
        let keys = HashSet::<Key>::from_iter(saved.pieces.iter().map(|piece| piece.id.key));
        let is_own = |piece: &&Piece| {
            let node =
                FixedInputs::is_in(piece).then(|| self.definition.top().find(&piece.id.path));
            // A node that this build lacks is refused below.
            let has_inputs =
                node.is_some_and(|node| node.ok().flatten().is_none_or(|it| it.fixes_inputs()));
            has_inputs && !keys.contains(&piece.id.owner)
        };
        let edit = Edit::of(saved.pieces.iter().filter(is_own));
        if edit.is_empty() {
            return Ok(None);
        }
        self.check_work(run, saved).await?;
        let (key, pieces) = (Key::default(), std::mem::take(&mut saved.pieces));
        let mut journal = Journal::new(
            key,
            saved.key_scheme,
            Capture::new(key, false).0,
            pieces,
            Vec::new(),
        );
        journal.edit = Some(edit);
        Ok(Some(Arc::new(journal)))
    }

    /// Runs the step at `stage` as far as its inputs.
    async fn try_prep(
        &self,
        run: &RunName,
        state: &mut S,
        stage: &Stage,
        journal: &Arc<Journal>,
    ) -> Result<(), Error> {
        let Stage::Before(position, data) = stage.clone() else {
            return Ok(());
        };
        let mut driver = Driver::new(Arc::clone(&run.id), Box::default(), false);
        match driver
            .drive(&self.definition, state, (position, data), journal)
            .await
        {
            Ending::Failed(error) | Ending::Interrupted(error) => Err(error),
            _ => Ok(()),
        }
    }

    /// What makes the last step of the fork `run` one of this build's, with this `state`.
    pub(crate) fn fork_edit(self: &Arc<Self>, run: &RunName, state: Versioned) -> ForkEdit {
        let (flow, run) = (Arc::clone(self), run.clone());
        let restage = Box::new(move |stage: Stage, version| {
            let mut saved = SavedRun::new(stage.clone(), version);
            flow.bring_up_to_date(&run, &mut saved)?;
            Ok(with_data_of(stage, saved.stage))
        });
        ForkEdit { state, restage }
    }
}

/// The position stays as it was `stored`, since the keys of the step in flight follow it.
fn with_data_of(stored: Stage, migrated: Stage) -> Stage {
    match (stored, migrated) {
        (Stage::Before(position, _), Stage::Before(_, data)) => Stage::Before(position, data),
        (stored, _) => stored,
    }
}
