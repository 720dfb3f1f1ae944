//! The Postgres store: a few connections, served by a thread of its own. It decides each write by
//! the rules from what it knows of the run, and the database takes it if that is still so.

mod address;
mod batch;
mod cancel;
mod claim;
mod client;
mod connection;
mod fields;
mod find;
mod handle;
mod job;
mod known;
mod lane;
mod lease;
mod limits;
mod lookout;
mod presence;
mod ready;
mod rows;
mod runs;
mod schema;
mod session;
mod steps;
mod story;
mod submit;
mod thread;
mod time;
mod trouble;
mod turn;
#[cfg(feature = "inspect")]
mod viewer;
mod watch;
mod writes;

pub(super) use self::client::Settings;
pub(super) use self::handle::PostgresStore;
#[cfg(feature = "inspect")]
pub(super) use self::viewer::PostgresViewer;
