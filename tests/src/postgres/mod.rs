//! Real PostgreSQL and PgBouncer servers, each in a temporary folder and on a free loopback port.
//!
//! Every call blocks, and panics if it fails. A server stops when its last handle is dropped, or
//! when the process ends in any way, so one may be kept in a `static`.

mod bouncer;
mod certificates;
mod daemon;
mod database;
mod folder;
mod programs;
mod proxy;
mod server;
mod session;
mod suite;

pub use bouncer::Bouncer;
pub use certificates::{Authority, Identity};
pub use database::Database;
pub use programs::psql;
pub use proxy::{Fate, Proxy};
pub use server::{Server, Shutdown};
pub use session::Session;
pub(crate) use suite::new_database;
pub use suite::{drop_database, run_on_postgres, run_through_bouncer};
