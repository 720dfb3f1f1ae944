//! Where a database is and how to reach it, from a URL as `psql` reads it.
//!
//! `tokio-postgres` reads URLs too, but refuses `sslrootcert` and half of the values of `sslmode`,
//! and does not tell what a URL leaves to the environment.
//! No error here quotes a value that it refuses, since a slip can put a password anywhere.

mod dial;
mod environment;
mod hosts;
mod login;
mod parameters;
mod passfile;
mod syntax;
#[cfg(test)]
mod tests;
mod tls;

use std::fmt;

use tokio_postgres::Client;

use self::dial::Dialer;
use self::environment::Environment;
use self::hosts::Host;
use self::login::Login;
use self::parameters::Parameters;
use crate::store::fault::Fault;

/// It displays as `postgres://user@host:port/database`, and never with a password.
pub(super) struct Address {
    hosts: Vec<Host>,
    login: Login,
    dialer: Dialer,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, Fault> {
        Self::parse_in(url, &Environment::of_process()).map_err(Fault::broken)
    }

    fn parse_in(url: &str, environment: &Environment) -> Result<Self, String> {
        let parameters = Parameters::new(url, environment)?;
        Ok(Self {
            hosts: hosts::list(&parameters)?,
            login: Login::new(&parameters, environment)?,
            dialer: Dialer::new(&parameters, environment)?,
        })
    }

    /// Tries each host once, each of its addresses for at most `connect_timeout`.
    /// The connection's task is spawned on the current runtime.
    pub(super) async fn connect(&self) -> Result<Client, Fault> {
        let dialed = self.dialer.dial(&self.hosts, &self.login).await;
        dialed.map_err(Fault::broken)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.hosts.iter().map(Host::to_string).collect();
        let (user, database) = (self.login.user(), self.login.database());
        write!(f, "postgres://{user}@{}/{database}", hosts.join(","))
    }
}
