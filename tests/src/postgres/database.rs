//! An empty database, with an owner of its own.

use std::sync::atomic::{AtomicU32, Ordering};

use super::programs::{psql, run, try_run};
use super::server::Server;

/// It keeps its server running.
#[derive(Clone)]
pub struct Database {
    server: Server,
    name: String,
}

impl Server {
    /// Makes an empty database, whose owner is a new role that is no superuser.
    pub fn database(&self) -> Database {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let password = Database::PASSWORD;
        self.superuser_sql(&format!("CREATE ROLE {name} LOGIN PASSWORD '{password}'"));
        self.superuser_sql(&format!("CREATE DATABASE {name} OWNER {name}"));
        let server = self.clone();
        Database { server, name }
    }

    /// Makes a database from a dump in `tests/fixtures`.
    pub fn restore(&self, dump: &str) -> Database {
        let database = self.database();
        let dump = format!("{}/fixtures/{dump}", env!("CARGO_MANIFEST_DIR"));
        run(psql().args([&database.url(), "--file", &dump]));
        database
    }
}

impl Database {
    /// The password of every owner.
    pub const PASSWORD: &str = "open-sesame";

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The name of the database, and also of its owner.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn url(&self) -> String {
        self.url_at(self.server.port())
    }

    /// The URL through a proxy on another loopback port.
    pub fn url_at(&self, port: u16) -> String {
        let (name, password) = (&self.name, Self::PASSWORD);
        format!("postgres://{name}:{password}@127.0.0.1:{port}/{name}")
    }

    /// Runs SQL as the owner. Each row is a line, with `|` between its columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        run(psql().args([&self.url(), "--command", sql]))
    }

    /// Like [`sql`](Self::sql), but returns the error.
    pub fn try_sql(&self, sql: &str) -> Result<String, String> {
        try_run(psql().args([&self.url(), "--command", sql]))
    }
}
