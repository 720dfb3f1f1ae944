//! `Store`, the public type of any store.

use std::fmt;

#[cfg(feature = "sqlite")]
use std::path::Path;
use std::sync::Arc;
#[cfg(feature = "postgres")]
use std::time::Duration;
use std::time::SystemTime;

use super::broker::Broker;
use super::clock::Clock;
#[cfg(feature = "postgres")]
use super::postgres::{PostgresStore, Settings};
#[cfg(feature = "sqlite")]
use super::sqlite::SqliteStore;
use crate::backend::Backend;
use pocketflow_core::base::Error;

/// Where durable runs are kept: a SQLite file, or a Postgres database. Clones share its connections, which have threads of their own;
/// concurrent runs and items share commits.
///
/// A saved step survives a power cut. Dropping the last clone waits for the store to be closed.
#[derive(Clone)]
pub struct Store(Arc<dyn Backend>, Arc<Broker>);

impl Store {
    /// Opens the SQLite file at `path`, or creates it, readable by its owner only. Several
    /// processes may use one file, as long as it is on a local disk. A store in an older format is
    /// migrated. The path `":memory:"` gives a new store in memory, which has no files and lasts
    /// as long as its clones.
    ///
    /// A file that is not a store, is damaged, is read-only, has a newer format or is on a shared
    /// file system, such as NFS or a folder that Docker Desktop mounts from its host, gives a
    /// [`Store`](crate::ErrorKind::Store) error, and is left as it was. Damage deep inside a file shows
    /// when that part is read. A database's address gives that error too, and is not shown in it.
    #[cfg(feature = "sqlite")]
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        open_with_clock(path, SystemTime::now)
    }

    /// Connects to a PostgreSQL database, which any number of machines may share. `url` means what
    /// it means to `psql`. On first use it makes the schema `pocketflow` there.
    ///
    /// A database that cannot be reached, or whose schema has a newer format, gives a
    /// [`Store`](crate::ErrorKind::Store) error. Connections that are cut later are made again.
    #[cfg(feature = "postgres")]
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, Error> {
        connect_with(url.as_ref(), None::<fn() -> SystemTime>, LEASE).await
    }

    fn new(backend: Arc<dyn Backend>) -> Self {
        Self(Arc::clone(&backend), Arc::new(Broker::new(backend)))
    }

    pub(crate) fn broker(&self) -> &Arc<Broker> {
        &self.1
    }

    pub(crate) fn into_backend(self) -> Arc<dyn Backend> {
        self.0
    }
}

/// Opens a store that takes the time from `now`, for the library's own tests.
#[cfg(feature = "sqlite")]
#[doc(hidden)]
pub fn open_with_clock(
    path: impl AsRef<Path>,
    now: impl Fn() -> SystemTime + Send + Sync + 'static,
) -> Result<Store, Error> {
    let store = SqliteStore::open(path.as_ref(), Clock::new(now))?;
    Ok(Store::new(Arc::new(store)))
}

/// How long after its last sign of life a machine loses its runs.
#[cfg(feature = "postgres")]
const LEASE: Duration = Duration::from_secs(20);

/// Connects a store that may take the time from `now`, for the library's own tests.
#[cfg(feature = "postgres")]
#[doc(hidden)]
pub async fn connect_with(
    url: &str,
    now: Option<impl Fn() -> SystemTime + Send + Sync + 'static>,
    lease: Duration,
) -> Result<Store, Error> {
    let clock = now.map(Clock::new);
    let settings = Settings {
        clock,
        lease,
        creates: true,
    };
    let store = PostgresStore::connect(url, settings).await?;
    Ok(Store::new(Arc::new(store)))
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
