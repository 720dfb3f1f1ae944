//! What a durable run needs of a store. The traits are private, so that they can grow.

mod query;
mod queue;
mod run;
mod story;
mod submission;
mod traits;
#[cfg(feature = "inspect")]
pub(crate) mod viewer;

pub(crate) use self::query::Query;
pub(crate) use self::queue::{GroupHeads, Likeness, QueuePlace, QueueSum, ReadyRun, name_after};
pub(crate) use self::run::{Asking, Claim, ForkEdit, RecordingPart, SavedRun, Versioned};
pub(crate) use self::story::{StoryPage, StoryRow, StoryStep};
pub(crate) use self::submission::{NewRun, Submission};
pub(crate) use self::traits::{Backend, LET_GO_WITHIN, Lease, Loaded, Reply, Ticket};
