//! Durable runs: flows whose progress is in a store, which can wait, and which a worker can drive.

mod admit;
mod answer;
pub(crate) mod backend;
mod delivery;
mod drive;
mod find;
mod handle;
pub(crate) mod limits;
mod migrations;
mod operate;
mod piece_changes;
mod recorded;
mod refused;
mod renaming;
mod settle;
mod stored_flow;
mod worker;

pub use self::delivery::Delivery;
pub use self::drive::Drive;
pub use self::find::Find;
pub use self::handle::Durable;
pub use self::worker::DurableWorker;
