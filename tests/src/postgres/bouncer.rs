//! A PgBouncer in transaction mode.

use super::daemon::{Daemon, despite_taken_ports, free_port};
use super::database::Database;
use super::folder::Folder;
use super::programs::program;

pub struct Bouncer {
    // It comes first, so that it stops before its folder is removed.
    daemon: Daemon,
    _folder: Folder,
    database: Database,
    port: u16,
}

impl Database {
    /// Puts a PgBouncer in transaction mode in front of the database, and of its owner's others.
    pub fn bouncer(&self) -> Bouncer {
        let folder = Folder::new();
        let (name, server_port) = (self.name(), self.server().port());
        folder.write("users", format!("\"{name}\" \"{}\"\n", Self::PASSWORD));
        let (daemon, port) = despite_taken_ports(|| {
            let port = free_port();
            // A small pool that is used in turn shows up any reliance on a session.
            let settings = format!(
                "[databases]\n\
                 * = host=127.0.0.1 port={server_port}\n\
                 [pgbouncer]\n\
                 listen_addr = 127.0.0.1\n\
                 listen_port = {port}\n\
                 unix_socket_dir =\n\
                 auth_type = scram-sha-256\n\
                 auth_file = users\n\
                 pool_mode = transaction\n\
                 default_pool_size = 4\n\
                 max_client_conn = 1000\n\
                 server_idle_timeout = 2\n\
                 server_round_robin = 1\n\
                 server_login_retry = 1\n"
            );
            folder.write("pgbouncer.ini", settings);
            let mut pgbouncer = program("pgbouncer");
            let daemon = Daemon::start(&folder, pgbouncer.arg("pgbouncer.ini"), "process up")?;
            Ok((daemon, port))
        });
        Bouncer {
            daemon,
            _folder: folder,
            database: self.clone(),
            port,
        }
    }
}

impl Bouncer {
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        self.database.url_at(self.port)
    }
}

/// A PgBouncer ignores `QUIT` if the tests were started in the background of a script.
impl Drop for Bouncer {
    fn drop(&mut self) {
        self.daemon.stop("KILL");
    }
}
