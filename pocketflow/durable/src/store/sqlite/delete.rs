//! Removing a run's rows. It reads as little as it can, so that a damaged run can be removed too.

use std::sync::Arc;

use pocketflow_core::base::Key;

use super::db::{Db, Topic};
use crate::backend::Query;
use crate::rules::{Liveness, RunName, check_free};
use crate::store::fault::Fault;
use crate::store::refusals::not_found;

pub(super) const ALL_ROWS: i64 = i64::MAX;

pub(super) struct Deletion {
    pub(super) run: RunName,
    /// The query that found it, which it must still match. If not, it gives `NotFound`.
    pub(super) found_by: Option<Arc<Query>>,
}

/// What must be known of a step to remove it.
pub(super) struct Doomed {
    pub(super) row: i64,
    previous: Option<i64>,
    pub(super) number: i64,
    pub(super) first_chunk: i64,
    pub(super) chunk_count: i64,
}

impl Db {
    /// Removes about `rows` of a run's rows at most, and gives whether the run is gone.
    /// One that is left in part is marked, so that it can never be driven again.
    pub(super) fn delete(&self, deletion: &Deletion, mut rows: i64) -> Result<bool, Fault> {
        let name = &deletion.run;
        let sql = "SELECT run, CAST(last_step AS INTEGER), CAST(driver AS INTEGER),
                          ifnull(CAST(lease_id AS INTEGER), 0), status IS 'deleting'
                   FROM runs WHERE flow = ? AND id = ?";
        let found = self.rows(sql, (&*name.flow, &*name.id))?.pop();
        let (run, last_step, driver, lease, has_begun): (_, _, _, _, bool) =
            found.ok_or_else(|| not_found(name))?;
        check_free(
            name,
            self.drivers.liveness(driver, run, lease)? == Liveness::Alive,
        )?;
        if let Some(query) = &deletion.found_by
            && !has_begun
            && !self.still_matches(run, query)?
        {
            return Err(not_found(name));
        }
        self.note_changed(Topic::Run(run));
        for table in [
            "pieces",
            "gates",
            "tries",
            "signals",
            "set_aside",
            "deliveries",
            "tags",
            "tape",
            "events",
        ] {
            // Most of these are empty, and looking costs far less than deleting nothing.
            if self.exists(&format!("SELECT 1 FROM {table} WHERE run = ?"), [run])? {
                let part = format!("SELECT rowid FROM {table} WHERE run = ? LIMIT ?");
                let sql = format!("DELETE FROM {table} WHERE rowid IN ({part})");
                rows -= self.execute(&sql, (run, rows))? as i64;
            }
        }
        if self.exists("SELECT 1 FROM inherited_chunks WHERE run = ?", [run])? {
            let part = "SELECT chunk FROM inherited_chunks WHERE run = ?1 ORDER BY chunk LIMIT ?2";
            let sql = format!("DELETE FROM chunks WHERE chunk IN ({part})");
            self.execute(&sql, (run, rows))?;
            let sql = format!("DELETE FROM inherited_chunks WHERE run = ?1 AND chunk IN ({part})");
            rows -= self.execute(&sql, (run, rows))? as i64;
        }
        let last_step = match rows {
            0 => Some(last_step),
            _ => self.delete_steps(last_step, rows)?.map(Some),
        };
        match last_step {
            None => self.execute("DELETE FROM runs WHERE run = ?", [run])?,
            Some(step) => self.execute(
                "UPDATE runs SET status = 'deleting', driver = NULL, last_step = ?, lease_id = ? WHERE run = ?",
                (step, Key::random().short(), run),
            )?,
        };
        Ok(last_step.is_none())
    }

    /// Removes steps and their chunks from `last` back, and gives the last one that is left.
    fn delete_steps(&self, last: Option<i64>, mut rows: i64) -> Result<Option<i64>, Fault> {
        let mut next = self.doomed(last)?;
        while let Some(step) = next {
            let kept = step.chunk_count.saturating_sub(rows).max(0);
            rows -= self.execute(
                "DELETE FROM chunks WHERE chunk >= ?1 + ?2 AND chunk < ?1 + ?3",
                (step.first_chunk, kept, step.chunk_count),
            )? as i64;
            if kept > 0 || rows == 0 {
                let sql = "UPDATE steps SET chunk_count = ? WHERE step = ?";
                return self.execute(sql, (kept, step.row)).map(|_| Some(step.row));
            }
            rows -= self.execute("DELETE FROM steps WHERE step = ?", [step.row])? as i64;
            next = self.doomed_before(&step)?;
        }
        Ok(None)
    }

    /// A damaged link may lead into another run, so a walk ends where the numbers jump.
    pub(super) fn doomed_before(&self, step: &Doomed) -> Result<Option<Doomed>, Fault> {
        let follows = |earlier: &Doomed| earlier.number.checked_add(1) == Some(step.number);
        Ok(self.doomed(step.previous)?.filter(follows))
    }

    /// Gives `None` for a step that is missing or cannot be read.
    pub(super) fn doomed(&self, row: Option<i64>) -> Result<Option<Doomed>, Fault> {
        let sql =
            "SELECT step, previous, number, first_chunk, chunk_count FROM steps WHERE step = ?";
        let found = self
            .map_rows(sql, [row], |row| Ok(row.try_into().ok()))?
            .pop();
        Ok(found
            .flatten()
            .map(|(row, previous, number, first_chunk, chunk_count)| Doomed {
                row,
                previous,
                number,
                first_chunk,
                chunk_count,
            }))
    }
}
