//! Tries the hosts in turn, with and without TLS as `sslmode` allows.
//!
//! `tokio-postgres` can try several hosts too, but with one password for all, and with no limit on
//! the time that a silent server takes.

use std::error::Error as _;
use std::io;
use std::iter::successors;
use std::net::IpAddr;
use std::time::Duration;

use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, NoTls};

use super::environment::Environment;
use super::hosts::Host;
use super::login::Login;
use super::parameters::Parameters;
use super::tls::Tls;

pub(super) struct Dialer {
    tls: Tls,
    timeout: Duration,
}

struct Failure {
    message: String,
    next: Next,
}

/// What is worth trying after a failure.
#[derive(PartialEq)]
enum Next {
    /// The same server, with TLS switched on or off.
    OtherMode,
    OtherHost,
    /// A server has refused the login.
    Nothing,
}

impl Dialer {
    pub(super) fn new(parameters: &Parameters, environment: &Environment) -> Result<Self, String> {
        Ok(Self {
            tls: Tls::new(parameters, environment)?,
            timeout: match parameters.number("connect_timeout", 5)? {
                0 => Duration::MAX,
                seconds => Duration::from_secs(seconds.into()),
            },
        })
    }

    /// The error tells what happened at each host.
    pub(super) async fn dial(&self, hosts: &[Host], login: &Login) -> Result<Client, String> {
        let mut messages = Vec::new();
        'hosts: for host in hosts {
            let mut note = |message: &str| messages.push(format!("at {host}: {message}"));
            let addresses = self.in_time(host.resolve()).await;
            let addresses = addresses.inspect_err(|failure| note(&failure.message));
            let (config, warning) = login.config_for(host);
            if let Some(warning) = warning {
                note(&warning);
            }
            for address in addresses.unwrap_or_default() {
                for &mode in self.tls.attempts(host) {
                    let attempt = self.attempt(config.clone(), address, mode);
                    let failure = match self.in_time(attempt).await {
                        Ok(client) => return Ok(client),
                        Err(failure) => failure,
                    };
                    note(&failure.message);
                    match failure.next {
                        Next::OtherMode => {}
                        Next::OtherHost => break,
                        Next::Nothing => break 'hosts,
                    }
                }
            }
        }
        messages.dedup();
        Err(messages.join("; "))
    }

    async fn attempt(
        &self,
        mut config: Config,
        address: Option<IpAddr>,
        mode: SslMode,
    ) -> Result<Client, Failure> {
        if let Some(address) = address {
            config.hostaddr(address);
        }
        config.ssl_mode(mode);
        if mode == SslMode::Disable {
            let (client, connection) = config.connect(NoTls).await?;
            tokio::spawn(connection);
            return Ok(client);
        }
        let connector = self.tls.connector().map_err(|message| {
            let next = Next::OtherMode;
            Failure { message, next }
        })?;
        let (client, connection) = config.connect(connector).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    async fn in_time<T, E: Into<Failure>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failure> {
        let late = |_| Failure {
            message: format!("no answer in {:?} (`connect_timeout`)", self.timeout),
            next: Next::OtherHost,
        };
        let result = tokio::time::timeout(self.timeout, work).await;
        result.map_err(late)?.map_err(Into::into)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let (message, next) = (error.to_string(), Next::OtherHost);
        Self { message, next }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            let next = match *refusal.code() {
                // These are how `pg_hba.conf` and PgBouncer ask for TLS, or for none.
                SqlState::INVALID_AUTHORIZATION_SPECIFICATION | SqlState::PROTOCOL_VIOLATION => {
                    Next::OtherMode
                }
                SqlState::CANNOT_CONNECT_NOW => Next::OtherHost,
                _ => Next::Nothing,
            };
            let message = refusal.message().to_owned();
            return Self { message, next };
        }
        // The error itself gives only its kind, such as "error connecting to server".
        let causes = || successors(error.source(), |&cause| cause.source());
        let is_of_tls = causes()
            .filter_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref())
            .any(|cause| cause.is::<rustls::Error>());
        Self {
            message: causes().fold(error.to_string(), |all, cause| format!("{all}: {cause}")),
            next: if is_of_tls {
                Next::OtherMode
            } else {
                Next::OtherHost
            },
        }
    }
}
