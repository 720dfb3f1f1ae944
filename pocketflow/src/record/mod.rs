//! What a stored run saves, as plain data, and the trait that writes it.
//!
//! A run saves its own steps. While one of those is in flight, the results of its `checkpoint`
//! work and the questions of its gates are saved under their keys, until the step replaces them.

#[doc(hidden)]
mod entries;
#[cfg(feature = "__stored")]
mod outcome;
#[cfg(feature = "sqlite")]
mod saved_step;
#[doc(hidden)]
mod stage;
mod writer;

pub(crate) use self::entries::Step;
pub use self::entries::{Gate, Piece, PieceId};
#[cfg(feature = "__stored")]
pub use self::outcome::{Outcome, Status};
#[cfg(feature = "sqlite")]
pub use self::saved_step::SavedStep;
pub use self::stage::{Position, Stage};
pub(crate) use self::stage::{missing_node, saved_names};
pub(crate) use self::writer::{Saving, Writer};
