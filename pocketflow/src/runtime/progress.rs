//! Saving the steps that are taken over one state, and coming back to the last of them.
//!
//! A stored run has one `Progress` for its own flow, and one for each piece of `checkpoint` work.

use std::collections::VecDeque;
use std::future::{Future, poll_fn};
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use super::journal::Journal;
use super::monitor::Monitor;
use crate::base::{Error, ErrorKind, EventKind, Key, PathText, lock};
use crate::record::{Piece, PieceId, Position, SavedData, Saving, Stage, Step, Writer};

pub(crate) struct Progress {
    journal: Arc<Journal>,
    destination: Destination,
    steps: Mutex<Steps>,
}

/// Where a step is written.
enum Destination {
    /// It is added to the run's history.
    History,
    /// It replaces what this piece has saved before.
    Piece(Arc<PieceId>),
}

#[derive(Default)]
struct Steps {
    /// The part of the saved position that no flow has gone to yet.
    resume_at: VecDeque<(String, u64)>,
    /// The data for the node at the end of that position.
    resume_data: SavedData,
    /// The step that began last.
    current: PathText,
    /// The finished step, or branches of a fan-out, that observers hear of once it is saved.
    unsaved: Vec<(PathText, &'static str)>,
    saving: Option<Saving>,
}

impl Progress {
    pub(crate) fn of_run(journal: Arc<Journal>) -> Self {
        Self {
            journal,
            destination: Destination::History,
            steps: Mutex::default(),
        }
    }

    /// The progress of a piece that one of these steps has come to.
    pub(crate) fn of_piece(&self, id: Arc<PieceId>) -> Self {
        Self {
            journal: Arc::clone(&self.journal),
            steps: Mutex::new(Steps {
                current: PathText::of(&id.path),
                ..Steps::default()
            }),
            destination: Destination::Piece(id),
        }
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The key that owns the pieces and gates of these steps.
    pub(crate) fn key(&self) -> Key {
        match &self.destination {
            Destination::History => self.journal.run_key,
            Destination::Piece(id) => id.key,
        }
    }

    pub(crate) fn resume_at(&self, position: Position, data: SavedData) {
        let mut steps = lock(&self.steps);
        (steps.resume_at, steps.resume_data) = (position.into(), data);
    }

    pub(crate) fn take_resume_data(&self) -> SavedData {
        lock(&self.steps).resume_data.take()
    }

    /// The node and visit at which the flow that is being entered left off, if it is resumed.
    pub(crate) fn take_resume_point(&self) -> Option<(String, u64)> {
        lock(&self.steps).resume_at.pop_front()
    }

    pub(super) fn note_started(&self, path: PathText) {
        if let Some(worker) = self.journal.supervision() {
            worker.note_started(&path);
        }
        lock(&self.steps).current = path;
    }

    pub(super) fn note_finished(&self, path: PathText, action: &'static str) {
        lock(&self.steps).unsaved.push((path, action));
    }

    /// Makes the node at `path` the one whose step is saved next, wherever inside it the run was.
    pub(super) fn note_failed(&self, path: PathText) {
        lock(&self.steps).current = path;
    }

    pub(super) fn has_unsaved_step(&self) -> bool {
        !lock(&self.steps).unsaved.is_empty()
    }

    /// Queues the write of `data`, with `stage` as what comes next.
    pub(crate) fn queue_save(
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
        let writer = &self.journal;
        steps.saving = Some(match &self.destination {
            Destination::History => writer.save_step(Step {
                path: path.to_string(),
                action: steps.unsaved.last().map_or("", |last| last.1).to_owned(),
                stage,
                state: data,
            }),
            Destination::Piece(id) => writer.save_piece(Piece {
                id: PieceId::clone(id),
                stage,
                data,
                input: Vec::new(),
            }),
        });
        Ok(())
    }

    /// Makes the first step wait for a write that is already queued.
    pub(crate) fn begin_after(&self, saving: Saving) {
        lock(&self.steps).saving = Some(saving);
    }

    /// Waits for the queued write, if there is one, then tells observers of the step that it held.
    pub(crate) fn wait_until_saved(
        &self,
        monitor: Option<&Arc<Monitor>>,
    ) -> impl Future<Output = Result<(), Error>> + Send {
        poll_fn(move |task| {
            let mut steps = lock(&self.steps);
            let Some(saving) = &mut steps.saving else {
                return Poll::Ready(Ok(()));
            };
            let result = ready!(saving.as_mut().poll(task));
            steps.saving = None;
            let finished = std::mem::take(&mut steps.unsaved);
            result.map_err(|error| error.at(&steps.current))?;
            drop(steps);
            for (path, action) in finished {
                monitor.inspect(|monitor| monitor.tell(|| (path, EventKind::Finished { action })));
            }
            Poll::Ready(Ok(()))
        })
    }
}
