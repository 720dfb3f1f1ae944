//! The store of a trial. Nothing else here knows whether it is in SQLite or in Postgres.

#[cfg(feature = "postgres")]
mod failing_over;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use std::process::Command;
use std::time::SystemTime;

use pocketflow::{BoxNode, Durable, Error, prelude::*};
use serde::Deserialize;

use crate::audit::{Breach, Rule};
use crate::state::State;

/// The condition for a row of `pieces` that holds the inputs of a step, and so no finished work.
pub const HOLDS_INPUTS: &str = r#"stage = '["items",null]'"#;

pub struct Store {
    tables: Box<dyn Tables>,
    runs_of_others: usize,
    was_read_as_files: bool,
    standby: Option<Box<dyn Standby>>,
    has_failed_over: bool,
}

/// A standby that falls behind and takes over, at times of its own. Each method says whether it took over.
trait Standby {
    fn tick(&mut self, tables: &mut Box<dyn Tables>) -> Result<bool, Breach>;

    fn take_over_if_lagging(&mut self, tables: &mut Box<dyn Tables>) -> Result<bool, Breach>;
}

type Clock = Box<dyn Fn() -> SystemTime + Send + Sync>;

/// What each kind of store does in its own way. [`Store`] says what the methods are for.
trait Tables {
    /// A path or a URL.
    fn location(&self) -> &str;

    fn open(&self, clock: Option<Clock>) -> Result<pocketflow::Store, Breach>;

    fn copy(&self) -> Result<Box<dyn Tables>, Breach>;

    fn execute(&self, sql: &str) -> Result<(), Breach>;

    /// The first column of each row.
    fn query(&self, sql: &str) -> Result<Vec<String>, Breach>;

    /// The data of each piece that holds work, as text.
    fn pieces(&self) -> Result<Vec<String>, Breach>;

    /// Each gate of a run, as the JSON of a [`GateRow`].
    fn gates(&self, id: &str) -> Result<Vec<String>, Breach>;

    fn fill_disk(&self, rows: usize, rolls_back: bool) -> Result<(), Breach>;

    fn make_room(&self) -> Result<(), Breach>;

    /// Gives false if there are none to read.
    fn read_files(&self) -> bool;

    fn check_integrity(&self) -> Result<(), Breach>;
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
        #[cfg(feature = "postgres")]
        if pocketflow_tests::uses_postgres() {
            return Self::of(Box::new(postgres::Connected::new()));
        }
        Self::of(Box::new(sqlite::File::new()))
    }

    fn of(tables: Box<dyn Tables>) -> Self {
        Self {
            tables,
            runs_of_others: 0,
            was_read_as_files: false,
            standby: None,
            has_failed_over: false,
        }
    }

    /// Marks a moment at which a standby may fall behind or take over. It gives true if one took over.
    pub fn tick(&mut self) -> Result<bool, Breach> {
        let Some(standby) = self.standby.as_mut().filter(|_| !self.has_failed_over) else {
            return Ok(false);
        };
        self.has_failed_over = standby.tick(&mut self.tables)?;
        Ok(self.has_failed_over)
    }

    pub fn fail_over_if_lagging(&mut self) -> Result<(), Breach> {
        if let Some(standby) = &mut self.standby {
            self.has_failed_over |= standby.take_over_if_lagging(&mut self.tables)?;
        }
        Ok(())
    }

    /// Whether there has been a failover since the last call.
    pub fn take_failover(&mut self) -> bool {
        std::mem::take(&mut self.has_failed_over)
    }

    /// Any earlier handle must have been dropped.
    pub fn open(&mut self, flow: &BoxNode<State>) -> Result<Durable<State>, Breach> {
        self.was_read_as_files = false;
        Ok(flow.clone().durable(self.tables.open(None)?, "simulated"))
    }

    pub fn open_with_clock(
        &self,
        now: impl Fn() -> SystemTime + Send + Sync + 'static,
    ) -> Result<pocketflow::Store, Breach> {
        self.tables.open(Some(Box::new(now)))
    }

    /// A store with all that has been committed to this one. Its drivers count as dead.
    pub fn copy(&self) -> Result<Self, Breach> {
        self.tables.copy().map(Self::of)
    }

    /// A handle whose locks are gone may give `Store` until it is opened again.
    pub fn may_have_lost_its_locks(&self) -> bool {
        self.was_read_as_files
    }

    /// Waits for the writes that are queued, with a request that must come after them all.
    pub async fn catch_up<S: Send + 'static>(&self, runs: &Durable<S>) {
        let _: Result<(), Error> = match self.tables.location().starts_with("postgres://") {
            true => runs.find().failed().count().await.map(drop),
            false => runs.delete("no such run").await,
        };
    }

    pub fn execute(&self, sql: &str) -> Result<(), Breach> {
        self.tables.execute(sql)
    }

    /// The finished work of the step in flight, which no public method shows.
    pub fn saved_work(&self) -> Result<Vec<String>, Breach> {
        let text = self.tables.pieces()?.concat();
        let names = text.split('"').filter(|word| word.starts_with("</"));
        Ok(names.map(str::to_owned).collect())
    }

    /// They change with any piece.
    pub fn piece_checksums(&self) -> Result<Vec<String>, Breach> {
        (self.tables).query("SELECT checksum || '' FROM pieces ORDER BY checksum")
    }

    /// The gates of a run, sorted. No public method shows them while it works.
    pub fn gates(&self, id: &str) -> Result<Vec<GateRow>, Breach> {
        let rows = self.tables.gates(id)?;
        let mut gates = Vec::from_iter(rows.iter().map(|row| serde_json::from_str(row).unwrap()));
        gates.sort();
        Ok(gates)
    }

    /// Whether a driver has the run, which the status of a cancelled one does not show.
    pub fn is_claimed(&self, id: &str) -> Result<bool, Breach> {
        let sql = format!("SELECT id FROM runs WHERE id = '{id}' AND driver IS NOT NULL");
        Ok(!self.tables.query(&sql)?.is_empty())
    }

    /// Makes every write fail, by triggers, once `rows` more rows have changed. If it `rolls_back`,
    /// the failure takes the whole transaction with it.
    pub fn fill_disk(&self, rows: usize, rolls_back: bool) -> Result<(), Breach> {
        self.tables.fill_disk(rows, rolls_back)
    }

    pub fn make_room(&self) -> Result<(), Breach> {
        self.tables.make_room()
    }

    /// Reads every file, as a backup or a search through the folder would.
    pub fn read_files(&mut self) {
        self.was_read_as_files = self.tables.read_files();
    }

    /// Has another process open the store, and gives the status of the run as that process saw it.
    pub fn visit(&mut self, writes: bool) -> Result<String, Breach> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_child"));
        command.arg("simulation").arg(self.tables.location());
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

    /// Once all `runs` have finished, the store is sound, and holds them all and no leftovers.
    pub fn check_at_rest(&self, runs: usize) -> Result<(), Breach> {
        self.tables.check_integrity()?;
        let found = self.tables.query(
            "SELECT (SELECT count(*) FROM runs WHERE status = 'finished') || ' finished, '
                || (SELECT count(*) FROM pieces) || ' pieces, '
                || (SELECT count(*) FROM gates) || ' gates, '
                || (SELECT count(*) FROM tries) || ' tries'",
        )?;
        let runs = self.runs_of_others + runs;
        let wanted = format!("{runs} finished, 0 pieces, 0 gates, 0 tries");
        Rule::StoreStaysWhole.require(found[0] == wanted, || format!("{found:?}, not {wanted}"))
    }
}
