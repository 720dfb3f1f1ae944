//! The saved progress of one state: the run's own, or that of one piece of `checkpoint` work.
//!
//! A step is saved when the next one is about to start, because only then is it known, through
//! any nesting, which node comes next.

use std::collections::VecDeque;
use std::future::{Future, poll_fn};
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use crate::error::{Error, ErrorKind};
use crate::event::EventKind;
use crate::journal::{Journal, Piece, Position, Saving, Stage, Step};
use crate::key::Key;
use crate::path::Path;
use crate::watch::{Watch, lock};

pub(crate) struct Track {
    pub(crate) journal: Arc<Journal>,
    pub(crate) key: Key,
    /// For a piece, the key of its owner and its own path.
    piece: Option<(Key, Path)>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The part of the saved position that no flow has gone to yet.
    resume: VecDeque<(String, u64)>,
    /// The step that began last.
    step: Path,
    /// The finished step, or branches of a fan-out, that observers hear of once it is saved.
    finished: Vec<(Path, &'static str)>,
    saving: Option<Saving>,
}

impl Track {
    pub(crate) fn new(journal: Arc<Journal>, key: Key, piece: Option<(Key, Path)>) -> Self {
        let step = piece
            .as_ref()
            .map(|piece| piece.1.clone())
            .unwrap_or_default();
        Self {
            journal,
            key,
            piece,
            progress: Mutex::new(Progress {
                step,
                ..Progress::default()
            }),
        }
    }

    /// What an earlier driver saved of this piece.
    pub(crate) fn take_saved(&self) -> Option<Piece> {
        let (owner, _) = self.piece.as_ref()?;
        lock(&self.journal.pieces).get_mut(owner)?.remove(&self.key)
    }

    /// Queues the first save of a sub-flow's piece.
    pub(crate) fn save_input(&self, input: Vec<u8>) {
        let Some((owner, path)) = &self.piece else {
            return;
        };
        let (stage, data) = (Stage::Before(Vec::new()), Vec::new());
        let piece = Piece {
            key: self.key,
            owner: *owner,
            path: path.to_string(),
            stage,
            data,
            input,
        };
        lock(&self.progress).saving = Some(self.journal.store.save_piece(piece));
    }

    pub(crate) fn resume_at(&self, position: Position) {
        lock(&self.progress).resume = position.into();
    }

    /// Where the flow that is being entered left off, if it is being resumed.
    pub(crate) fn next_resumed(&self) -> Option<(String, u64)> {
        lock(&self.progress).resume.pop_front()
    }

    pub(crate) fn begin(&self, step: Path) {
        lock(&self.progress).step = step;
    }

    pub(crate) fn finish(&self, path: Path, action: &'static str) {
        lock(&self.progress).finished.push((path, action));
    }

    pub(crate) fn has_unsaved_step(&self) -> bool {
        !lock(&self.progress).finished.is_empty()
    }

    /// Queues the write. [`saved`](Self::saved) waits for it.
    pub(crate) fn save(&self, stage: Stage, data: Result<Vec<u8>, String>) -> Result<(), Error> {
        let progress = &mut *lock(&self.progress);
        let step = progress.step.as_str();
        let data = data.map_err(|cause| {
            let summary = format!("the result of `{step}` cannot be saved");
            Error::of(ErrorKind::Store, summary).at(step).because(cause)
        })?;
        let store = &self.journal.store;
        progress.saving = Some(match &self.piece {
            Some((owner, path)) => store.save_piece(Piece {
                key: self.key,
                owner: *owner,
                path: path.to_string(),
                stage,
                data,
                input: Vec::new(),
            }),
            None => {
                let action = progress
                    .finished
                    .last()
                    .map_or("", |finished| finished.1)
                    .to_owned();
                store.save_step(Step {
                    path: step.to_owned(),
                    action,
                    stage,
                    state: data,
                })
            }
        });
        Ok(())
    }

    /// Waits for the queued write, if there is one, then tells observers what it held.
    pub(crate) fn saved(
        &self,
        watch: Option<&Watch>,
    ) -> impl Future<Output = Result<(), Error>> + Send {
        poll_fn(move |task| {
            let mut progress = lock(&self.progress);
            let Some(saving) = &mut progress.saving else {
                return Poll::Ready(Ok(()));
            };
            let result = ready!(saving.as_mut().poll(task));
            progress.saving = None;
            let finished = std::mem::take(&mut progress.finished);
            result.map_err(|error| error.at(progress.step.as_str()))?;
            drop(progress);
            for (path, action) in finished {
                watch.inspect(|watch| watch.tell(|| (path, EventKind::Finished { action })));
            }
            Poll::Ready(Ok(()))
        })
    }
}
