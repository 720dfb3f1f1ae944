//! What a stored run saves, as plain data, and the trait that writes it.
//!
//! A run saves its own steps. While one of those is in flight, its inputs, the results of its
//! work and the questions of its gates are saved under their keys, until the step replaces them.

pub(crate) mod cuts;
pub(crate) mod delta;
mod event_rows;
mod gate;
mod inbox;
mod inputs;
mod message;
mod outcome;
mod recorded_entries;
mod recording_rows;
mod retention;
#[cfg(feature = "store")]
mod run_info;
mod seconds;
mod stage;
mod work;
mod writer;

pub(crate) use self::event_rows::{EventRow, RowHead};
pub(crate) use self::gate::GateId;
pub use self::gate::{Gate, Waits};
pub(crate) use self::inbox::{Inbox, Peek, Peeked};
pub use self::inputs::{FixedInput, FixedInputs};
pub(crate) use self::message::INBOX_LENGTH;
pub use self::message::{Message, Receipt};
pub use self::outcome::{Outcome, Status};
pub(crate) use self::recorded_entries::read_entries;
#[cfg(feature = "inspect")]
pub(crate) use self::recorded_entries::{entries_and_rows, first_beginning};
pub(crate) use self::recording_rows::{RecordingRow, RowWriter};
pub(crate) use self::retention::{Retention, StepSpan};
#[cfg(feature = "store")]
pub(crate) use self::run_info::Stamp;
#[cfg(feature = "store")]
pub use self::run_info::{RunInfo, SavedStep};
pub use self::stage::{Position, SavedData, Stage};
pub(crate) use self::stage::{pin, unpin};
pub use self::work::{Piece, PieceId};
pub(crate) use self::work::{Step, Tries};
pub(crate) use self::writer::{EventWriter, SavedGate, Writer};
