//! `checkpoint`: saving a node's work on each input as it arrives, and finding it again.
//!
//! For each input, `#[node]` opens a [`Checkpoint`] and asks it to `recall` a result. If there is
//! none, it does the work in the checkpoint's `scope`, and then calls `save`.

use std::collections::{HashMap, VecDeque};
use std::future::Future;
use std::sync::{Arc, Mutex};

use super::saved_work::{Exec, Flow, SavedWork};
use crate::base::encoding::{Codec, KeyScheme, Saver, Shown};
use crate::base::{Error, ErrorKind, Key, lock};
use crate::record::{Piece, PieceId, Stage};
use crate::runtime::{Candidate, Progress, Scope};

/// The bytes by which an input is recognised, or why it has none. It is `None` where steps are not
/// saved, so that a plain run serialises nothing.
type Identity = Option<Result<Vec<u8>, String>>;

/// The identity of the input of an `exec`.
pub fn identity<In: Shown>(input: &In, scope: &Scope<'_>) -> Identity {
    Some(input.identity(scope.progress?.journal().key_scheme()))
}

/// The checkpoints of one step, whose work is of the kind `W`. In a plain run, they do nothing.
pub struct Checkpoints<W> {
    work: W,
    keeps_failures: bool,
    /// What the keys of the step's pieces are derived from, if the step is saved.
    key: Option<Key>,
    /// How often each input has come up, since equal inputs are still separate work.
    repeats: Mutex<HashMap<Key, u64>>,
    /// The keys of sub-flows that were saved when their input serialised otherwise, by that input.
    former_keys: Mutex<HashMap<Key, VecDeque<Key>>>,
}

impl<Out> Checkpoints<Exec<Out>> {
    pub fn of_exec(codec: Codec<Out>, keeps_failures: bool, step: &Scope<'_>) -> Self {
        Self::new(Exec(codec), keeps_failures, step)
    }
}

impl<S> Checkpoints<Flow<S>> {
    pub fn of_flow(codec: Codec<S>, keeps_failures: bool, step: &Scope<'_>) -> Self {
        let checkpoints = Self::new(Flow(codec), keeps_failures, step);
        if let Some((key, progress)) = checkpoints.key.zip(step.progress) {
            let journal = progress.journal();
            let note =
                |piece: &Piece| checkpoints.note_former_key(key, piece, journal.key_scheme());
            journal.read_pieces(progress.key(), step.place.name(), note);
        }
        checkpoints
    }

    /// A sub-flow's state type may have changed, as by a new field with a default. Reading a
    /// saved input with today's type keeps its work, and its key.
    fn note_former_key(&self, step: Key, piece: &Piece, scheme: KeyScheme) {
        let codec = &self.work.0;
        if let Ok(identity) =
            (codec.decode)(&piece.input).and_then(|old| (codec.identity)(&old, scheme))
            && identity != piece.input
        {
            let mut former_keys = lock(&self.former_keys);
            let keys = former_keys.entry(step.derive(&identity, 0)).or_default();
            keys.push_back(piece.id.key);
        }
    }

    /// The identity of the state that a sub-flow begins with.
    pub fn identity(&self, state: &S, scope: &Scope<'_>) -> Identity {
        Some((self.work.0.identity)(
            state,
            scope.progress?.journal().key_scheme(),
        ))
    }

    pub fn saver(&self) -> Saver<S> {
        self.work.0.saver()
    }
}

impl<W> Checkpoints<W> {
    fn new(work: W, keeps_failures: bool, step: &Scope<'_>) -> Self {
        let key = || step.place.key().derive(b"(checkpoint)", 0);
        Self {
            work,
            keeps_failures,
            key: step.progress.map(|_| key()),
            repeats: Mutex::default(),
            former_keys: Mutex::default(),
        }
    }

    /// The checkpoint of the input with this `identity`, whose work is at `scope`.
    pub fn open(&self, identity: Identity, scope: &Scope<'_>) -> Result<Checkpoint<'_, W>, Error> {
        let step = self;
        let (Some(key), Some(owner), Some(identity)) = (self.key, scope.progress, identity) else {
            return Ok(Checkpoint { step, piece: None });
        };
        let input = identity.map_err(|cause| {
            let what = "has an input that cannot be saved";
            scope.place.error(ErrorKind::Store, what).because(cause)
        })?;
        let id = Arc::new(PieceId {
            key: self.key_of(key.derive(&input, 0), owner, scope)?,
            owner: owner.key(),
            path: scope.place.node_path(),
        });
        let progress = owner.of_piece(Arc::clone(&id));
        let piece = Some(Box::new(OpenPiece {
            id,
            progress,
            input,
        }));
        Ok(Checkpoint { step, piece })
    }

    /// The key of the next piece whose input has the key `input`. A piece that is not this
    /// driver's share waits.
    fn key_of(&self, input: Key, owner: &Progress, scope: &Scope<'_>) -> Result<Key, Error> {
        let repeat = *lock(&self.repeats)
            .entry(input)
            .and_modify(|count| *count += 1)
            .or_default();
        let former = lock(&self.former_keys)
            .get_mut(&input)
            .and_then(VecDeque::pop_front);
        let key = former.unwrap_or_else(|| input.derive(b"", repeat));
        let Some(share) = owner.journal().share() else {
            return Ok(key);
        };
        let saved = owner.journal().stage_of(owner.key(), key);
        let saved = saved.filter(|stage| self.accepts(stage));
        let candidate = Candidate {
            key,
            input,
            repeat,
            saved,
        };
        share
            .runs_piece(owner.key(), &scope.place, candidate)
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
        let saved = open.progress.journal().take_piece(&open.id);
        let Some(piece) = saved.filter(|piece| self.step.accepts(&piece.stage)) else {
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
            Stage::Before(position) => {
                open.progress.resume_at(position);
                None
            }
            Stage::Done(label) => Some(Ok(work.output(&label, data).map_err(unreadable)?)),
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
        let queued = progress.zip(self.stage(result)).map(|(progress, stage)| {
            progress.queue_save(stage, self.step.work.encode(state, result.as_ref().ok()))
        });
        async move {
            queued.transpose()?;
            match progress {
                Some(progress) => progress.wait_until_saved(scope.monitor).await,
                None => Ok(()),
            }
        }
    }

    fn stage<S, Out>(&self, result: &Result<Out, Error>) -> Option<Stage>
    where
        W: SavedWork<S, Out>,
    {
        self.piece.as_ref()?;
        match result {
            Ok(output) => Some(Stage::Done(W::label(output).to_owned())),
            Err(error) if self.step.keeps_failures && error.is_recoverable() => {
                Some(Stage::Failed {
                    kind: error.kind(),
                    path: error.path().to_owned(),
                    message: error.to_string(),
                    attempts: error.attempts(),
                })
            }
            Err(_) => None,
        }
    }
}

impl OpenPiece {
    /// Queues the first save of a sub-flow, by which a later build with a changed type finds it.
    fn save_input(&self) {
        let saving = self.progress.journal().writer().save_piece(Piece {
            id: PieceId::clone(&self.id),
            stage: Stage::Before(Vec::new()),
            data: Vec::new(),
            input: self.input.clone(),
        });
        self.progress.begin_after(saving);
    }
}
