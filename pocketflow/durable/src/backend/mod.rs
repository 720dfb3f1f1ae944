//! What a durable run needs of a store. The traits are private, so that they can grow.

pub(crate) mod limits;
mod query;
mod run;
mod traits;
#[cfg(feature = "inspect")]
pub(crate) mod viewer;

pub(crate) use self::query::{Condition, Query, QueuePlace, ReadyRun};
#[cfg(feature = "sqlite")]
pub(crate) use self::run::BY_REQUEST;
pub(crate) use self::run::{
    Claim, GateChanges, Holder, Marks, RecordingPart, Released, RunName, SavedRun, Signal,
    Standing, Tags, Versioned,
};
pub(crate) use self::traits::{Backend, LET_GO_WITHIN, Lease, Loaded, Reply, Ticket};
