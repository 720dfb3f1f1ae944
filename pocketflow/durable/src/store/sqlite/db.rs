//! A connection, as the store's threads lend it to each request.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, Params, Row, ffi};

use super::drivers::Drivers;
use crate::store::clock::Clock;
use crate::store::fault::Fault;

/// How long to wait for another process's commit.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Db {
    pub(super) connection: Connection,
    pub(super) drivers: Drivers,
    pub(super) clock: Clock,
    pub(super) news: RefCell<News>,
}

/// Something that a task may be waiting to see changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Topic {
    /// Which runs are `Ready`, or when one will be, in the flow whose name has this hash.
    Queue(u64),
    /// The same for a queue that was empty. One look on each tick serves all of these.
    EmptyQueue(u64),
    /// How the run with this row stands.
    Run(i64),
    /// What runs have told. It changes with nearly every write, so only the tick looks at it.
    Stories,
}

pub(super) fn hash_of(flow: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    flow.hash(&mut hasher);
    hasher.finish()
}

/// What requests leave for `watch.rs`.
#[derive(Default)]
pub(super) struct News {
    pub(super) changed: Vec<Topic>,
    /// When the next paused run is due, in the queues that were found empty.
    pub(super) next_due: Option<i64>,
    /// SQLite's count of other connections' writes, when those queues were last looked at.
    pub(super) data_version: Option<i64>,
}

impl Db {
    pub(super) fn new(connection: Connection, drivers: Drivers, clock: Clock) -> Self {
        Self {
            connection,
            drivers,
            clock,
            news: RefCell::default(),
        }
    }

    pub(super) fn note_changed(&self, topic: Topic) {
        self.news.borrow_mut().changed.push(topic);
    }

    pub(super) fn note_queue_changed(&self, flow: &str) {
        let topics = [Topic::Queue, Topic::EmptyQueue].map(|topic| topic(hash_of(flow)));
        self.news.borrow_mut().changed.extend(topics);
    }

    /// The one value that a query gives, if it has a row.
    pub(super) fn value<T: FromSql>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>, Fault> {
        Ok(self.rows(sql, parameters)?.pop().map(|(value,)| value))
    }

    pub(super) fn exists(&self, sql: &str, parameters: impl Params) -> Result<bool, Fault> {
        Ok(self.connection.prepare_cached(sql)?.exists(parameters)?)
    }

    pub(super) fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize, Fault> {
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    /// The rows of a query, each as a tuple.
    pub(super) fn rows<T>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>, Fault>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.map_rows(sql, parameters, |row| Ok(T::try_from(row)?))
    }

    pub(super) fn map_rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.query_and_then(parameters, read)?.collect()
    }

    /// Runs a pragma that does its work as its rows are read.
    pub(super) fn run_pragma(&self, pragma: &str) -> Result<(), Fault> {
        self.map_rows(pragma, [], |_| Ok(())).map(drop)
    }

    /// Runs `work` so that it gives up at once on a lock that another connection holds.
    pub(super) fn without_waiting<T>(&self, work: impl FnOnce() -> T) -> Result<T, Fault> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let result = work();
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(result)
    }
}

/// Borrows a column that holds text.
pub(super) fn text<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a str, Fault> {
    let text = row.get_ref(column)?.as_str();
    text.map_err(|_| Fault::damaged("saved text cannot be read"))
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, SqliteFailure,
            Utf8Error,
        };
        // As text, so that rusqlite's version is no part of this library's API.
        let cause = error.to_string();
        match error {
            SqliteFailure(error, _) if error.code == ErrorCode::DatabaseCorrupt => {
                Self::damaged(&cause)
            }
            SqliteFailure(error, _)
                if error.code == ErrorCode::DiskFull
                    || i32::from(error.extended_code) == ffi::SQLITE_IOERR_SHMSIZE =>
            {
                Self::Full
            }
            FromSqlConversionFailure(..)
            | IntegralValueOutOfRange(..)
            | InvalidColumnType(..)
            | Utf8Error(..) => Self::damaged(&cause),
            _ => Self::broken(cause),
        }
    }
}
