//! Real failed writes, made by triggers in the store's file.

use std::path::Path;

use rusqlite::Connection;

/// More rows than a test changes before its fault.
const MARK: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Lasts {
    OneWrite,
    UntilRepaired,
}

#[derive(Clone, Copy, Debug)]
pub enum Undoes {
    Statement,
    /// As a full disk may, taking with it the other writes of the same commit.
    Transaction,
}

pub struct Fault(Connection);

impl Fault {
    /// Fails the `nth` change to a row, counted from 1.
    ///
    /// A failure rolls back whatever a trigger notes in a table, but not the connection's
    /// `total_changes()`. So the trigger remembers that it has struck by pushing that past `MARK`.
    pub fn at(path: &Path, nth: usize, lasts: Lasts, undoes: Undoes) -> Self {
        let raise = match undoes {
            Undoes::Statement => "ABORT",
            Undoes::Transaction => "ROLLBACK",
        };
        let raise = format!("SELECT RAISE({raise}, 'injected fault')");
        let afterwards = match lasts {
            Lasts::OneWrite => "0",
            Lasts::UntilRepaired => "armed",
        };
        let strikes = format!("armed AND writes = {nth}");
        let mut sql = format!(
            "PRAGMA synchronous = OFF;
             BEGIN;
             CREATE TABLE fault AS SELECT 0 AS writes, 1 AS armed;
             CREATE TABLE ballast AS
                 WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT {MARK})
                 SELECT n FROM up;
             CREATE TRIGGER fail AFTER UPDATE OF writes ON fault BEGIN
                 {raise} FROM fault WHERE {afterwards} AND total_changes() >= {MARK};
                 UPDATE ballast SET n = n WHERE (SELECT {strikes} FROM fault);
                 {raise} FROM fault WHERE {strikes} AND total_changes() < 2 * {MARK};
             END;"
        );
        for table in ["runs", "steps", "chunks", "pieces", "gates"] {
            for change in ["INSERT", "UPDATE", "DELETE"] {
                sql += &format!(
                    "CREATE TRIGGER count_{change}_{table} BEFORE {change} ON {table}
                     BEGIN UPDATE fault SET writes = writes + 1; END;"
                );
            }
        }
        let connection = Connection::open(path).unwrap();
        connection.execute_batch(&(sql + "COMMIT")).unwrap();
        Self(connection)
    }

    /// The changes that have been committed.
    pub fn writes(&self) -> usize {
        let read = |row: &rusqlite::Row| row.get::<_, u32>(0);
        self.0
            .query_row("SELECT writes FROM fault", [], read)
            .unwrap() as usize
    }

    pub fn repair(self) {
        self.0.execute("UPDATE fault SET armed = 0", []).unwrap();
    }
}
