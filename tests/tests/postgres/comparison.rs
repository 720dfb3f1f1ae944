//! Gives one address to `psql` and to the store, and asks the server's log how each came in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use pocketflow_tests::postgres::{Database, Server, psql};
use tempfile::TempDir;

/// How a client came in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Socket,
    Plain,
    Tls,
}

/// A database, and the home folder and the variables of its clients.
pub struct Comparison {
    pub database: Database,
    home: TempDir,
}

type Variables<'a> = [(&'a str, &'a str)];

impl Comparison {
    pub fn new() -> Self {
        let settings = "log_connections = on\nlog_line_prefix = '%h '\n";
        let server = Server::start_with(&format!("{settings}listen_addresses = localhost"));
        server.admit("local all all scram-sha-256\nhost all all all scram-sha-256");
        let (database, home) = (server.database(), TempDir::new().unwrap());
        Self { database, home }
    }

    pub fn server(&self) -> &Server {
        self.database.server()
    }

    /// Writes a file in the home folder, with permissions such as `0o600`.
    pub fn write(&self, name: &str, mode: u32, contents: impl AsRef<[u8]>) -> PathBuf {
        let file = self.home.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, contents).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
        file
    }

    /// Fills in `{name}`, `{password}`, `{port}`, `{socket}`, `{encoded socket}`, `{home}` and `{url}`.
    pub fn expand(&self, text: &str) -> String {
        let socket = self.server().socket_folder().to_str().unwrap();
        text.replace("{url}", &self.database.url())
            .replace("{name}", self.database.name())
            .replace("{password}", Database::PASSWORD)
            .replace("{port}", &self.server().port().to_string())
            .replace("{socket}", socket)
            .replace("{encoded socket}", &socket.replace('/', "%2F"))
            .replace("{home}", self.home.path().to_str().unwrap())
    }

    /// How `psql` comes in, or what it prints if it cannot.
    pub fn psql(&self, address: &str, variables: &Variables) -> Result<Way, String> {
        let mut psql = psql();
        psql.args(["--command=", "--dbname"]);
        self.run(psql, address, variables).0
    }

    /// How the store comes in, or its error. Either way, it must show no password.
    #[track_caller]
    pub fn store(&self, address: &str, variables: &Variables) -> Result<Way, String> {
        let mut child = Command::new(env!("CARGO_BIN_EXE_child"));
        child.arg("connect").env_clear();
        let (way, printed) = self.run(child, address, variables);
        assert!(printed.contains("Postgres") || printed.contains("postgres://"));
        // Every password in these tests, right or wrong, has this word in it.
        assert!(!printed.contains("sesame"), "{address}: {printed}");
        way
    }

    #[track_caller]
    pub fn both_connect(&self, address: &str, variables: &Variables, way: Way) {
        assert_eq!(self.psql(address, variables), Ok(way), "psql: {address}");
        assert_eq!(self.store(address, variables), Ok(way), "store: {address}");
    }

    /// The store's error must hold `why`.
    #[track_caller]
    pub fn both_fail(&self, address: &str, variables: &Variables, why: &str) {
        let way = self.psql(address, variables);
        assert!(way.is_err(), "psql: {address}: {way:?}");
        self.store_fails(address, variables, why);
    }

    #[track_caller]
    pub fn store_fails(&self, address: &str, variables: &Variables, why: &str) {
        let way = self.store(address, variables);
        let is_explained = way.as_ref().is_err_and(|error| error.contains(why));
        assert!(is_explained, "store: {address}: {way:?}");
    }

    /// Also gives all that the client printed.
    fn run(
        &self,
        mut client: Command,
        address: &str,
        variables: &Variables,
    ) -> (Result<Way, String>, String) {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mark = format!("client-{}.", COUNT.fetch_add(1, Ordering::Relaxed));
        client.arg(self.expand(address)).env("PGAPPNAME", &mark);
        // An address that names no host must not reach a server of the machine's own.
        client.env("HOME", self.home.path());
        client.env("PGHOST", self.home.path());
        client.envs(variables.iter().map(|(name, to)| (name, self.expand(to))));
        let output = client.output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if !output.status.success() {
            return (Err(printed.clone()), printed);
        }
        let log = self.server().log();
        let line = log.lines().find(|line| line.contains(&mark));
        let way = match line.unwrap_or_else(|| panic!("{address} reached another server")) {
            line if line.starts_with("[local]") => Way::Socket,
            line if line.contains("SSL enabled") => Way::Tls,
            _ => Way::Plain,
        };
        (Ok(way), printed)
    }
}
