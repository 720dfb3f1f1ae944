//! What surrounds a step while it runs: its place, the run's observers and limits, and saving.

pub(crate) mod boundary;
mod call;
pub(crate) mod closing;
mod context;
mod difference;
mod gates;
mod journal;
mod ledger;
mod monitor;
mod pace;
mod place;
mod playback;
mod progress;
mod recorder;
mod renames;
#[doc(hidden)]
mod scope;
mod share;
mod spent_writes;
mod supervision;
pub(crate) mod trace;

pub use self::context::{NodeContext, context, end_call};
#[cfg(feature = "__durable")]
pub(crate) use self::gates::Arrivals;
#[cfg(feature = "__stored")]
pub(crate) use self::gates::OpenGates;
pub(crate) use self::journal::Journal;
#[cfg(feature = "__durable")]
pub(crate) use self::journal::NextRow;
pub(crate) use self::monitor::{Answerer, Monitor, MonitorSettings};
pub(crate) use self::pace::Pace;
pub(crate) use self::place::Origin;
pub(crate) use self::playback::{Mode, Playback};
pub(crate) use self::progress::Progress;
#[cfg(feature = "__durable")]
pub(crate) use self::renames::{FormerKeys, MovedStep, Renames};
pub use self::scope::Scope;
pub(crate) use self::share::Candidate;
#[cfg(feature = "__remote")]
pub(crate) use self::share::Share;
#[cfg(feature = "__durable")]
pub(crate) use self::supervision::{OnTrial, Supervision};
