//! `checkpoint`: saving a node's work on each input as it arrives, and finding it again.
//!
//! For each input, `#[node]` opens a [`Checkpoint`] and asks it to `recall` a result. If there is
//! none, it does the work in the checkpoint's `scope`, and then calls `save`.

use std::future::Future;
use std::sync::Arc;

use super::piece_keys::PieceKeys;
use super::saved_work::{Exec, Flow, Reread, SavedWork};
use crate::base::encoding::{Codec, Saver, Shown};
use crate::base::{Error, ErrorKind, Key};
use crate::record::{Piece, PieceId, Stage, Writer};
use crate::runtime::{Candidate, Progress, Scope};

/// The bytes by which an input is recognised, or why it has none. It is `None` where steps are not
/// saved, so that a plain run serialises nothing.
type Identity = Option<Result<Vec<u8>, String>>;

/// The identity of the input of an `exec`.
pub fn identity(input: &dyn Shown, scope: &Scope<'_>) -> Identity {
    Some(input.identity(scope.progress?.journal().key_scheme))
}

/// The checkpoints of one step, whose work is of the kind `W`. In a plain run, they do nothing.
pub struct Checkpoints<W> {
    work: W,
    keeps_failures: bool,
    /// It is `None` where steps are not saved.
    keys: Option<PieceKeys>,
}

impl<Out> Checkpoints<Exec<Out>> {
    pub fn of_exec(codec: Codec<Out>, keeps_failures: bool, step: &Scope<'_>) -> Self {
        Self::new(Exec(codec), keeps_failures, step)
    }
}

impl<S> Checkpoints<Flow<S>> {
    pub fn of_flow(codec: Codec<S>, keeps_failures: bool, step: &Scope<'_>) -> Self {
        Self::new(Flow(codec), keeps_failures, step)
    }

    /// Refuses to go on if an answer has been given to a sub-flow whose input is not among `inputs`.
    /// It would be dropped, and the work before its gate would be paid for again.
    pub fn check_answers<In>(
        &self,
        inputs: &mut [In],
        state: impl Fn(&mut In) -> &mut S,
        step: &Scope<'_>,
    ) -> Result<(), Error> {
        let Some(keys) = self.keys.as_ref().filter(|_| step.share().is_none()) else {
            return Ok(());
        };
        let identity = |input: &mut In| self.identity(state(input), step)?.ok();
        match keys.unclaimed_answer(inputs, identity, &self.work, step) {
            None => Ok(()),
            Some(path) => {
                let summary = format!(
                    "`{path}` has an answer, but `prep` no longer gives the input that asked for it; `prep` must give the same input each time, so keep ids and times in the state"
                );
                Err(Error::of(ErrorKind::Incompatible, summary).at(path))
            }
        }
    }

    /// The identity of the state that a sub-flow begins with.
    pub fn identity(&self, state: &S, scope: &Scope<'_>) -> Identity {
        Some((self.work.0.identity)(
            state,
            scope.progress?.journal().key_scheme,
        ))
    }

    pub fn saver(&self) -> Saver<S> {
        self.work.0.saver()
    }
}

impl<W> Checkpoints<W> {
    fn new(work: W, keeps_failures: bool, step: &Scope<'_>) -> Self {
        Self {
            work,
            keeps_failures,
            keys: step.progress.map(|_| PieceKeys::new(step)),
        }
    }

    /// The checkpoint of the input with this `identity`, whose work is at `scope`.
    pub fn open(&self, identity: Identity, scope: &Scope<'_>) -> Result<Checkpoint<'_, W>, Error>
    where
        W: Reread,
    {
        let step = self;
        let (Some(keys), Some(owner), Some(identity)) = (&self.keys, scope.progress, identity)
        else {
            return Ok(Checkpoint { step, piece: None });
        };
        let void = || scope.record(|recorder, path| recorder.void(path));
        if owner.journal().stops_here() {
            void();
            return Err(Error::waiting());
        }
        let input = identity.map_err(|cause| {
            let what = "has an input that cannot be saved";
            scope.place.error(ErrorKind::Store, what).because(cause)
        })?;
        let key = self.key_to_run(keys.next(&input, &self.work, owner), owner, scope)?;
        let path = scope.place.node_path();
        if let Some(mut gate) = owner.journal().parked_at(key) {
            gate.path.move_inside(path);
            owner.journal().gates.wait_at(gate);
            void();
            return Err(Error::waiting());
        }
        let id = Arc::new(PieceId {
            key,
            owner: owner.key(),
            path,
        });
        let progress = owner.of_piece(Arc::clone(&id));
        let piece = Some(Box::new(OpenPiece {
            id,
            progress,
            input,
        }));
        Ok(Checkpoint { step, piece })
    }

    /// The key under which to run `piece`. One that is not this driver's share waits.
    fn key_to_run(
        &self,
        mut piece: Candidate,
        owner: &Progress,
        scope: &Scope<'_>,
    ) -> Result<Key, Error> {
        let Some(share) = owner.journal().share() else {
            return Ok(piece.key);
        };
        piece.saved = owner
            .journal()
            .stage_of(piece.key)
            .filter(|stage| self.accepts(stage));
        share
            .runs_piece(owner.key(), &scope.place.node_path(), piece)
            .ok_or_else(Error::waiting)
    }

    /// Whether saved work counts. A failure does not once the node has lost its `keep_going`.
    fn accepts(&self, stage: &Stage) -> bool {
        self.keeps_failures || !matches!(stage, Stage::Failed { .. })
    }
}

/// The work on one input.
pub struct Checkpoint<'a, W> {
    step: &'a Checkpoints<W>,
    /// It is `None` where steps are not saved.
    piece: Option<Box<OpenPiece>>,
}

struct OpenPiece {
    id: Arc<PieceId>,
    progress: Progress,
    input: Vec<u8>,
}

impl<W> Checkpoint<'_, W> {
    /// The scope in which to do the work.
    pub fn scope<'a>(&'a self, outer: &'a Scope<'a>) -> Scope<'a> {
        match &self.piece {
            Some(piece) => outer.piece(&piece.id, &piece.progress),
            None => outer.sub_flow(""),
        }
    }

    /// The result that an earlier driver saved, if it got that far. If it stopped in the middle of
    /// a sub-flow, this puts `state` back and sets the sub-flow to go on from there.
    pub fn recall<S, Out>(
        &self,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> Result<Option<Result<Out, Error>>, Error>
    where
        W: SavedWork<S, Out>,
    {
        let Some(open) = &self.piece else {
            return Ok(None);
        };
        let saved = open.progress.journal().take_piece(open.id.key);
        let saved = saved.filter(|piece| self.step.accepts(&piece.stage));
        scope.record(
            |recorder, path| match saved.as_ref().map(|piece| &piece.stage) {
                None | Some(Stage::Before(..)) => recorder.note_piece(path, open.id.key),
                Some(_) if open.id.path.item().is_some() => recorder.void(path),
                Some(_) => {}
            },
        );
        let Some(piece) = saved else {
            if W::HAS_STEPS {
                open.save_input();
            }
            return Ok(None);
        };
        if piece.has_only_input() {
            return Ok(None);
        }
        let (work, data) = (&self.step.work, &piece.data);
        let unreadable = |cause: String| {
            let what = "cannot read its saved work";
            scope
                .place
                .error(ErrorKind::Incompatible, what)
                .because(cause)
        };
        work.restore(state, data).map_err(unreadable)?;
        Ok(match piece.stage {
            Stage::Before(position, carried) => {
                open.progress.resume_at(position, carried);
                None
            }
            Stage::Done(label, held) => Some(Ok(work
                .output(&label, held.as_deref(), data)
                .map_err(unreadable)?)),
            Stage::Items => None,
            // The cause of a kept failure survives only as text.
            Stage::Failed {
                kind,
                path,
                message,
                attempts,
            } => Some(Err(Error::of(kind, message).at(path).after(attempts))),
        })
    }

    /// Saves `result`, unless it is a failure that should be tried again on a resume.
    ///
    /// An item holds its place in the batch until it is saved, which bounds what a crash repeats.
    pub fn save<'a, S, Out>(
        &'a self,
        state: &S,
        result: &Result<Out, Error>,
        scope: &'a Scope<'a>,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<'a, W, S, Out>
    where
        W: SavedWork<S, Out>,
    {
        let progress = self.piece.as_ref().map(|piece| &piece.progress);
        let queued = self
            .piece
            .as_ref()
            .zip(self.stage(result))
            .map(|(piece, stage)| {
                scope.record_result(result);
                // A sub-flow that has failed may have left gates waiting beside the failure.
                piece
                    .progress
                    .journal()
                    .gates
                    .withdraw_inside(&piece.id.path);
                piece
                    .progress
                    .queue_save(stage, self.step.work.encode(state, result.as_ref().ok()))
            });
        async move {
            queued.transpose()?;
            match progress {
                Some(progress) => progress.wait_until_saved(scope.monitor).await,
                None => Ok(()),
            }
        }
    }

    fn stage<S, Out>(&self, result: &Result<Out, Error>) -> Option<Result<Stage, String>>
    where
        W: SavedWork<S, Out>,
    {
        self.piece.as_ref()?;
        match result {
            Ok(output) => Some(W::done(output)),
            Err(error) if self.step.keeps_failures && error.is_recoverable() => {
                Some(Ok(Stage::Failed {
                    kind: error.kind(),
                    path: error.path().to_owned(),
                    message: error.to_string(),
                    attempts: error.attempts(),
                }))
            }
            Err(_) => None,
        }
    }
}

impl OpenPiece {
    /// Queues the first save of a sub-flow, by which a later build with a changed type finds it.
    fn save_input(&self) {
        let saving = self.progress.journal().save_piece(Piece {
            id: PieceId::clone(&self.id),
            stage: Stage::Before(Vec::new(), None),
            data: Vec::new(),
            input: self.input.clone(),
        });
        self.progress.begin_after(saving);
    }
}
