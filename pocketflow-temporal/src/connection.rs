//! Connecting to a Temporal server.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pocketflow::__private::remote::Saved;
use pocketflow::{Action, Error};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{ClientOptions, Connection, ConnectionOptions, Url};

use crate::client::Client;
use crate::fault::unavailable;
use crate::worker::Worker;

/// A connection to a Temporal server. Clones share it.
#[derive(Clone)]
pub struct Temporal {
    settings: Settings,
    client: temporalio_client::Client,
}

#[derive(Clone)]
pub(crate) struct Settings(ConnectionOptions, ClientOptions);

impl Temporal {
    /// Connects as Temporal's own tools do: by `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`,
    /// `TEMPORAL_API_KEY`, `TEMPORAL_TLS*` and the profile in `temporal.toml`. With none of them,
    /// that is the namespace `default` at `localhost:7233`.
    pub async fn connect() -> Result<Self, Error> {
        Self::open(Settings::load()?).await
    }

    /// The same, but to `address`, such as `127.0.0.1:7233`.
    pub async fn connect_to(address: impl AsRef<str>) -> Result<Self, Error> {
        let (address, mut settings) = (address.as_ref(), Settings::load()?);
        let scheme = match &settings.0.tls_options {
            _ if address.contains("://") => "",
            Some(_) => "https://",
            None => "http://",
        };
        settings.0.target = Url::parse(&format!("{scheme}{address}"))
            .map_err(|cause| unavailable(format_args!("{address:?} is not an address"), &cause))?;
        Self::open(settings).await
    }

    async fn open(settings: Settings) -> Result<Self, Error> {
        Ok(Self {
            client: settings.connect().await?,
            settings,
        })
    }

    /// A worker with no flows yet.
    pub fn worker(&self) -> Worker {
        Worker::new(self.settings.clone())
    }

    /// The runs of the flow that workers register as `name`, with its state and action.
    /// The state must be `Serialize` and `DeserializeOwned`.
    pub fn client<S: Saved + Send + 'static, A: Action>(
        &self,
        name: impl AsRef<str>,
    ) -> Client<S, A> {
        Client::new(self.client.clone(), name.as_ref())
    }
}

impl Settings {
    fn load() -> Result<Self, Error> {
        let (connection, client) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(|cause| unavailable("Temporal's settings cannot be read", &cause))?;
        Ok(Self(connection, client))
    }

    pub(crate) async fn connect(&self) -> Result<temporalio_client::Client, Error> {
        let what = format!("could not connect to Temporal at {}", self.address());
        let connection = Connection::connect(self.0.clone())
            .await
            .map_err(|cause| unavailable(&what, &cause))?;
        temporalio_client::Client::new(connection, self.1.clone())
            .map_err(|cause| unavailable(&what, &cause))
    }

    /// Without any password that the URL holds.
    fn address(&self) -> String {
        self.0.target.origin().ascii_serialization()
    }
}

/// A flow's task queue. With no `/` or quote in it, it is safe in a workflow's id and in a query.
pub(crate) fn task_queue(flow: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(flow, ESCAPED).to_string()
}

// Written out, so that it shows no key.
impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal")
            .field("address", &self.settings.address())
            .finish_non_exhaustive()
    }
}
