//! Where the Temporal server is, and how to connect to it.

use pocketflow::Error;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{ClientOptions, Connection, ConnectionOptions, Url};

use crate::fault::unavailable;
use crate::relay::relay;

#[derive(Clone)]
pub(crate) struct Settings {
    connection: ConnectionOptions,
    client: ClientOptions,
}

impl Settings {
    /// Reads Temporal's environment variables and the profile in `temporal.toml`.
    pub(crate) fn load() -> Result<Self, Error> {
        let (connection, client) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(|cause| unavailable("Temporal's settings cannot be read", &cause))?;
        Ok(Self { connection, client })
    }

    /// Replaces the server's address. If it has no scheme, the TLS settings decide on one.
    pub(crate) fn with_address(mut self, address: &str) -> Result<Self, Error> {
        let scheme = match &self.connection.tls_options {
            _ if address.contains("://") => "",
            Some(_) => "https://",
            None => "http://",
        };
        self.connection.target = Url::parse(&format!("{scheme}{address}"))
            .map_err(|cause| unavailable(format_args!("{address:?} is not an address"), &cause))?;
        Ok(self)
    }

    pub(crate) async fn connect(&self) -> Result<temporalio_client::Client, Error> {
        let what = format!("could not connect to Temporal at {}", self.address());
        let connection = Connection::connect(self.connection.clone())
            .await
            .map_err(|cause| unavailable(&what, &cause))?;
        temporalio_client::Client::new(connection, self.client.clone())
            .map_err(|cause| unavailable(&what, &cause))
    }

    /// Connects through the [`relay`].
    pub(crate) async fn connect_worker(&self) -> Result<temporalio_client::Client, Error> {
        let direct = self.connect().await?.connection().clone();
        let mut relayed = self.clone();
        relayed.connection.service_override = Some(relay(direct));
        // The direct connection does this, and the SDK refuses it beside an override.
        relayed.connection.dns_load_balancing = None;
        relayed.connect().await
    }

    /// The server's address for messages. It leaves out any password that the URL holds.
    pub(crate) fn address(&self) -> String {
        self.connection.target.origin().ascii_serialization()
    }
}
