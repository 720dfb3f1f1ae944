//! The connection, as the store's thread lends it to each request.

use rusqlite::{Connection, Params};

use super::drivers::Drivers;
use crate::store::fault::Fault;

pub(super) struct Db {
    pub(super) connection: Connection,
    pub(super) drivers: Drivers,
    /// Set by a write that has freed space, to hand that back to the file system.
    pub(super) should_shrink: bool,
}

impl Db {
    pub(super) fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize, Fault> {
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    /// The rows of a query, each as a tuple.
    pub(super) fn rows<T>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>, Fault>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_map(parameters, |row| T::try_from(row))?;
        Ok(rows.collect::<Result<_, _>>()?)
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
