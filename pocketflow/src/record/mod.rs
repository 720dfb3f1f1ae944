//! What a stored run saves, as plain data, and the trait that writes it.
//!
//! A run saves its own steps. While one of those is in flight, the results of its `checkpoint`
//! work and the questions of its gates are saved under their keys, until the step replaces them.

#[doc(hidden)]
mod entries;
mod failure;
#[doc(hidden)]
mod gate;
#[cfg(feature = "__stored")]
mod outcome;
pub(crate) mod recording;
#[cfg(feature = "__durable")]
mod run_info;
#[cfg(feature = "__durable")]
mod saved_step;
#[doc(hidden)]
mod stage;
mod writer;

pub(crate) use self::entries::{Amounts, Step, TapeRow, Tries};
pub use self::entries::{Piece, PieceId};
pub(crate) use self::failure::Failure;
#[cfg(feature = "__stored")]
pub use self::gate::Waits;
pub use self::gate::{Awaits, Due, Gate};
#[cfg(feature = "__stored")]
pub use self::outcome::{Outcome, Status};
pub use self::stage::{Position, SavedData, Stage};
pub(crate) use self::stage::{missing_node, saved_names, unreadable_data};
pub(crate) use self::writer::{SavedGate, Saving, Writer};
#[cfg(feature = "__durable")]
pub use self::{run_info::RunInfo, saved_step::SavedStep};
