//! `checkpoint`: saving a node's work on each input as it arrives, and finding it again.

use std::collections::HashMap;
use std::future::Future;
use std::sync::{Arc, Mutex};

use crate::action::Action;
use crate::check::saved::Shown;
use crate::encoding::Codec;
use crate::error::{Error, ErrorKind, is_recoverable};
use crate::journal::{Piece, Stage};
use crate::key::Key;
use crate::scope::Scope;
use crate::track::Track;
use crate::watch::lock;

/// The pieces of one step. Outside a durable run, they do nothing.
pub struct Checkpoints {
    key: Option<Key>,
    keeps_failures: bool,
    /// How often each input has come up, since equal inputs are still separate work.
    seen: Mutex<HashMap<Key, u64>>,
    /// The keys of sub-flows that were saved when their input serialised otherwise, by that input.
    former_keys: Mutex<HashMap<Key, Vec<Key>>>,
}

impl Checkpoints {
    pub fn new(step: &Scope<'_>, keeps_failures: bool) -> Self {
        let key = step.track().map(|_| step.key().derive(b"(checkpoint)", 0));
        Self {
            key,
            keeps_failures,
            seen: Mutex::default(),
            former_keys: Mutex::default(),
        }
    }

    /// A sub-flow's state type may have changed, as by a new field with a default. Reading the
    /// saved inputs with today's type keeps their work, and their keys.
    pub fn for_flows<S>(self, codec: &Codec<S>, step: &Scope<'_>) -> Self {
        let Some((key, owner)) = self.key.zip(step.track()) else {
            return self;
        };
        let pieces = lock(&owner.journal.pieces);
        let mut pieces: Vec<&Piece> = pieces
            .get(&owner.key)
            .into_iter()
            .flat_map(HashMap::values)
            .collect();
        pieces.sort_by(|a, b| a.path.cmp(&b.path));
        for piece in pieces.into_iter().rev() {
            // The branches of a fan-out have one owner.
            let node = piece
                .path
                .rsplit('/')
                .next()
                .and_then(|segment| segment.split('[').next());
            if node == Some(step.name())
                && let Ok(identity) =
                    (codec.decode)(&piece.input).and_then(|input| (codec.identity)(&input))
                && identity != piece.input
            {
                lock(&self.former_keys)
                    .entry(key.derive(&identity, 0))
                    .or_default()
                    .push(piece.key);
            }
        }
        self
    }

    pub fn of<In: Shown>(&self, input: &In, scope: &Scope<'_>) -> Result<Checkpoint, Error> {
        self.open(|| input.identity(), scope)
    }

    pub fn of_flow<S>(
        &self,
        codec: &Codec<S>,
        state: &S,
        scope: &Scope<'_>,
    ) -> Result<Checkpoint, Error> {
        self.open(|| (codec.identity)(state), scope)
    }

    fn open(
        &self,
        identity: impl FnOnce() -> Result<Vec<u8>, String>,
        scope: &Scope<'_>,
    ) -> Result<Checkpoint, Error> {
        let mut checkpoint = Checkpoint {
            track: None,
            input: Vec::new(),
            keeps_failures: self.keeps_failures,
        };
        let Some((step, owner)) = self.key.zip(scope.track()) else {
            return Ok(checkpoint);
        };
        checkpoint.input = identity().map_err(|cause| {
            scope
                .error(ErrorKind::Store, "has an input that cannot be saved")
                .because(cause)
        })?;
        let input = step.derive(&checkpoint.input, 0);
        let count = *lock(&self.seen)
            .entry(input)
            .and_modify(|count| *count += 1)
            .or_default();
        let former = lock(&self.former_keys).get_mut(&input).and_then(Vec::pop);
        let key = former.unwrap_or_else(|| input.derive(b"", count));
        #[cfg(feature = "__remote")]
        let key = match crate::remote::Share::of(scope) {
            None => key,
            Some(share) => share.meet(key, input, count, self.keeps_failures)?,
        };
        let track = Track::new(
            Arc::clone(&owner.journal),
            key,
            Some((owner.key, scope.path())),
        );
        checkpoint.track = Some(Box::new(track));
        Ok(checkpoint)
    }
}

/// The work on one input.
pub struct Checkpoint {
    track: Option<Box<Track>>,
    input: Vec<u8>,
    keeps_failures: bool,
}

/// What an earlier driver saved, if it got as far as a result.
type Recalled<Out> = Result<Option<Result<Out, Error>>, Error>;

impl Checkpoint {
    pub fn scope<'a>(&'a self, outer: &'a Scope<'a>) -> Scope<'a> {
        outer.piece(self.track.as_deref())
    }

    pub fn recall<Out>(&self, codec: &Codec<Out>, scope: &Scope<'_>) -> Recalled<Out> {
        let Some(piece) = self.track.as_ref().and_then(|track| track.take_saved()) else {
            return Ok(None);
        };
        Ok(Some(match failure(piece.stage) {
            // Without `keep_going`, which it had then, the node tries again.
            Err(_) if !self.keeps_failures => return Ok(None),
            Err(error) => Err(error),
            Ok(_) => Ok((codec.decode)(&piece.data).map_err(|cause| unreadable(cause, scope))?),
        }))
    }

    /// Also puts `state` back as the sub-flow left it, and sets it to go on from there.
    pub fn recall_flow<S, A: Action>(
        &self,
        codec: &Codec<S>,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> Recalled<A> {
        let Some(track) = &self.track else {
            return Ok(None);
        };
        let Some(piece) = track.take_saved() else {
            track.save_input(self.input.clone());
            return Ok(None);
        };
        if piece.has_only_input() {
            return Ok(None);
        }
        *state = (codec.decode)(&piece.data).map_err(|cause| unreadable(cause, scope))?;
        match failure(piece.stage) {
            Ok(Stage::Before(position)) => {
                track.resume_at(position);
                Ok(None)
            }
            Ok(Stage::Done(label)) => match A::from_label(&label) {
                Some(action) => Ok(Some(Ok(action))),
                None => Err(unreadable(format!("there is no action {label:?}"), scope)),
            },
            _ if !self.keeps_failures => Err(unreadable(
                "it is a failure, kept by `keep_going`".into(),
                scope,
            )),
            other => Ok(other.err().map(Err)),
        }
    }

    pub fn save<Out>(&self, codec: &Codec<Out>, result: &Result<Out, Error>) -> Result<(), Error> {
        self.queue(result.as_ref().map(|_| ""), || {
            result.as_ref().map_or(Ok(Vec::new()), codec.encode)
        })
    }

    pub fn save_flow<S, A: Action>(
        &self,
        codec: &Codec<S>,
        state: &S,
        result: &Result<A, Error>,
    ) -> Result<(), Error> {
        self.queue(result.as_ref().map(A::label), || (codec.encode)(state))
    }

    fn queue(
        &self,
        result: Result<&str, &Error>,
        data: impl FnOnce() -> Result<Vec<u8>, String>,
    ) -> Result<(), Error> {
        let Some(track) = &self.track else {
            return Ok(());
        };
        let stage = match result {
            Ok(label) => Stage::Done(label.to_owned()),
            Err(error) if self.keeps_failures && is_recoverable(error) => Stage::Failed {
                kind: error.kind(),
                path: error.path().to_owned(),
                message: error.to_string(),
                attempts: error.attempts(),
            },
            Err(_) => return Ok(()),
        };
        track.save(stage, data())
    }

    /// An item holds its place in the batch until it is saved, which bounds what a crash repeats.
    pub fn saved(&self, scope: &Scope<'_>) -> impl Future<Output = Result<(), Error>> + Send {
        let saved = self.track.as_ref().map(|track| track.saved(scope.watch()));
        async move {
            if let Some(saved) = saved {
                saved.await
            } else {
                Ok(())
            }
        }
    }
}

/// Turns a kept failure back into an error. Its cause survives only as text.
fn failure(stage: Stage) -> Result<Stage, Error> {
    match stage {
        Stage::Failed {
            kind,
            path,
            message,
            attempts,
        } => Err(Error::of(kind, message).at(&path).after(attempts)),
        other => Ok(other),
    }
}

fn unreadable(cause: String, scope: &Scope<'_>) -> Error {
    scope
        .error(ErrorKind::Incompatible, "cannot read its saved work")
        .because(cause)
}
