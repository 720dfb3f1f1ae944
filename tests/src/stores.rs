//! Running one suite against each kind of store.
//!
//! A suite uses SQLite, unless `postgres::run_on_postgres` has started it.

use std::path::PathBuf;
use std::time::SystemTime;

use pocketflow::Store;
use tempfile::TempDir;

/// Holds the URL of a role that may make databases.
pub(crate) const POSTGRES: &str = "POCKETFLOW_TEST_POSTGRES";

/// A place for a store. Opening it again stands for a restart, or for a second process.
pub struct Disk {
    /// A path or a URL.
    location: String,
    _folder: Option<TempDir>,
}

impl Disk {
    #[expect(clippy::new_without_default, reason = "it makes a file or a database")]
    pub fn new() -> Self {
        match std::env::var(POSTGRES) {
            #[cfg(feature = "postgres")]
            Ok(url) => Self {
                location: crate::postgres::new_database(&url),
                _folder: None,
            },
            _ => Self::sqlite(),
        }
    }

    /// For a test of the file itself.
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            location: folder.path().join("runs.db").to_str().unwrap().to_owned(),
            _folder: Some(folder),
        }
    }

    /// What [`open_store`] takes, also in another process.
    pub fn location(&self) -> &str {
        &self.location
    }

    pub fn path(&self) -> PathBuf {
        self.location.clone().into()
    }

    pub fn open(&self) -> Store {
        open_store(&self.location, None::<fn() -> SystemTime>)
    }
}

/// Whether a new [`Disk`] is a Postgres database.
pub fn uses_postgres() -> bool {
    cfg!(feature = "postgres") && std::env::var(POSTGRES).is_ok()
}

/// A store that nothing else opens.
pub fn in_memory() -> Store {
    match uses_postgres() {
        true => Disk::new().open(),
        false => Store::open(":memory:").unwrap(),
    }
}

/// Opens a path or a URL, on the `clock` if there is one.
pub fn open_store(
    location: &str,
    clock: Option<impl Fn() -> SystemTime + Send + Sync + 'static>,
) -> Store {
    #[cfg(feature = "postgres")]
    if location.starts_with("postgres://") {
        let lease = std::time::Duration::from_secs(20);
        let connect = pocketflow::__private::connect_with(location, clock, lease);
        // The caller may be async, and so cannot block on a runtime of its own.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let connected =
            std::thread::scope(|scope| scope.spawn(move || runtime.block_on(connect)).join());
        return connected.unwrap().unwrap();
    }
    match clock {
        Some(clock) => pocketflow::__private::open_with_clock(location, clock).unwrap(),
        None => Store::open(location).unwrap(),
    }
}
