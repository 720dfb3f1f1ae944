//! The stores of durable runs, and what any of them needs. `docs/storage.md` has the format.

mod checksum;
mod chunks;
mod fault;
mod sqlite;
mod stage;

pub use self::sqlite::Sqlite;
