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
}

impl Checkpoints {
    pub fn new(step: &Scope<'_>, keeps_failures: bool) -> Self {
        let key = step.track().map(|_| step.key().derive(b"(checkpoint)", 0));
        Self {
            key,
            keeps_failures,
            seen: Mutex::default(),
        }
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
        let track = self.key.zip(scope.track()).map(|(step, owner)| {
            let identity = identity().map_err(|cause| {
                scope
                    .error(ErrorKind::Store, "has an input that cannot be saved")
                    .because(cause)
            })?;
            let input = step.derive(&identity, 0);
            let count = *lock(&self.seen)
                .entry(input)
                .and_modify(|count| *count += 1)
                .or_default();
            let piece = Some((owner.key, scope.path()));
            Ok(Box::new(Track::new(
                Arc::clone(&owner.journal),
                input.derive(b"", count),
                piece,
            )))
        });
        Ok(Checkpoint {
            track: track.transpose()?,
            keeps_failures: self.keeps_failures,
        })
    }
}

/// The work on one input.
pub struct Checkpoint {
    track: Option<Box<Track>>,
    keeps_failures: bool,
}

/// What an earlier driver saved, if it got as far as a result.
type Recalled<Out> = Result<Option<Result<Out, Error>>, Error>;

impl Checkpoint {
    pub fn scope<'a>(&'a self, outer: &'a Scope<'a>) -> Scope<'a> {
        outer.piece(self.track.as_deref())
    }

    fn take(&self) -> Option<(&Track, Piece)> {
        let track = self.track.as_deref()?;
        Some((track, lock(&track.journal.pieces).remove(&track.key)?))
    }

    pub fn recall<Out>(&self, codec: &Codec<Out>, scope: &Scope<'_>) -> Recalled<Out> {
        let Some((_, piece)) = self.take() else {
            return Ok(None);
        };
        Ok(Some(match failure(piece.stage) {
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
        let Some((track, piece)) = self.take() else {
            return Ok(None);
        };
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
