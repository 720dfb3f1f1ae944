//! The store of a trial. Nothing else here knows that it is a SQLite file.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use pocketflow::{BoxNode, Durable, Error, Sqlite, prelude::*};
use rusqlite::{Connection, Row};
use serde::Deserialize;
use tempfile::TempDir;

use crate::audit::{Breach, Rule};
use crate::state::State;

pub struct Store {
    /// For a trial that looks at the rows very often. Others must be able to close the file.
    kept_open: OnceCell<Connection>,
    folder: TempDir,
    runs_of_others: usize,
    was_read_as_files: bool,
}

/// A gate as the store holds it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct GateRow {
    /// In seconds since 1970.
    pub due: Option<u64>,
    pub value: Option<u32>,
    pub has_expired: bool,
}

fn damaged(error: impl ToString) -> Breach {
    Rule::StoreStaysWhole.broken(error)
}

impl Store {
    pub fn new() -> Self {
        Self {
            kept_open: OnceCell::new(),
            folder: tempfile::tempdir().unwrap(),
            runs_of_others: 0,
            was_read_as_files: false,
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("runs.db")
    }

    /// Any earlier handle must have been dropped.
    pub fn open(&mut self, flow: &BoxNode<State>) -> Result<Durable<State>, Breach> {
        self.was_read_as_files = false;
        let store = Sqlite::open(self.path()).map_err(damaged)?;
        Ok(flow.clone().durable(store, "simulated"))
    }

    pub fn open_with_clock(
        &self,
        now: impl Fn() -> SystemTime + Send + Sync + 'static,
    ) -> Result<Sqlite, Breach> {
        let store = pocketflow::__private::open_with_clock(self.path(), now).map_err(damaged)?;
        (self.kept_open).get_or_init(|| Connection::open(self.path()).unwrap());
        Ok(store)
    }

    /// A store with all that has been committed to this one. Its drivers count as dead.
    pub fn copy(&self) -> Result<Self, Breach> {
        let (copy, connection) = (Self::new(), Connection::open(self.path()).map_err(damaged)?);
        let copied = connection.execute("VACUUM INTO ?", [copy.path().to_str()]);
        copied.map(|_| copy).map_err(damaged)
    }

    /// A handle whose locks are gone may give `Store` until it is opened again.
    pub fn may_have_lost_its_locks(&self) -> bool {
        self.was_read_as_files
    }

    /// Waits for the writes that are queued, by queueing one that changes nothing.
    pub async fn catch_up<S: Send + 'static>(runs: &Durable<S>) {
        let _: Result<(), Error> = runs.delete("no such run").await;
    }

    pub fn execute(&self, sql: &str) -> Result<(), Breach> {
        let connection = Connection::open(self.path()).map_err(damaged)?;
        let sql = format!("PRAGMA synchronous = OFF; BEGIN IMMEDIATE; {sql}; COMMIT");
        connection.execute_batch(&sql).map_err(damaged)
    }

    fn query(&self, sql: &str) -> Result<Vec<String>, Breach> {
        let connection = match self.kept_open.get() {
            Some(connection) => connection,
            None => &Connection::open(self.path()).map_err(damaged)?,
        };
        let mut statement = connection.prepare_cached(sql).map_err(damaged)?;
        let read =
            |row: &Row| Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).into_owned());
        let rows = statement.query_map([], read).map_err(damaged)?;
        rows.collect::<Result<_, _>>().map_err(damaged)
    }

    /// The work that checkpoints hold, which no public method shows.
    pub fn checkpointed_work(&self) -> Result<Vec<String>, Breach> {
        let text = self.query("SELECT data FROM pieces")?.concat();
        let names = text.split('"').filter(|word| word.starts_with("</"));
        Ok(names.map(str::to_owned).collect())
    }

    /// The gates of a run, sorted. No public method shows them while it works.
    pub fn gates(&self, id: &str) -> Result<Vec<GateRow>, Breach> {
        let rows = self.query(&format!(
            "SELECT json_array(due / 1000000000, json(answer), json(iif(expired, 'true', 'false')))
             FROM gates JOIN runs USING (run) WHERE id = '{id}'"
        ))?;
        let mut gates = Vec::from_iter(rows.iter().map(|row| serde_json::from_str(row).unwrap()));
        gates.sort();
        Ok(gates)
    }

    /// Whether a driver has the run, which the status of a cancelled one does not show.
    pub fn is_claimed(&self, id: &str) -> Result<bool, Breach> {
        let sql = format!("SELECT id FROM runs WHERE id = '{id}' AND driver IS NOT NULL");
        Ok(!self.query(&sql)?.is_empty())
    }

    /// Makes every write fail, by triggers, once `rows` more rows have changed.
    pub fn fill_disk(&self, rows: usize, rolls_back: bool) -> Result<(), Breach> {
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

    pub fn make_room(&self) -> Result<(), Breach> {
        let sql =
            "SELECT 'DROP TRIGGER ' || name || ';' FROM sqlite_schema WHERE name LIKE 'full%'";
        self.execute(&(self.query(sql)?.concat() + "DROP TABLE room"))
    }

    /// Reads every file, as a backup or a search through the folder would.
    pub fn read_files(&mut self) {
        fn read(path: &Path) {
            match fs::read_dir(path) {
                Ok(entries) => entries.for_each(|entry| read(&entry.unwrap().path())),
                // A file may be gone by now.
                Err(_) => drop(fs::read(path)),
            }
        }
        read(self.folder.path());
        self.was_read_as_files = true;
    }

    /// Has another process open the store, and gives the status of the run as that process saw it.
    pub fn visit(&mut self, writes: bool) -> Result<String, Breach> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_simulation-child"));
        command.arg(self.path());
        if writes {
            self.runs_of_others += 1;
            command.arg(self.runs_of_others.to_string());
        }
        let output = command.output().unwrap();
        let errors = || {
            format!(
                "another process: {}",
                String::from_utf8_lossy(&output.stderr)
            )
        };
        Rule::StoreStaysWhole.require(output.status.success(), errors)?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Once all `runs` have finished, the file is sound, and holds them all and no leftovers.
    pub fn check_at_rest(&self, runs: usize) -> Result<(), Breach> {
        let found = self.query(
            "SELECT format('%s, %d finished, %d pieces, %d gates, %d tries',
                (SELECT integrity_check FROM pragma_integrity_check),
                (SELECT count(*) FROM runs WHERE status = 'finished'),
                (SELECT count(*) FROM pieces), (SELECT count(*) FROM gates),
                (SELECT count(*) FROM tries))",
        )?;
        let wanted = format!(
            "ok, {} finished, 0 pieces, 0 gates, 0 tries",
            self.runs_of_others + runs
        );
        Rule::StoreStaysWhole.require(found[0] == wanted, || format!("{found:?}, not {wanted}"))
    }
}
