//! A client's calls to the server about one run.
//!
//! A run is a chain of workflow executions, each with a history of its own. An execution is named
//! by its id, which Temporal calls a run id.

mod closing;
mod condition;
mod handle;
mod requests;

pub(crate) use self::condition::Condition;
pub(crate) use self::handle::RunHandle;
