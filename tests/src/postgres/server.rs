//! A PostgreSQL server.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::certificates::{Authority, Identity};
use super::daemon::{Daemon, despite_taken_ports, free_port};
use super::folder::Folder;
use super::programs::{program, psql, run};

/// The superuser comes in by the socket, which only the folder's owner and root can reach.
const SUPERUSER_RULE: &str = "local all,replication postgres trust";
const RULES: &str = "local all all scram-sha-256\nhost all all 127.0.0.1/32 scram-sha-256";

const SETTINGS: &str = "
listen_addresses = '127.0.0.1'
fsync = off
shared_buffers = 32MB
max_connections = 300
password_encryption = 'scram-sha-256'
";

const READY: &str = "ready to accept connections";
const READY_TO_READ: &str = "ready to accept read";

/// Its clones are handles to the same server.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    // It comes first, so that it stops before its folder is removed.
    daemon: Mutex<Option<Daemon>>,
    folder: Folder,
    port: u16,
}

/// How a server stops, in the words of `pg_ctl`.
#[derive(Clone, Copy, Debug)]
pub enum Shutdown {
    /// It ends every session, and writes a checkpoint.
    Fast,
    /// It stops as in a crash, and recovers from its log at the next start.
    Immediate,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// `settings` are lines of `postgresql.conf`, such as `fsync = on`.
    pub fn start_with(settings: &str) -> Self {
        let folder = Folder::new();
        let mut initdb = program("initdb");
        initdb.args(["--pgdata=data", "--username=postgres", "--no-sync"]);
        run(folder.enter(initdb.args(["--encoding=UTF8", "--locale=C"])));
        folder.write("data/postgresql.conf", [SETTINGS, settings].concat());
        folder.write("data/pg_hba.conf", format!("{SUPERUSER_RULE}\n{RULES}\n"));
        let (daemon, port) = despite_taken_ports(|| {
            let port = free_port();
            Ok((launch(&folder, port, READY)?, port))
        });
        Self(Arc::new(Shared {
            daemon: Mutex::new(Some(daemon)),
            folder,
            port,
        }))
    }

    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// The folder that holds the Unix socket.
    pub fn socket_folder(&self) -> &Path {
        self.0.folder.path()
    }

    /// All that the server has logged.
    pub fn log(&self) -> String {
        let log = fs::read(self.0.folder.path().join("log")).unwrap();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// Runs SQL as the superuser. Each row is a line, with `|` between its columns.
    #[track_caller]
    pub fn superuser_sql(&self, sql: &str) -> String {
        let mut psql = psql();
        psql.arg("--host").arg(self.socket_folder());
        psql.arg(format!("--port={}", self.port()));
        run(psql.args(["--username=postgres", "--command", sql]))
    }

    pub fn stop(&self, shutdown: Shutdown) {
        if let Some(mut daemon) = self.0.daemon.lock().unwrap().take() {
            daemon.stop(match shutdown {
                Shutdown::Fast => "INT",
                Shutdown::Immediate => "QUIT",
            });
        }
    }

    /// Starts a stopped server on the same port, and waits until it accepts connections.
    pub fn start_again(&self) {
        let mut daemon = self.0.daemon.lock().unwrap();
        let launch = || launch(&self.0.folder, self.port(), READY);
        daemon.get_or_insert_with(|| despite_taken_ports(launch));
    }

    pub fn restart(&self, shutdown: Shutdown) {
        self.stop(shutdown);
        self.start_again();
    }

    /// Makes a standby that has all commits so far, and is cut off from any later one.
    pub fn add_lagging_standby(&self) {
        let mut backup = program("pg_basebackup");
        backup.args(["--pgdata=standby", "--checkpoint=fast", "--no-sync"]);
        backup.arg("--host").arg(self.socket_folder());
        backup.arg(format!("--port={}", self.port()));
        run(self.0.folder.enter(backup.arg("--username=postgres")));
        self.0.folder.write("standby/standby.signal", "");
    }

    /// Crashes the primary, and gives its address to the standby, which only reads until it is promoted.
    pub fn fail_over(&self) {
        self.stop(Shutdown::Immediate);
        let folder = &self.0.folder;
        fs::remove_dir_all(folder.path().join("data")).unwrap();
        fs::rename(folder.path().join("standby"), folder.path().join("data")).unwrap();
        let standby = despite_taken_ports(|| launch(folder, self.port(), READY_TO_READ));
        *self.0.daemon.lock().unwrap() = Some(standby);
        assert_eq!(self.superuser_sql("SELECT pg_promote(true, 120)"), "t");
    }

    /// Restarts with `rules` as the lines of `pg_hba.conf`. The superuser keeps its way in.
    pub fn admit(&self, rules: &str) {
        let rules = format!("{SUPERUSER_RULE}\n{rules}\n");
        self.0.folder.write("data/pg_hba.conf", rules);
        self.restart(Shutdown::Fast);
    }

    /// Restarts with TLS. It shows `identity`, and accepts the client certificates of `clients`.
    pub fn enable_tls(&self, identity: &Identity, clients: &Authority) {
        for (name, source) in [
            ("data/server.crt", &identity.certificate),
            ("data/server.key", &identity.key),
            ("data/root.crt", &clients.certificate()),
        ] {
            self.0.folder.write(name, fs::read(source).unwrap());
        }
        self.superuser_sql("ALTER SYSTEM SET ssl = on");
        self.superuser_sql("ALTER SYSTEM SET ssl_ca_file = 'root.crt'");
        self.restart(Shutdown::Fast);
    }
}

fn launch(folder: &Folder, port: u16, ready: &str) -> Result<Daemon, String> {
    let mut postgres = program("postgres");
    postgres.args(["-D", "data", "-p", &port.to_string(), "-k"]);
    Daemon::start(folder, postgres.arg(folder.path()), ready)
}
