//! The SQLite store: one file, with one connection on a thread of its own.

mod db;
mod drivers;
mod format;
mod handle;
mod lease;
mod open;
mod runs;
mod steps;
mod thread;
mod work;

pub use self::handle::Sqlite;
