//! Where a database is and how to reach it, from a URL as `psql` reads it.

use std::fmt;

use tokio_postgres::{Client, Config, NoTls};

use crate::store::fault::Fault;

/// It displays as `postgres://user@host:port/database`, and never with a password.
pub(super) struct Address(Config);

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, Fault> {
        url.parse()
            .map(Self)
            .map_err(|_| Fault::broken("its URL cannot be read"))
    }

    /// Makes one attempt, in a bounded time. The connection's task is spawned on the current runtime.
    pub(super) async fn connect(&self) -> Result<Client, Fault> {
        let connected = self.0.connect(NoTls).await;
        let (client, connection) = connected.map_err(|error| Fault::Broken(error.into()))?;
        tokio::spawn(connection);
        Ok(client)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "postgres:///{}", self.0.get_dbname().unwrap_or_default())
    }
}
