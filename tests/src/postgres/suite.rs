//! Running a suite of tests again, with its stores in PostgreSQL.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::database::Database;
use super::server::Server;
use super::session::Session;
use crate::stores::POSTGRES;

/// Starts a server, and runs this test binary with `arguments` against it.
pub fn run_on_postgres(arguments: &[&str]) {
    let database = Server::start().database();
    run_suite(&database, &database.url(), arguments);
}

/// The same with a PgBouncer in front of the server.
pub fn run_through_bouncer(arguments: &[&str]) {
    let database = Server::start().database();
    let bouncer = database.bouncer();
    run_suite(&database, &bouncer.url(), arguments);
}

fn run_suite(database: &Database, url: &str, arguments: &[&str]) {
    let server = database.server();
    server.superuser_sql(&format!("ALTER ROLE {} CREATEDB", database.name()));
    let mut suite = Command::new(std::env::current_exe().unwrap());
    let output = suite.args(arguments).env(POSTGRES, url).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}");
    assert!(!report.contains("ok. 0 passed"), "{report}");
    let log = server.log();
    assert!(!log.contains("deadlock detected"), "{log}");
}

/// Makes an empty database beside the one at `url`, and gives its URL.
pub(crate) fn new_database(url: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let number = COUNT.fetch_add(1, Relaxed);
    let name = format!("suite_{}_{number}", std::process::id());
    let create = format!("CREATE DATABASE {name}");
    Session::open(url).query(&create).unwrap();
    format!("{}/{name}", url.rsplit_once('/').unwrap().0)
}

/// Removes the database of a `Disk`, for a suite that makes too many to keep.
pub fn drop_database(url: &str) {
    let name = url.rsplit_once('/').unwrap().1;
    let session = Session::open(&std::env::var(POSTGRES).unwrap());
    // It stays if a test that has failed is still connected to it.
    let _ = session.query(&format!("DROP DATABASE {name}"));
}
