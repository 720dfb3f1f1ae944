//! Durable runs: flows whose progress is stored, and which can pause at gates.

mod admit;
mod drive;
mod saved_step;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

pub use self::drive::Drive;
pub use self::saved_step::SavedStep;
use crate::action::Action;
use crate::boxed::BoxNode;
use crate::definition::{Definition, decode_state};
use crate::encoding::{self, Codec};
use crate::error::Error;
use crate::outcome::Status;
use crate::sqlite::{RunName, Sqlite};
use admit::Request;

/// A flow whose runs are stored, from [`Node::durable`](crate::Node::durable). Clones share the flow and the store.
///
/// Each step is saved before the next one starts, and a saved step never runs again. The step that
/// is in flight at a crash does run again, with the same [`key`](crate::NodeContext::key).
/// A run's id may be any text.
pub struct Durable<S, A = ()>(Arc<Shared<S, A>>);

struct Shared<S, A> {
    definition: Definition<S, A>,
    store: Sqlite,
    name: Arc<str>,
}

impl<S: Send + 'static, A: Action> Durable<S, A> {
    pub(crate) fn new(flow: BoxNode<S, A>, codec: Codec<S>, store: Sqlite, name: &str) -> Self {
        Self(Arc::new(Shared {
            definition: Definition::new(flow, codec),
            store,
            name: name.into(),
        }))
    }

    /// Stores a new run and drives it. An id that is taken gives `AlreadyExists`.
    pub fn start<'a>(&self, id: impl AsRef<str>, state: S) -> Drive<'a, S, A> {
        Drive::new(self.clone(), self.run_name(id), Request::Start(state))
    }

    /// Drives a run on from its last saved step. A finished run is only reported, and so is a
    /// paused one, unless [`answer_with`](Drive::answer_with) is given.
    pub fn resume<'a>(&self, id: impl AsRef<str>) -> Drive<'a, S, A> {
        Drive::new(self.clone(), self.run_name(id), Request::Resume)
    }

    /// Saves the answer to one of a run's open questions, and drives the run on.
    ///
    /// A second or stale answer gives `NotAsked` or `Busy`. One that does not decode, or that the
    /// gate's `post` refuses, gives `BadAnswer` and leaves the question open.
    pub fn answer<'a>(
        &self,
        id: impl AsRef<str>,
        question_id: impl AsRef<str>,
        value: impl Serialize,
    ) -> Drive<'a, S, A> {
        let request = Request::Answer {
            question: question_id.as_ref().to_owned(),
            value: encoding::to_value(&value),
        };
        Drive::new(self.clone(), self.run_name(id), request)
    }

    /// The condition of a run.
    pub async fn status(&self, id: impl AsRef<str>) -> Result<Status, Error> {
        self.0.store.status(self.run_name(id)).await
    }

    /// The state after a run's last saved step.
    pub async fn state(&self, id: impl AsRef<str>) -> Result<S, Error> {
        let run = self.run_name(id);
        let bytes = self.0.store.state(run.clone()).await?;
        decode_state(&self.0.definition.codec, &bytes, &run)
    }

    /// Every run of this flow with its status, oldest first. No state is loaded.
    pub async fn list(&self) -> Result<Vec<(String, Status)>, Error> {
        self.0.store.list(Arc::clone(&self.0.name)).await
    }

    /// Removes a run and frees its space. A run that is being driven gives `Busy`.
    pub async fn delete(&self, id: impl AsRef<str>) -> Result<(), Error> {
        self.0.store.delete(self.run_name(id)).await
    }

    /// A run's saved steps, oldest first. The steps of sub-flows are not among them.
    pub async fn history(&self, id: impl AsRef<str>) -> Result<Vec<SavedStep>, Error> {
        self.0.store.history(self.run_name(id)).await
    }

    /// Makes a `Ready` run that stands just after step `step` of another; step 0 is the start.
    /// No answers or keys carry over, and its history begins with that step.
    pub async fn fork(
        &self,
        id: impl AsRef<str>,
        step: u64,
        new_id: impl AsRef<str>,
    ) -> Result<(), Error> {
        self.0
            .store
            .fork(self.run_name(id), step, self.run_name(new_id))
            .await
    }

    fn run_name(&self, id: impl AsRef<str>) -> RunName {
        RunName {
            flow: Arc::clone(&self.0.name),
            id: id.as_ref().into(),
        }
    }
}

impl<S, A> Clone for Durable<S, A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S, A> fmt::Debug for Durable<S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Durable")
            .field("name", &self.0.name)
            .field("store", &self.0.store)
            .finish_non_exhaustive()
    }
}
