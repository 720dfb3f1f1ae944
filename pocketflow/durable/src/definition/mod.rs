//! A flow as a store needs it, and the checks that a stored run still fits it.

mod compatibility;
mod edge_data;
mod fan_outs;
mod former_names;
mod gates;
mod lookup;
mod renames;
mod saving;
mod signals;
mod values;

pub(crate) use self::compatibility::Definition;
pub(crate) use self::former_names::{Keys, Renames, StepInFlight};
pub(crate) use self::lookup::Named;
pub(crate) use self::signals::{SignalReaders, StepTraits};
pub(crate) use self::values::unreadable_answer;
pub use self::values::{action, decode_state, encode_state, read_state_whole};
