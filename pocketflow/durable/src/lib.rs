//! Durable runs for `pocketflow`. Use it through that crate, since only what it exports is stable.
//!
//! A `journal` saves a run as it goes, through the hooks of the core. `runs` claims a run in a
//! `store` and drives it, for a caller of `Durable` or for a `worker` alike.

// Without a store, only Temporal uses this crate, and it needs less than all of the journal.
#![cfg_attr(not(feature = "store"), allow(dead_code, unused_imports))]

// Each module imports only from those before it.
mod saved;

mod definition;

mod quarantine;

mod journal;

pub mod remote;

#[cfg(feature = "store")]
mod rules;

#[cfg(feature = "store")]
mod backend;

#[cfg(feature = "store")]
pub mod store;

#[cfg(all(feature = "metrics", feature = "store"))]
mod meter;

#[cfg(feature = "store")]
mod runs;

#[cfg(feature = "store")]
mod worker;

#[cfg(feature = "store")]
mod handle;

#[cfg(feature = "store")]
mod rehearsal;

#[cfg(feature = "inspect")]
pub mod inspect;

// The documentation links to these.
#[cfg(doc)]
use pocketflow_core::{ErrorKind, EventKind, NodeContext};
pub use saved::{Message, Outcome, Status};
#[cfg(feature = "store")]
pub use {
    handle::{Delivery, Drive, Durable, Find, Follow, Intervention, IntoDurable, Limit},
    rehearsal::{Fault, Rehearsal, Report},
    saved::{RunInfo, SavedStep},
    store::Store,
    worker::DurableWorker,
};
