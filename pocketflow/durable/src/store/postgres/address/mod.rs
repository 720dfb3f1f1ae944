//! Where a database is, and how to connect to it.
//!
//! `tokio-postgres` gets one IP address at a time. Given them all, it would send one password to
//! every host, wait for ever on a silent server, and report only the last failure.

mod parameters;
mod passfile;
mod syntax;
#[cfg(test)]
mod tests;
mod tls;

use std::error::Error as _;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io, iter};

use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, NoTls};

use self::parameters::{Environment, Host, Parameters};
use self::tls::Tls;
use crate::store::fault::Fault;

/// It displays as `postgres://user@host:port/database`, and never with a password.
pub(super) struct Address {
    hosts: Vec<Host>,
    /// The settings that are the same for every host.
    config: Config,
    password_file: PathBuf,
    tls: Tls,
}

/// The error has a message for the user.
type Tried<T> = Result<T, (String, Next)>;

/// What is worth trying after a failure.
enum Next {
    /// The same server, with TLS switched on or off.
    OtherMode,
    OtherHost,
    /// A server has refused the login.
    Nothing,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, Fault> {
        Self::parse_in(url, Environment::of_process()).map_err(Fault::broken)
    }

    fn parse_in(url: &str, environment: Environment) -> Result<Self, String> {
        let parameters = Parameters::new(url, environment)?;
        let passfile = if cfg!(windows) {
            "postgresql/pgpass.conf"
        } else {
            ".pgpass"
        };
        Ok(Self {
            hosts: parameters.hosts()?,
            config: parameters.config()?,
            password_file: parameters.file("passfile", passfile),
            tls: Tls::new(&parameters)?,
        })
    }

    /// Tries the hosts in order, from the first. The error tells what happened at each.
    /// The connection's task is spawned on the current runtime.
    pub(super) async fn connect(&self) -> Result<Client, Fault> {
        let mut messages = Vec::new();
        'hosts: for host in &self.hosts {
            let mut note = |message: &str| messages.push(format!("at {host}: {message}"));
            let ips = self.in_time(resolve(host)).await;
            let ips = ips.inspect_err(|(message, _)| note(message));
            let mut config = self.config.clone();
            config.host(&host.name).port(host.port);
            if let Err(warning) = passfile::fill_in(&mut config, &self.password_file, host) {
                note(&warning);
            }
            for ip in ips.unwrap_or_default() {
                for &mode in self.tls.attempts(host) {
                    let attempt = self.attempt(config.clone(), ip, mode);
                    let (message, next) = match self.in_time(attempt).await {
                        Ok(client) => return Ok(client),
                        Err(failure) => failure,
                    };
                    note(&message);
                    match next {
                        Next::OtherMode => {}
                        Next::OtherHost => break,
                        Next::Nothing => break 'hosts,
                    }
                }
            }
        }
        messages.dedup();
        Err(Fault::broken(messages.join("; ")))
    }

    async fn attempt(
        &self,
        mut config: Config,
        ip: Option<IpAddr>,
        mode: SslMode,
    ) -> Tried<Client> {
        if let Some(ip) = ip {
            config.hostaddr(ip);
        }
        config.ssl_mode(mode);
        if mode == SslMode::Disable {
            let (client, connection) = config.connect(NoTls).await.map_err(explain)?;
            tokio::spawn(connection);
            return Ok(client);
        }
        let connector = self.tls.connector().map_err(|why| (why, Next::OtherMode))?;
        let (client, connection) = config.connect(connector).await.map_err(explain)?;
        tokio::spawn(connection);
        Ok(client)
    }

    async fn in_time<T>(&self, work: impl Future<Output = Tried<T>>) -> Tried<T> {
        let limit = *self.config.get_connect_timeout().unwrap_or(&Duration::MAX);
        let late = || format!("no answer in {limit:?} (`connect_timeout`)");
        let result = tokio::time::timeout(limit, work).await;
        result.map_err(|_| (late(), Next::OtherHost))?
    }
}

/// The host's IP addresses in the order to try, or one `None` for a Unix socket.
async fn resolve(host: &Host) -> Tried<Vec<Option<IpAddr>>> {
    if host.ip.is_some() || host.is_socket() {
        return Ok(vec![host.ip]);
    }
    let found = tokio::net::lookup_host((host.name.as_str(), host.port)).await;
    let found = found.map_err(|error| (error.to_string(), Next::OtherHost))?;
    Ok(found.map(|address| Some(address.ip())).collect())
}

fn explain(error: tokio_postgres::Error) -> (String, Next) {
    if let Some(refusal) = error.as_db_error() {
        let next = match *refusal.code() {
            // These are how `pg_hba.conf` and PgBouncer ask for TLS, or for none.
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION => Next::OtherMode,
            SqlState::PROTOCOL_VIOLATION => Next::OtherMode,
            SqlState::CANNOT_CONNECT_NOW => Next::OtherHost,
            _ => Next::Nothing,
        };
        return (refusal.message().to_owned(), next);
    }
    // The error itself gives only its kind, such as "error connecting to server".
    let causes = || iter::successors(error.source(), |&cause| cause.source());
    let message = causes().fold(error.to_string(), |all, cause| format!("{all}: {cause}"));
    let of_tls =
        causes().find_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref());
    match of_tls.map(tls::advice) {
        // `psql` may use TLS with this certificate, so `prefer` must not quietly do without.
        Some(Some(advice)) => (format!("{message}: {advice}"), Next::OtherHost),
        Some(None) => (message, Next::OtherMode),
        None => (message, Next::OtherHost),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.hosts.iter().map(Host::to_string).collect();
        let user = self.config.get_user().unwrap_or_default();
        let database = self.config.get_dbname().unwrap_or_default();
        write!(f, "postgres://{user}@{}/{database}", hosts.join(","))
    }
}
