//! What a durable run needs of a store. The traits are private, so that they can grow.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::base::encoding::KeyScheme;
use crate::base::{Error, Key};
use crate::record::{Gate, Piece, SavedStep, Stage, Status, Writer};

/// The result of a request that is already queued, and is carried out even if this is dropped.
pub(crate) type Reply<T> = BoxFuture<'static, Result<T, Error>>;

/// What users know a run by.
#[derive(Clone)]
pub(crate) struct RunName {
    pub(crate) flow: Arc<str>,
    pub(crate) id: Arc<str>,
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the run {:?} of {:?}", self.id, self.flow)
    }
}

/// A store of runs. Each request takes effect whole or not at all. States are encoded.
pub(crate) trait Backend: fmt::Debug + Send + Sync {
    /// Stores a new run. Unless `drives` is set, the run is left `Ready` and the lease is void.
    fn create(
        &self,
        run: RunName,
        stage: Stage,
        state: Vec<u8>,
        drives: bool,
    ) -> Reply<Box<dyn Lease>>;

    /// Reads all that is needed to go on with a run. One that has a driver gives `Busy`.
    fn load(&self, run: RunName) -> Reply<Loaded>;

    fn status(&self, run: RunName) -> Reply<Status>;

    fn state(&self, run: RunName) -> Reply<Vec<u8>>;

    fn list(&self, flow: Arc<str>) -> Reply<Vec<(String, Status)>>;

    fn history(&self, run: RunName) -> Reply<Vec<SavedStep>>;

    fn fork(&self, run: RunName, step: u64, new_run: RunName) -> Reply<()>;

    fn delete(&self, run: RunName) -> Reply<()>;
}

/// A run as it was read, without a claim on it.
pub(crate) struct Loaded {
    pub(crate) ticket: Box<dyn Ticket>,
    /// If it is `Paused`, the questions are left out: they are in `gates`.
    pub(crate) status: Status,
    pub(crate) stage: Stage,
    pub(crate) state: Vec<u8>,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) gates: Vec<Gate>,
}

/// Good for a claim on a run, as long as nobody else has claimed it since it was read.
pub(crate) trait Ticket: Send {
    /// Makes the run `Ready` and saves the `answered` gate. `drives` is as for
    /// [`create`](Backend::create). Gives `None` if the ticket is out of date.
    fn claim(
        self: Box<Self>,
        answered: Option<Gate>,
        drives: bool,
    ) -> Reply<Option<Box<dyn Lease>>>;
}

/// The right to write to a run. Dropping it frees the run, as a crash would.
pub(crate) trait Lease: Send {
    /// The run's own key, from which those of its steps are derived.
    fn key(&self) -> Key;

    fn key_scheme(&self) -> KeyScheme;

    fn writer(&self) -> Arc<dyn Writer>;

    /// Saves how the run stands, and frees it.
    fn release(self: Box<Self>, status: Status, gates: GateChanges) -> Reply<()>;

    /// Notes that saving the flow's last step has freed the run in the same commit.
    fn released_by_last_step(self: Box<Self>);
}

/// What a driver changes in a run's gates as it lets go. All others stay as they are.
#[derive(Default)]
pub(crate) struct GateChanges {
    /// Gates that are new or different.
    pub(crate) put: Vec<Gate>,
    /// The owner and key of each gate whose question is withdrawn.
    pub(crate) withdrawn: Vec<(Key, Key)>,
}
