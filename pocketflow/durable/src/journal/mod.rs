//! Saving a run as it goes, and going on from what was saved. This is what the core's hooks call.

mod checkpoints;
mod driver;
mod edit;
mod event_log;
mod gates;
mod hooks;
mod in_flight;
mod inputs;
mod item_keys;
mod listeners;
mod progress;
mod release;
mod share;
mod signal_edges;
mod signal_order;
mod sought_input;
mod spent_writes;
mod waiting;

pub(crate) use self::driver::{Driver, Ending};
pub(crate) use self::edit::Edit;
pub(crate) use self::event_log::EventLog;
pub(crate) use self::gates::{Arrivals, OpenGates};
pub(crate) use self::in_flight::Journal;
pub(crate) use self::release::Release;
pub use self::release::is_shutting_down;
pub(crate) use self::share::{Candidate, Share, Sought};
pub(crate) use self::spent_writes::SpentWrites;
