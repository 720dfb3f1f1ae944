//! The rows of a run's tags, and its group, budget, totals and options.

use pocketflow_core::base::{Amounts, Key};

use super::db::Db;
use crate::rules::{Marks, RunName, SavedOptions, Tags, Totals};
use crate::store::amounts::{
    amounts_from_text, amounts_to_text, options_from_text, options_to_text,
};
use crate::store::fault::Fault;

impl Db {
    pub(super) fn put_marks(&self, name: &RunName, run: i64, marks: &Marks) -> Result<(), Fault> {
        let Marks {
            tags,
            budget,
            options,
            group,
        } = marks;
        if let Some(group) = group {
            self.execute("UPDATE runs SET group_name = ? WHERE run = ?", (group, run))?;
        }
        if let Some(options) = options_to_text(options) {
            self.execute("UPDATE runs SET options = ? WHERE run = ?", (options, run))?;
        }
        if let Some(budget) = amounts_to_text(budget) {
            self.execute("UPDATE runs SET budget = ? WHERE run = ?", (budget, run))?;
        }
        for (key, value) in tags {
            let sql = "REPLACE INTO tags (run, flow, key, value) VALUES (?, ?, ?, ?)";
            self.execute(sql, (run, &*name.flow, key, value))?;
        }
        Ok(())
    }

    pub(super) fn tags(&self, run: i64) -> Result<Tags, Fault> {
        let tags: Vec<(_, _)> = self.rows("SELECT key, value FROM tags WHERE run = ?", [run])?;
        Ok(tags.into_iter().collect())
    }

    pub(super) fn group(&self, run: i64) -> Result<Option<String>, Fault> {
        self.value(
            "SELECT group_name FROM runs WHERE run = ? AND group_name != ''",
            [run],
        )
    }

    /// What the run has spent, and its budget.
    pub(super) fn amounts(&self, run: i64) -> Result<(Amounts, Amounts), Fault> {
        let mut rows = self.rows("SELECT spent, budget FROM runs WHERE run = ?", [run])?;
        let (spent, budget): (Option<String>, Option<String>) = rows.pop().unwrap_or_default();
        Ok((
            amounts_from_text(spent.as_deref())?,
            amounts_from_text(budget.as_deref())?,
        ))
    }

    pub(super) fn totals(&self, run: i64) -> Result<Option<Totals>, Fault> {
        let read = |columns: &rusqlite::Row<'_>| {
            Ok(Totals {
                run_key: Key::from_bytes(columns.get(0)?),
                spent: amounts_from_text(columns.get::<_, Option<String>>(1)?.as_deref())?,
            })
        };
        Ok((self.map_rows("SELECT key, spent FROM runs WHERE run = ?", [run], read)?).pop())
    }

    pub(super) fn put_spent(&self, run: i64, spent: &Amounts) -> Result<(), Fault> {
        let sql = "UPDATE runs SET spent = ? WHERE run = ?";
        self.execute(sql, (amounts_to_text(spent), run)).map(drop)
    }

    pub(super) fn options(&self, run: i64) -> Result<SavedOptions, Fault> {
        let mut rows = self.rows("SELECT options FROM runs WHERE run = ?", [run])?;
        let (options,): (Option<String>,) = rows.pop().unwrap_or_default();
        options_from_text(options.as_deref())
    }

    pub(super) fn has_tag(&self, run: i64, (key, value): &(String, String)) -> Result<bool, Fault> {
        let sql = "SELECT 1 FROM tags WHERE run = ? AND key = ? AND value = ?";
        self.exists(sql, (run, key, value))
    }
}
