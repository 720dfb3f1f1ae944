//! The SQLite store: one file, with a thread that writes to it and one that makes the long reads.

mod claim;
mod commands;
mod commit;
mod companions;
mod db;
mod delete;
mod drivers;
mod files;
mod find;
mod format;
mod gates;
mod handle;
mod history;
mod lease;
mod limits;
mod location;
mod marks;
mod open;
#[cfg(feature = "inspect")]
mod pages;
mod pin;
mod purge;
mod queue;
mod reader;
mod ready;
mod recording;
mod reserve;
mod runs;
mod schedule;
mod signals;
mod steps;
mod story;
mod thread;
mod tries;
mod trim;
#[cfg(feature = "inspect")]
mod untouched;
#[cfg(feature = "inspect")]
mod viewer;
mod watch;
mod work;

pub(super) use self::handle::SqliteStore;
#[cfg(feature = "inspect")]
pub(super) use self::viewer::SqliteViewer;
