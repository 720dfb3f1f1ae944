//! The SQLite store: one file, with a thread that writes to it and one that makes the long reads.

mod commit;
mod companions;
mod db;
mod delete;
mod drivers;
mod files;
mod format;
mod handle;
mod lease;
mod open;
mod pin;
mod queue;
mod reader;
mod reserve;
mod runs;
mod schedule;
mod steps;
mod thread;
mod work;

pub use self::handle::Sqlite;
