//! Saving the steps that are taken over one state, and coming back to the last of them.
//!
//! A stored run has one `Progress` for its own flow, and one for each piece of a step's work.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use pocketflow_core::base::label::ON_ERROR;
use pocketflow_core::base::{
    Error, ErrorKind, Halt, Key, Part, PathText, SavedChange, SavedError, Wanted, lock,
};
use pocketflow_core::runtime::hooks::{self, Lazy, Saving, WorkEnd};
use pocketflow_core::runtime::{Monitor, Place, Role, Scope};
use tokio::time::Instant;

use super::in_flight::Journal;
use super::signal_edges::{look_before_step, note_step_began, note_step_ended};
use super::waiting::{holding_gate, wait_at_gate};
use crate::saved::{Piece, PieceId, Position, SavedData, Stage, Step, Writer};

pub(super) struct Progress {
    journal: Arc<Journal>,
    monitor: Arc<Monitor>,
    /// A step replaces what this piece has saved before. With none, it is added to the run's history.
    piece: Option<PieceId>,
    steps: Mutex<Steps>,
}

#[derive(Default)]
struct Steps {
    /// The part of the saved position that no flow has gone to yet.
    resume_at: VecDeque<(String, u64)>,
    /// The data for the node at the end of that position.
    resume_data: SavedData,
    /// The step that began last.
    current: PathText,
    began: Option<Instant>,
    /// The finished step, or branches of a fan-out, that observers hear of once it is saved.
    unsaved: Vec<(PathText, &'static str, Duration)>,
    /// The path of the piece, once the write with which it ends is queued.
    ended: Option<PathText>,
    /// The flow whose step the last of the `unsaved` has left without a `post`.
    lost: Option<String>,
    saving: Option<Saving>,
    /// The state that a new sub-flow begins with, until that is saved with its first step's place.
    input: Option<Vec<u8>>,
}

impl Steps {
    /// A signal may interrupt a step before it has begun.
    fn took(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began.elapsed())
    }
}

impl Progress {
    /// The progress of a `piece`, or of the run's own flow, which goes on `from` a position.
    pub(super) fn new(
        journal: Arc<Journal>,
        monitor: Arc<Monitor>,
        piece: Option<PieceId>,
        (position, resume_data): (Position, SavedData),
    ) -> Self {
        let steps = Mutex::new(Steps {
            resume_at: position.into(),
            resume_data,
            current: (piece.as_ref()).map_or_else(PathText::default, |id| PathText::of(&id.path)),
            ..Steps::default()
        });
        Self {
            journal,
            monitor,
            piece,
            steps,
        }
    }

    pub(super) fn beginning_with(self, input: Option<Vec<u8>>) -> Self {
        lock(&self.steps).input = input;
        self
    }

    /// Where a later driver is to find the step at `next`.
    fn position_of(&self, next: &Scope<'_>) -> Position {
        let holder = self.piece.as_ref().map(|id| &id.path);
        self.journal.keys.pinned(holder, position(&next.place))
    }

    /// The key that owns the pieces, gates and tries of these steps.
    fn key(&self) -> Key {
        (self.piece.as_ref()).map_or(self.journal.run_key, |id| id.key)
    }

    /// Queues the write of `data`, with `stage` as what comes next.
    pub(super) fn queue_save(
        &self,
        stage: Result<Stage, String>,
        data: Result<Vec<u8>, String>,
    ) -> Result<(), Error> {
        let steps = &mut *lock(&self.steps);
        let path = &steps.current;
        let (stage, data) = stage
            .and_then(|stage| Ok((stage, data?)))
            .map_err(|cause| {
                let summary = format!("the result of `{path}` cannot be saved");
                Error::of(ErrorKind::Store, summary).at(path).because(cause)
            })?;
        if let Some(events) = &self.journal.events {
            for (index, (step, action, took)) in steps.unsaved.iter().enumerate() {
                if let Some(flow) =
                    (steps.lost.as_ref()).filter(|_| index + 1 == steps.unsaved.len())
                {
                    events.note_saved_change(SavedChange::LostInside(flow));
                }
                let is_in_history = self.piece.is_none() && step.as_str() == path.as_str();
                events.note_finished(step.as_str(), action, *took, is_in_history);
            }
            if let Some(path) = &steps.ended {
                events.note_saved_change(SavedChange::Saved(path.as_str()));
            }
        }
        steps.saving = Some(match self.piece.clone() {
            None => self.journal.save_step(Step {
                path: path.to_string(),
                action: steps.unsaved.last().map_or("", |last| last.1).to_owned(),
                stage,
                state: data,
                first_kept: None,
                took: steps.unsaved.last().map(|last| last.2),
            }),
            Some(id) => self.journal.save_piece(Piece {
                id,
                stage,
                data,
                input: Vec::new(),
            }),
        });
        Ok(())
    }
}

/// The key of the run, or of the sub-flow's piece, whose step the work at `scope` is part of.
pub(super) fn owner_at(journal: &Journal, scope: &Scope<'_>) -> Key {
    let progress = scope
        .progress
        .and_then(|any| (&**any as &dyn Any).downcast_ref());
    progress.map_or(journal.run_key, Progress::key)
}

/// What a resumed run needs to come back to the member at `place`, through the flows around it.
fn position(place: &Place<'_>) -> Position {
    let Role::Member(flow) = place.role() else {
        return Vec::new();
    };
    let mut position = position(flow);
    position.push((place.name().to_owned(), place.number()));
    position
}

impl hooks::Progress for Progress {
    fn take_resume_point(&self) -> Option<(String, u64)> {
        lock(&self.steps).resume_at.pop_front()
    }

    fn take_resume_data(&self) -> SavedData {
        lock(&self.steps).resume_data.take()
    }

    fn save_step(
        &self,
        state: Lazy<'_, Result<Vec<u8>, String>>,
        data: Lazy<'_, Result<SavedData, String>>,
        next: &Scope<'_>,
    ) -> Result<(), Error> {
        let input = lock(&self.steps).input.take();
        if let Some((input, id)) = input.and_then(|input| Some((input, self.piece.clone()?))) {
            let beginning = self.journal.save_piece(Piece {
                id,
                stage: Stage::Before(self.position_of(next), None),
                data: Vec::new(),
                input,
            });
            lock(&self.steps).saving = Some(beginning);
        }
        if lock(&self.steps).unsaved.is_empty() {
            return Ok(());
        }
        let stage = data().map(|data| Stage::Before(self.position_of(next), data));
        self.queue_save(stage, state())
    }

    fn save_end(
        &self,
        end: Result<WorkEnd, String>,
        data: Result<Vec<u8>, String>,
    ) -> Result<(), Error> {
        // A sub-flow that has failed may have left gates waiting beside the failure.
        if let Some(id) = &self.piece {
            self.journal.gates.withdraw_inside(&id.path);
            lock(&self.steps).ended = Some(PathText::of(&id.path));
        }
        let stage = end.map(|end| match end {
            WorkEnd::Done(label, held) => Stage::Done(label, held),
            WorkEnd::Failed(SavedError {
                kind,
                path,
                message,
                attempts,
            }) => Stage::Failed {
                kind,
                path,
                message,
                attempts,
            },
        });
        self.queue_save(stage, data)
    }

    fn poll_saved(&self, task: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let mut steps = lock(&self.steps);
        let Some(saving) = &mut steps.saving else {
            return Poll::Ready(Ok(()));
        };
        let result = ready!(saving.as_mut().poll(task));
        (steps.saving, steps.began) = (None, None);
        let finished = std::mem::take(&mut steps.unsaved);
        result.map_err(|error| error.at(&steps.current))?;
        let (ended, lost, count) = (steps.ended.take(), steps.lost.take(), finished.len());
        drop(steps);
        for (index, (path, action, took)) in finished.into_iter().enumerate() {
            if let Some(flow) = lost.as_ref().filter(|_| index + 1 == count) {
                (self.monitor).note_saved_change(SavedChange::LostInside(flow));
            }
            self.monitor.tell_finished(path, action, took);
        }
        if let Some(path) = ended {
            (self.monitor).note_saved_change(SavedChange::Saved(path.as_str()));
        }
        Poll::Ready(Ok(()))
    }

    fn check_may_begin(&self) -> Result<(), Halt> {
        self.journal.release.check_not_due()
    }

    fn still_waits(&self, step: &Scope<'_>) -> bool {
        self.journal.gates.still_waits(|| step.key())
    }

    fn has_begun(&self, step: &Scope<'_>) -> bool {
        self.journal.has_inputs(|| step.key())
    }

    fn look_for_signals(
        &self,
        step: &Scope<'_>,
        takes_signal: bool,
    ) -> Option<BoxFuture<'_, Result<(), Halt>>> {
        look_before_step(&self.journal, self.key(), step, takes_signal)
    }

    fn step_interrupted(&self, step: &Scope<'_>, label: &'static str) {
        let flow = step.place.node_path().parent();
        // Unless a `post` has run, even the work that was done is lost with the node.
        if lock(&self.steps).unsaved.is_empty() {
            self.monitor.discard(Part::Inside(&flow.to_string()));
        }
        let (mut steps, path) = (lock(&self.steps), step.place.path());
        self.journal.gates.withdraw_inside(&flow);
        // The edge takes the place of an action that the node has just picked.
        let posted = (steps.unsaved).pop_if(|(ended, ..)| ended.as_str() == path.as_str());
        steps.lost = posted.is_none().then(|| flow.to_string());
        steps.current.clone_from(&path);
        let took = steps.took();
        steps.unsaved.push((path, label, took));
    }

    fn step_began(&self, step: &Scope<'_>) {
        note_step_began(&self.journal, self.key(), step);
        let path = step.place.path();
        lock(&self.journal.last_begun).clone_from(&path);
        let mut steps = lock(&self.steps);
        (steps.current, steps.began) = (path, Some(Instant::now()));
    }

    fn step_ended(&self, step: &Scope<'_>, action: Option<&'static str>) {
        note_step_ended(&self.journal, self.key(), step);
        let (mut steps, path) = (lock(&self.steps), step.place.path());
        if action.is_none() {
            // A fan-out's branches have paths beside its own, and nothing else in this flow is waiting.
            let flow = step.place.node_path().parent();
            self.journal.gates.withdraw_inside(&flow);
            steps.lost = Some(flow.to_string());
            // This node's step is the one to be saved, wherever inside it the run was.
            steps.current.clone_from(&path);
        } else {
            self.journal.gates.note_used(self.key(), || step.key());
        }
        let took = steps.took();
        steps.unsaved.push((path, action.unwrap_or(ON_ERROR), took));
    }

    fn wait<'a>(
        &'a self,
        wanted: Wanted,
        at: &'a Scope<'a>,
    ) -> BoxFuture<'a, Result<Option<String>, Halt>> {
        Box::pin(wait_at_gate(
            wanted,
            self.key(),
            &self.journal,
            &self.monitor,
            at,
        ))
    }

    fn holds_value(&self, gate: &Scope<'_>) -> bool {
        holding_gate(gate.key(), &self.journal).is_some()
    }

    fn reject_value(&self, gate: &Scope<'_>, reason: &Error) {
        if let Some(gate) = holding_gate(gate.key(), &self.journal) {
            self.journal.gates.refuse(gate, reason);
        }
    }

    fn goes_on_after_refusal(&self) -> bool {
        // With a share, other machines have that work.
        self.journal.share.is_none()
    }

    fn runs_branch(&self, name: &str, is_saved: Lazy<'_, bool>) -> bool {
        if let Some(edit) = &self.journal.edit {
            return edit.has_branch(name);
        }
        (self.journal.share.as_ref())
            .is_none_or(|share| share.runs_branch(self.key(), name, is_saved))
    }

    fn sought_item(&self, name: &'static str, concurrency: usize) -> Option<usize> {
        (self.journal.share.as_ref()?).sought_item(self.key(), name, concurrency)
    }

    fn has_found_item(&self) -> bool {
        (self.journal.share.as_ref()).is_some_and(|share| share.has_found_item(self.key()))
    }
}
