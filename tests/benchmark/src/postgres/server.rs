//! A PostgreSQL server of the benchmark's own, on a free loopback port.

use std::fs;
use std::net::TcpListener;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use uuid::Uuid;

use super::folder::Folder;
use crate::command::output;

const PATIENCE: Duration = Duration::from_secs(60);

/// The last two are its defaults, as is every other setting.
const SETTINGS: [&str; 5] = [
    "--listen_addresses=127.0.0.1",
    "--unix_socket_directories=",
    "--max_connections=200",
    "--fsync=on",
    "--synchronous_commit=on",
];

pub struct Server {
    process: Child,
    folder: Folder,
    port: u16,
    password: String,
}

impl Server {
    pub fn start() -> Result<Self> {
        let (folder, password) = (Folder::new()?, Uuid::new_v4().to_string());
        folder.write("password", &password)?;
        let mut initdb = folder.program("initdb");
        initdb.args(["--username=postgres", "--pwfile=password"]);
        output(initdb.args(["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]))?;

        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let log = folder.path().join("log");
        let mut postgres = folder.program("postgres");
        postgres.args(SETTINGS).arg(format!("--port={port}"));
        let process = postgres.stderr(fs::File::create(&log)?).spawn()?;
        let mut server = Self {
            process,
            folder,
            port,
            password,
        };
        let started = Instant::now();
        loop {
            let log = fs::read_to_string(&log)?;
            if log.contains("ready to accept connections") {
                return Ok(server);
            }
            let is_starting = server.process.try_wait()?.is_none() && started.elapsed() < PATIENCE;
            ensure!(is_starting, "PostgreSQL did not start: {log}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Gives the URL of an empty database, and drops the last one, so that no contender pays for
    /// the vacuums or checkpoints of another.
    pub fn fresh_database(&self) -> Result<String> {
        let mut psql = self.folder.program("psql");
        psql.args([
            "--no-psqlrc",
            "--set=ON_ERROR_STOP=1",
            &self.url("postgres"),
        ]);
        psql.args(["--command", "DROP DATABASE IF EXISTS compare WITH (FORCE)"]);
        psql.args(["--command", "CREATE DATABASE compare"]);
        output(psql.args(["--command", "CHECKPOINT"]))?;
        Ok(self.url("compare"))
    }

    pub fn url(&self, database: &str) -> String {
        let Self { password, port, .. } = self;
        format!("postgresql://postgres:{password}@127.0.0.1:{port}/{database}?sslmode=disable")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut stop = self.folder.program("pg_ctl");
        if output(stop.args(["stop", "--mode=immediate"])).is_err() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}
