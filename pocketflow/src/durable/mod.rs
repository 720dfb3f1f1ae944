//! Durable runs: flows whose progress is in a store, and which can pause at gates.

mod admit;
pub(crate) mod backend;
mod drive;
mod handle;
mod settle;
mod stored_flow;

pub use self::drive::Drive;
pub use self::handle::Durable;
