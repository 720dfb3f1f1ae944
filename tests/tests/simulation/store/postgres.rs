//! A trial's store as a Postgres database.

use pocketflow::Store;
use pocketflow_tests::postgres::{Session, drop_database};
use pocketflow_tests::{Disk, open_store};

use super::{Clock, HOLDS_INPUTS, Tables, damaged};
use crate::audit::{Breach, Rule};

/// All but those in which stores keep track of themselves.
const TABLES_OF_RUNS: &str = "SELECT tablename FROM pg_tables WHERE schemaname = 'pocketflow'
                              AND tablename NOT IN ('format', 'drivers', 'receipts')";

pub struct Connected {
    // It comes first, so that it closes before its database is dropped.
    session: Session,
    url: String,
    _disk: Option<DroppedAfterUse>,
}

struct DroppedAfterUse(Disk);

impl Drop for DroppedAfterUse {
    fn drop(&mut self) {
        drop_database(self.0.location());
    }
}

impl Connected {
    pub fn new() -> Self {
        let disk = Disk::new();
        let mut database = Self::to_new(disk.location());
        database._disk = Some(DroppedAfterUse(disk));
        database.add_triggers().unwrap();
        database
    }

    pub fn to_new(url: &str) -> Self {
        // This makes the tables.
        drop(open_store(url, None::<Clock>));
        Self::to(url)
    }

    pub fn to(url: &str) -> Self {
        let session = Session::open(url);
        session.query("SET search_path = pocketflow").unwrap();
        Self {
            session,
            url: url.to_owned(),
            _disk: None,
        }
    }

    /// They are there from the start, since adding them later would lock out the writers.
    fn add_triggers(&self) -> Result<(), Breach> {
        self.execute("CREATE SEQUENCE public.changed_rows")?;
        self.make_room()?;
        self.execute(
            &self
                .for_each_table(|table| {
                    format!(
                        "CREATE TRIGGER on_change AFTER INSERT OR UPDATE OR DELETE ON {table}
                 FOR EACH ROW EXECUTE FUNCTION public.on_change()"
                    )
                })?
                .join(";"),
        )
    }

    fn for_each_table(&self, sql: impl Fn(String) -> String) -> Result<Vec<String>, Breach> {
        Ok(self.query(TABLES_OF_RUNS)?.into_iter().map(sql).collect())
    }

    fn on_change(&self, statements: &str) -> Result<(), Breach> {
        self.execute(&format!(
            "CREATE OR REPLACE FUNCTION public.on_change() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN {statements} RETURN NULL; END $$"
        ))
    }
}

impl Tables for Connected {
    fn location(&self) -> &str {
        &self.url
    }

    fn open(&self, clock: Option<Clock>) -> Result<Store, Breach> {
        Ok(open_store(self.location(), clock))
    }

    fn copy(&self) -> Result<Box<dyn Tables>, Breach> {
        // One statement reads every table, so that they are all of one moment.
        let dump = self.for_each_table(|table| {
            format!(
                "SELECT format('INSERT INTO {table} (%1$s) OVERRIDING SYSTEM VALUE
                                SELECT %1$s FROM (SELECT (%2$L::{table}).*) copy;', writable, r)
                 FROM {table} r, (SELECT string_agg(quote_ident(column_name), ', ') AS writable
                     FROM information_schema.columns
                     WHERE (table_schema, table_name, is_generated) = ('pocketflow', '{table}', 'NEVER')) c"
            )
        })?;
        let copy = Self::new();
        copy.execute(&self.query(&dump.join(" UNION ALL "))?.concat())?;
        copy.execute("SELECT setval(sequencename::text, 1000000) FROM pg_sequences WHERE schemaname = 'pocketflow'")?;
        Ok(Box::new(copy))
    }

    fn execute(&self, sql: &str) -> Result<(), Breach> {
        self.query(sql).map(drop)
    }

    fn query(&self, sql: &str) -> Result<Vec<String>, Breach> {
        self.session.query(sql).map_err(damaged)
    }

    fn pieces(&self) -> Result<Vec<String>, Breach> {
        self.query(&format!(
            "SELECT encode(data, 'escape') FROM pieces WHERE NOT {HOLDS_INPUTS}"
        ))
    }

    fn gates(&self, id: &str) -> Result<Vec<String>, Breach> {
        self.query(&format!(
            "SELECT json_build_array(due / 1000000000, answer::json, expired)
             FROM gates JOIN runs USING (run) WHERE id = '{id}'"
        ))
    }

    fn fill_disk(&self, rows: usize, rolls_back: bool) -> Result<(), Breach> {
        // A handler for any error does not catch a failed assertion.
        let error = if rolls_back {
            "assert_failure"
        } else {
            "disk_full"
        };
        self.execute("SELECT setval('public.changed_rows', 1, false)")?;
        self.on_change(&format!(
            "IF nextval('public.changed_rows') > {rows} THEN
                 RAISE {error} USING MESSAGE = 'the disk is full';
             END IF;"
        ))
    }

    fn make_room(&self) -> Result<(), Breach> {
        self.on_change("")
    }

    fn read_files(&self) -> bool {
        false
    }

    /// No constraint ties a run to its steps, so this checks that they agree.
    fn check_integrity(&self) -> Result<(), Breach> {
        let broken = self.query(
            "SELECT id FROM runs r
             WHERE last_step + 1 - coalesce(first_step, 0) <> (SELECT count(*) FROM steps WHERE run = r.run)
                 OR queued_signals <> (SELECT count(*) FROM signals WHERE run = r.run)",
        )?;
        Rule::StoreStaysWhole.require(broken.is_empty(), || format!("{broken:?} lack rows"))
    }
}
