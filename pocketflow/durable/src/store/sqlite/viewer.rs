//! A SQLite store as the inspector sees it.
//!
//! Each request opens the file anew. So the inspector holds no lock between requests, and follows
//! a store that is removed and made again.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use pocketflow_core::base::{Error, lock};
use rusqlite::Connection;

use super::db::Db;
use super::drivers::Drivers;
use super::handle::SqliteStore;
use super::{format, location, untouched};
use crate::backend::viewer::{Act, Details, GroupQueue, IdOrder, RowOfStep, Viewer};
use crate::backend::{Query, Reply, StoryRow, Versioned};
use crate::rules::RunName;
use crate::saved::{RunInfo, SavedStep, Stage};
use crate::store::clock::Clock;
use crate::store::fault::Fault;

const OLDER_FORMAT: &str = "This file has an older format, which the inspector does not change. \
    It shows the file as it was when the inspector started. \
    To act on these runs, let your program open the file, which migrates it, and start the inspector again.";

pub(crate) struct SqliteViewer {
    path: PathBuf,
    is_old: bool,
    /// What is read in place of a file of an older format. Its lock lets in one request at a time,
    /// since closing a store would drop the others' file locks.
    copy: Mutex<Option<Db>>,
}

fn db(path: &Path, connection: Connection) -> Db {
    Db::new(
        connection,
        Drivers::new(Some(path)),
        Clock::new(SystemTime::now),
    )
}

fn connect_to_current(path: &Path) -> Result<Connection, Fault> {
    let (connection, _) = untouched::connect(path)?;
    match format::missing_scripts(&connection)?.is_empty() {
        true => Ok(connection),
        false => Err(Fault::broken(
            "it has an older format; let your program open it, which migrates it",
        )),
    }
}

impl SqliteViewer {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let open = || {
            let path = location::resolve(path)?;
            let (connection, version) = untouched::connect(&path)?;
            let is_old = !format::missing_scripts(&connection)?.is_empty();
            let copy = is_old.then(|| untouched::migrated_copy(&connection, version));
            let copy = copy.transpose()?.map(|copy| db(&path, copy));
            Ok(Self {
                is_old,
                copy: Mutex::new(copy),
                path,
            })
        };
        open().map_err(|fault: Fault| fault.into_error("open", path.display()))
    }

    /// Runs `work` on one snapshot of the store.
    fn read<T: Send + 'static>(&self, work: impl FnOnce(&Db) -> Result<T, Fault>) -> Reply<T> {
        let result = match &*lock(&self.copy) {
            Some(copy) => work(copy),
            None => connect_to_current(&self.path).and_then(|connection| {
                connection.execute_batch("BEGIN")?;
                work(&db(&self.path, connection))
            }),
        };
        let result = result.map_err(|fault| fault.into_error("read", self.path.display()));
        Box::pin(std::future::ready(result))
    }
}

impl Viewer for SqliteViewer {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn frozen(&self) -> Option<&'static str> {
        self.is_old.then_some(OLDER_FORMAT)
    }

    fn flows(&self) -> Reply<Vec<String>> {
        self.read(|db| db.flows())
    }

    fn graph(&self, flow: Arc<str>) -> Reply<Option<String>> {
        self.read(|db| db.graph(&flow))
    }

    fn matching(&self, flows: Vec<String>, query: Query) -> Reply<Vec<i64>> {
        self.read(|db| db.matching_in_flows(flows, query))
    }

    fn listed(
        &self,
        flows: Vec<String>,
        query: Query,
        among: Vec<i64>,
    ) -> Reply<Vec<(RunInfo, Details)>> {
        self.read(|db| db.listed(&flows, &query, among))
    }

    fn ids(&self, order: IdOrder, limit: i64) -> Reply<Vec<(String, i64)>> {
        self.read(|db| db.ids(order, limit))
    }

    fn queues(&self, places: Range<i64>) -> Reply<Vec<GroupQueue>> {
        self.read(|db| db.queues(places))
    }

    fn limits(&self, places: Range<i64>) -> Reply<Vec<(String, String, i64)>> {
        let sql = "SELECT name, state, ? FROM limits ORDER BY name LIMIT ? OFFSET ?";
        self.read(|db| {
            db.rows(
                sql,
                (db.clock.now(), places.end - places.start, places.start),
            )
        })
    }

    fn info(&self, run: RunName) -> Reply<RunInfo> {
        self.read(|db| db.info(&run))
    }

    fn details(&self, run: RunName) -> Reply<Details> {
        self.read(|db| db.details(db.run(&run)?))
    }

    fn recording_end(&self, run: RunName) -> Reply<i64> {
        let sql = "SELECT max(number) + 1 FROM tape WHERE run = ?";
        self.read(|db| {
            Ok(db
                .value(sql, [db.run(&run)?.number])?
                .flatten()
                .unwrap_or(0))
        })
    }

    fn steps(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<(SavedStep, Stage)>> {
        self.read(|db| db.page_of_steps(&run, numbers))
    }

    fn state(&self, run: RunName, step: u64) -> Reply<Versioned> {
        self.read(|db| db.state(&run, Some(step)))
    }

    fn recording_rows(
        &self,
        run: RunName,
        numbers: Range<i64>,
        readable: bool,
    ) -> Reply<Vec<RowOfStep>> {
        self.read(|db| db.window_of_recording(&run, numbers, readable))
    }

    fn event_rows(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<StoryRow>> {
        self.read(|db| db.event_rows(&run, numbers))
    }

    fn with_backend(&self, act: Act<'_>) -> Result<(), Error> {
        let _alone = lock(&self.copy);
        // Opening the store would create a file that has gone, or migrate an older one.
        connect_to_current(&self.path)
            .map_err(|fault| fault.into_error("open", self.path.display()))?;
        act(&SqliteStore::open(&self.path, Clock::new(SystemTime::now))?)
    }
}
