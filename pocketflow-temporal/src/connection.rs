//! Connecting to a Temporal server.

use std::fmt;

use pocketflow::__private::remote::Saved;
use pocketflow::{Action, Error};

use crate::client::Client;
use crate::settings::Settings;
use crate::worker::Worker;

/// A connection to a Temporal server. Clones share it.
#[derive(Clone)]
pub struct Temporal {
    settings: Settings,
    client: temporalio_client::Client,
}

impl Temporal {
    /// Connects as Temporal's own tools do: by `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`,
    /// `TEMPORAL_API_KEY`, `TEMPORAL_TLS*` and the profile in `temporal.toml`. With none of them,
    /// that is the namespace `default` at `localhost:7233`.
    pub async fn connect() -> Result<Self, Error> {
        Self::open(Settings::load()?).await
    }

    /// The same, but to `address`, such as `127.0.0.1:7233`.
    pub async fn connect_to(address: impl AsRef<str>) -> Result<Self, Error> {
        Self::open(Settings::load()?.with_address(address.as_ref())?).await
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

// This is not derived, because the settings may hold an API key.
impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal")
            .field("address", &self.settings.address())
            .finish_non_exhaustive()
    }
}
