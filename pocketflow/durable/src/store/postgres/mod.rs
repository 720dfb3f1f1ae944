//! The Postgres store: a few connections, served by a thread of its own. The rules of runs are in
//! the functions under `sql`, so that each request is one statement.

mod address;
mod cancel;
mod claim;
mod client;
mod connection;
mod fields;
mod find;
mod handle;
mod lane;
mod lease;
mod presence;
mod ready;
mod refusal;
mod rows;
mod runs;
mod schema;
mod session;
mod steps;
mod thread;
mod trouble;
#[cfg(feature = "inspect")]
mod viewer;
mod watch;

pub(super) use self::client::Settings;
pub(super) use self::handle::PostgresStore;
#[cfg(feature = "inspect")]
pub(super) use self::viewer::PostgresViewer;
