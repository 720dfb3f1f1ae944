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
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fmt, io, iter};

use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Config, NoTls};

use self::parameters::{Environment, Host, Parameters};
use self::tls::Tls;
use super::cancel::Route;
use super::session::Session;
use super::trouble::{Failed, Trouble};
use crate::store::fault::Fault;

/// It displays as `postgres://user@host:port/database`, and never with a password.
pub(super) struct Address {
    hosts: Vec<Host>,
    /// The settings that are the same for every host.
    config: Config,
    password_file: PathBuf,
    tls: Tls,
    /// Whether the user has left `connect_timeout` alone, so that a slow server may be given longer.
    waits_for_slow_servers: bool,
    /// How often a server has been found to take no writes.
    failovers: AtomicU64,
}

/// Why no host gave a connection.
pub(super) struct Unreached {
    /// Its message tells what happened at each host.
    pub(super) failed: Failed,
    /// Whether a server may be about to wake. If not, nothing is known to be at this address.
    pub(super) may_wake: bool,
    /// Whether no host answered at all in the time that it was given.
    pub(super) was_slow: bool,
}

/// The error has a message for the user.
type Tried<T> = Result<T, (String, Next)>;

/// What is worth trying after a failure.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    /// The same server, with TLS switched on or off.
    OtherMode,
    OtherHost,
    /// Another host, or this one later, since it says that it cannot serve just now.
    Later,
    /// Another host, or this one with more time.
    Longer,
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
            waits_for_slow_servers: parameters.text("connect_timeout").is_none(),
            failovers: AtomicU64::new(0),
        })
    }

    /// A connection that was made at a lower count may be to an old primary.
    pub(super) fn failovers(&self) -> u64 {
        self.failovers.load(Relaxed)
    }

    /// Makes every connection look for the writable host before its next statement.
    pub(super) fn note_failover(&self) -> u64 {
        self.failovers.fetch_add(1, Relaxed) + 1
    }

    /// Tries the hosts in order, from the first. Each gets `stretch` times the default timeout.
    /// The connection's task is spawned on the current runtime.
    pub(super) async fn connect(&self, stretch: u32) -> Result<Session, Unreached> {
        let mut config = self.config.clone();
        if let (Some(&limit), true) = (config.get_connect_timeout(), self.waits_for_slow_servers) {
            config.connect_timeout(limit * stretch);
        }
        if self.failovers() > 0 && config.get_target_session_attrs() == TargetSessionAttrs::Any {
            let mut writable = config.clone();
            writable.target_session_attrs(TargetSessionAttrs::ReadWrite);
            // While no host takes writes, any will do for reads.
            if let Ok(session) = self.try_hosts(&writable).await {
                return Ok(session);
            }
        }
        self.try_hosts(&config).await
    }

    async fn try_hosts(&self, config: &Config) -> Result<Session, Unreached> {
        let limit = *config.get_connect_timeout().unwrap_or(&Duration::MAX);
        let (mut messages, mut nexts) = (Vec::new(), Vec::new());
        'hosts: for host in &self.hosts {
            let mut note = |message: &str| messages.push(format!("at {host}: {message}"));
            let ips = in_time(limit, resolve(host)).await;
            let ips = ips.inspect_err(|(message, _)| note(message));
            let mut config = config.clone();
            config.host(&host.name).port(host.port);
            if let Err(warning) = passfile::fill_in(&mut config, &self.password_file, host) {
                note(&warning);
            }
            for ip in ips.unwrap_or_default() {
                for &mode in self.tls.attempts(host) {
                    let attempt = self.attempt(config.clone(), host, ip, mode);
                    let (message, next) = match in_time(limit, attempt).await {
                        Ok(session) => return Ok(session),
                        Err(failure) => failure,
                    };
                    note(&message);
                    nexts.push(next);
                    match next {
                        Next::OtherMode => {}
                        Next::OtherHost | Next::Later | Next::Longer => break,
                        Next::Nothing => break 'hosts,
                    }
                }
            }
        }
        messages.dedup();
        let is_refused = nexts.contains(&Next::Nothing);
        let is_slow = |next: &Next| *next == Next::Longer && self.waits_for_slow_servers;
        Err(Unreached {
            failed: Failed {
                trouble: match is_refused {
                    true => Trouble::Store,
                    false => Trouble::Outage,
                },
                message: messages.join("; "),
            },
            may_wake: !is_refused && (nexts.contains(&Next::Later) || nexts.iter().any(is_slow)),
            was_slow: !nexts.is_empty() && nexts.iter().all(is_slow),
        })
    }

    async fn attempt(
        &self,
        mut config: Config,
        host: &Host,
        ip: Option<IpAddr>,
        mode: SslMode,
    ) -> Tried<Session> {
        if let Some(ip) = ip {
            config.hostaddr(ip);
        }
        config.ssl_mode(mode);
        let route = |tls| Route {
            host: host.name.clone(),
            ip,
            port: host.port,
            tls,
        };
        if mode == SslMode::Disable {
            let opened = config.connect(NoTls).await.map_err(explain)?;
            return Ok(Session::new(opened, route(None)));
        }
        let connector = self.tls.connector().map_err(|why| (why, Next::OtherMode))?;
        let opened = config.connect(connector.clone()).await.map_err(explain)?;
        Ok(Session::new(opened, route(Some(connector))))
    }
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = Tried<T>>) -> Tried<T> {
    let late = || format!("no answer in {limit:?} (`connect_timeout`)");
    let result = tokio::time::timeout(limit, work).await;
    result.map_err(|_| (late(), Next::Longer))?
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
            _ if Trouble::of(&error) == Trouble::Outage => Next::Later,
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
