//! The stores of durable runs, and what any of them needs. Each store's `README.md` has its format.

mod amounts;
pub(crate) mod broker;
mod checksum;
mod chunks;
mod clock;
mod failure;
mod fault;
mod gate;
mod handle;
mod likeness;
#[cfg(feature = "postgres")]
mod postgres;
mod refusals;
mod search;
#[cfg(feature = "sqlite")]
mod sqlite;
mod stage;
#[cfg(feature = "inspect")]
pub(crate) mod viewers;

pub use self::handle::Store;
#[cfg(feature = "postgres")]
pub use self::handle::connect_with;
#[cfg(feature = "sqlite")]
pub use self::handle::open_with_clock;
