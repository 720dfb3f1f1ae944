//! The stores of durable runs, and what any of them needs. `docs/storage.md` has the format.

mod checksum;
mod chunks;
mod clock;
mod failure;
mod fault;
mod handle;
mod sqlite;
mod stage;

pub use self::handle::{Sqlite, Store, open_with_clock};
