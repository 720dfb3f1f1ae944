//! The interface for an engine that spreads a run over many workers. It may change in any release.
//!
//! The engine stores what `saved` describes, and hands out one step at a time: of the run's own
//! flow, or of one piece. Routing, retries and fallbacks happen here, in the same code as any run's.

mod advance;
mod capture;
mod messages;
mod share;
mod values;

pub use self::advance::{Remote, remote};
#[cfg(feature = "store")]
pub(crate) use self::capture::Capture;
pub use self::messages::{Assignment, Item, Observer, Plan, Report, Waypoint};
pub use self::values::{
    answer, error, failed_status, finished, item_indices, once_digest, paused, paused_status,
    signal,
};
pub use crate::definition::{action, decode_state, encode_state};
pub use crate::journal::is_shutting_down;
pub use crate::saved::{
    FixedInput, FixedInputs, Gate, Piece, PieceId, Position, Receipt, SavedData, Stage,
};
pub use pocketflow_core::base::{Awaits, Due, Key, NodePath, kind_name, named_kind};
pub use pocketflow_json::{KeyScheme, Saved};
