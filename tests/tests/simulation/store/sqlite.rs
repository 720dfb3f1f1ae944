//! A trial's store as a SQLite file.

use std::cell::OnceCell;
use std::fs;
use std::path::Path;

use pocketflow::{__private::open_with_clock, Store};
use pocketflow_tests::Disk;
use rusqlite::{Connection, Row};

use super::{Clock, HOLDS_INPUTS, Tables, damaged};
use crate::audit::{Breach, Rule};

pub struct File {
    /// For a trial that looks at the rows very often. Others must be able to close the file.
    kept_open: OnceCell<Connection>,
    disk: Disk,
}

impl File {
    pub fn new() -> Self {
        Self {
            kept_open: OnceCell::new(),
            disk: Disk::sqlite(),
        }
    }

    fn connect(&self) -> Result<Connection, Breach> {
        Connection::open(self.location()).map_err(damaged)
    }
}

impl Tables for File {
    fn location(&self) -> &str {
        self.disk.location()
    }

    fn open(&self, clock: Option<Clock>) -> Result<Store, Breach> {
        let Some(clock) = clock else {
            return Store::open(self.location()).map_err(damaged);
        };
        let store = open_with_clock(self.location(), clock).map_err(damaged)?;
        self.kept_open.get_or_init(|| self.connect().unwrap());
        Ok(store)
    }

    fn copy(&self) -> Result<Box<dyn Tables>, Breach> {
        let copy = Self::new();
        let copied = self.connect()?.execute("VACUUM INTO ?", [copy.location()]);
        copied.map_err(damaged)?;
        Ok(Box::new(copy))
    }

    fn execute(&self, sql: &str) -> Result<(), Breach> {
        let sql = format!("PRAGMA synchronous = OFF; BEGIN IMMEDIATE; {sql}; COMMIT");
        self.connect()?.execute_batch(&sql).map_err(damaged)
    }

    fn query(&self, sql: &str) -> Result<Vec<String>, Breach> {
        let connection = match self.kept_open.get() {
            Some(connection) => connection,
            None => &self.connect()?,
        };
        let mut statement = connection.prepare_cached(sql).map_err(damaged)?;
        let read =
            |row: &Row| Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).into_owned());
        let rows = statement.query_map([], read).map_err(damaged)?;
        rows.collect::<Result<_, _>>().map_err(damaged)
    }

    fn pieces(&self) -> Result<Vec<String>, Breach> {
        self.query(&format!("SELECT data FROM pieces WHERE NOT {HOLDS_INPUTS}"))
    }

    fn gates(&self, id: &str) -> Result<Vec<String>, Breach> {
        self.query(&format!(
            "SELECT json_array(due / 1000000000, json(answer), json(iif(expired, 'true', 'false')))
             FROM gates JOIN runs USING (run) WHERE id = '{id}'"
        ))
    }

    fn fill_disk(&self, rows: usize, rolls_back: bool) -> Result<(), Breach> {
        let raise = if rolls_back { "ROLLBACK" } else { "ABORT" };
        let mut sql = format!("CREATE TABLE room AS SELECT {rows} AS rows_left");
        let tables =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        for table in self.query(tables)? {
            for change in ["INSERT", "UPDATE", "DELETE"] {
                sql += &format!(
                    "; CREATE TRIGGER full_{change}_{table} BEFORE {change} ON {table} BEGIN
                         SELECT RAISE({raise}, 'the disk is full') FROM room WHERE rows_left = 0;
                         UPDATE room SET rows_left = rows_left - 1;
                     END"
                );
            }
        }
        self.execute(&sql)
    }

    fn make_room(&self) -> Result<(), Breach> {
        let sql =
            "SELECT 'DROP TRIGGER ' || name || ';' FROM sqlite_schema WHERE name LIKE 'full%'";
        self.execute(&(self.query(sql)?.concat() + "DROP TABLE room"))
    }

    fn read_files(&self) -> bool {
        fn read(path: &Path) {
            match fs::read_dir(path) {
                Ok(entries) => entries.for_each(|entry| read(&entry.unwrap().path())),
                // A file may be gone by now.
                Err(_) => drop(fs::read(path)),
            }
        }
        read(self.disk.path().parent().unwrap());
        true
    }

    fn check_integrity(&self) -> Result<(), Breach> {
        let found = self.query("PRAGMA integrity_check")?;
        Rule::StoreStaysWhole.require(found == ["ok"], || format!("{found:?}"))
    }
}
