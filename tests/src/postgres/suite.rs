//! Running a suite of tests again, with its stores in PostgreSQL.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::programs::psql;
use super::server::Server;
use crate::stores::POSTGRES;

/// Starts a server, and runs this test binary with `arguments` against it.
pub fn run_on_postgres(arguments: &[&str]) {
    let server = Server::start();
    let database = server.database();
    server.superuser_sql(&format!("ALTER ROLE {} CREATEDB", database.name()));
    let mut suite = Command::new(std::env::current_exe().unwrap());
    let output = suite
        .args(arguments)
        .env(POSTGRES, database.url())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}");
    assert!(!report.contains("ok. 0 passed"), "{report}");
    let log = server.log();
    assert!(!log.contains("deadlock detected"), "{log}");
}

/// Makes an empty database beside the one at `url`, and gives its URL.
pub(crate) fn new_database(url: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!(
        "suite_{}_{}",
        std::process::id(),
        COUNT.fetch_add(1, Relaxed)
    );
    let output = psql()
        .args([url, "-c", &format!("CREATE DATABASE {name}")])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    format!("{}/{name}", url.rsplit_once('/').unwrap().0)
}
