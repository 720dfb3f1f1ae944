//! `Store`, the public type of any store.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::clock::Clock;
use super::sqlite::SqliteStore;
use crate::base::Error;
use crate::durable::backend::Backend;

/// Where durable runs are kept. Clones share its connections, which have threads of their own;
/// concurrent runs and items share commits.
///
/// A saved step survives a power cut. Dropping the last clone waits for the store to be closed.
#[derive(Clone)]
pub struct Store(Arc<dyn Backend>);

/// Another name for [`Store`].
pub type Sqlite = Store;

impl Store {
    /// Opens the SQLite file at `path`, or creates it, readable by its owner only. Several
    /// processes may use one file, as long as it is on a local disk. A store in an older format is
    /// migrated. The path `":memory:"` gives a new store in memory, which has no files and lasts
    /// as long as its clones.
    ///
    /// A file that is not a store, is damaged, is read-only or has a newer format gives a
    /// [`Store`](crate::ErrorKind::Store) error, and is left as it was. Damage deep inside a file shows
    /// when that part is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        open_with_clock(path, SystemTime::now)
    }

    pub(crate) fn into_backend(self) -> Arc<dyn Backend> {
        self.0
    }
}

/// Opens a store that takes the time from `now`, for the library's own tests.
#[doc(hidden)]
pub fn open_with_clock(
    path: impl AsRef<Path>,
    now: impl Fn() -> SystemTime + Send + Sync + 'static,
) -> Result<Store, Error> {
    let store = SqliteStore::open(path.as_ref(), Clock::new(now))?;
    Ok(Store(Arc::new(store)))
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
