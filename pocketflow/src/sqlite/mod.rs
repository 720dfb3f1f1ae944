//! The SQLite store. `docs/storage.md` describes its format.

mod chunks;
mod drivers;
mod lease;
mod open;
mod rows;
mod runs;
mod worker;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use self::lease::{Lease, Loaded, Questions};
use self::worker::Worker;
use crate::error::{Error, ErrorKind};

/// A SQLite file that holds durable runs. Clones share one connection, which has a thread of its
/// own; concurrent runs and items share its commits. Several processes may use one file, as long
/// as it is on a local disk.
///
/// A saved step survives a power cut. Dropping the last clone waits for the file to be closed.
#[derive(Clone)]
pub struct Sqlite(Arc<Worker>);

impl Sqlite {
    /// Opens the store at `path`, or creates it, readable by its owner only.
    ///
    /// A file that is not a store, is damaged, is read-only or has a newer format gives a
    /// [`Store`](ErrorKind::Store) error, and is left as it was. Damage deep inside a file shows
    /// when that part is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let worker =
            open::open(path).and_then(|(connection, path)| Worker::start(connection, path));
        worker
            .map(|worker| Self(Arc::new(worker)))
            .map_err(|fault| fault.into_error("open", path))
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.0.queue.path).finish()
    }
}

/// What users know a run by.
#[derive(Clone)]
pub(crate) struct RunName {
    pub(crate) flow: Arc<str>,
    pub(crate) id: Arc<str>,
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the run {:?} of {:?}", self.id, self.flow)
    }
}

/// Why the store did not do something.
enum Fault {
    /// The request was wrong, as for a run that does not exist.
    Refused(Error),
    Broken(Box<dyn std::error::Error + Send + Sync>),
}

impl Fault {
    fn refused(kind: ErrorKind, summary: String) -> Self {
        Self::Refused(Error::of(kind, summary))
    }

    fn broken(cause: impl Into<String>) -> Self {
        Self::Broken(cause.into().into())
    }

    fn damaged(what: &str) -> Self {
        Self::broken(format!("the file is damaged: {what}"))
    }

    fn into_error(self, verb: &str, path: &Path) -> Error {
        match self {
            Self::Refused(error) => error,
            Self::Broken(cause) => Error::of(
                ErrorKind::Store,
                format!("cannot {verb} the store {}", path.display()),
            )
            .because(cause),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::Broken(cause) => cause.fmt(f),
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        // As text, so that rusqlite's version is no part of this library's API.
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseCorrupt) => Self::damaged(&error.to_string()),
            _ => Self::broken(error.to_string()),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.into())
    }
}
