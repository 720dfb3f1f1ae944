//! The public type of the SQLite store, and the requests that it takes.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::thread::Threads;
use super::{lease, open};
use crate::base::Error;
use crate::durable::backend::{Backend, Lease, Loaded, Reply, RunName};
use crate::record::{SavedStep, Stage, Status};

/// A SQLite file that holds durable runs. Clones share its connections, which have threads of
/// their own; concurrent runs and items share commits. Several processes may use one file, as long
/// as it is on a local disk.
///
/// A saved step survives a power cut. Dropping the last clone waits for the file to be closed.
#[derive(Clone)]
pub struct Sqlite(Arc<Threads>);

impl Sqlite {
    /// Opens the store at `path`, or creates it, readable by its owner only. A store in an
    /// older format is migrated. The path `":memory:"` gives a new store in memory, which has no
    /// files and lasts as long as its clones.
    ///
    /// A file that is not a store, is damaged, is read-only or has a newer format gives a
    /// [`Store`](crate::ErrorKind::Store) error, and is left as it was. Damage deep inside a file shows
    /// when that part is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        open::open(path)
            .and_then(Threads::start)
            .map(|threads| Self(Arc::new(threads)))
            .map_err(|fault| fault.into_error("open", path.display()))
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.0.queue.path).finish()
    }
}

impl Backend for Sqlite {
    fn create(
        &self,
        run: RunName,
        stage: Stage,
        state: Vec<u8>,
        drives: bool,
    ) -> Reply<Box<dyn Lease>> {
        lease::create(&self.0.queue, run, stage, state, drives)
    }

    fn load(&self, run: RunName) -> Reply<Loaded> {
        lease::load(&self.0.queue, run)
    }

    fn status(&self, run: RunName) -> Reply<Status> {
        self.0.queue.read(move |db| db.status(&run))
    }

    fn state(&self, run: RunName) -> Reply<Vec<u8>> {
        self.0.queue.read_aside(move |db| db.state(&run))
    }

    fn list(&self, flow: Arc<str>) -> Reply<Vec<(String, Status)>> {
        self.0.queue.read_aside(move |db| db.list(&flow))
    }

    fn history(&self, run: RunName) -> Reply<Vec<SavedStep>> {
        self.0.queue.read_aside(move |db| db.history(&run))
    }

    fn fork(&self, run: RunName, step: u64, new_run: RunName) -> Reply<()> {
        self.0.queue.write(move |db| db.fork(&run, step, &new_run))
    }

    fn delete(&self, run: RunName) -> Reply<()> {
        self.0.queue.delete(run)
    }
}
