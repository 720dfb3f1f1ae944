//! A flow as a store needs it, and the checks that a stored run still fits it.

mod compatibility;
mod edge_data;
mod fan_outs;
mod gates;
mod lookup;
#[cfg(feature = "__durable")]
mod parked;
#[cfg(feature = "__durable")]
mod renames;
mod values;

pub(crate) use self::compatibility::Definition;
#[cfg(feature = "__stored")]
pub(crate) use self::lookup::Named;
#[cfg(feature = "__durable")]
pub(crate) use self::values::unreadable_answer;
pub use self::values::{action, decode_state, encode_state};
