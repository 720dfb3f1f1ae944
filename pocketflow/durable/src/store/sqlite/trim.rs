//! Removing a run's oldest steps, with all that only they need.
//!
//! A step shares chunks only with the one before it. So of the chunks that earlier steps have added,
//! those which the first kept step lacks are needed by no later one either.

use std::collections::HashSet;

use super::db::Db;
use super::delete::Doomed;
use crate::store::fault::Fault;

impl Db {
    /// All steps before this one have been trimmed.
    pub(super) fn first_kept_step(&self, run: i64) -> Result<u64, Fault> {
        let sql = "SELECT ifnull(first_step, 0) FROM runs WHERE run = ?";
        let first: Option<i64> = self.value(sql, [run])?;
        Ok(first.unwrap_or_default().cast_unsigned())
    }

    /// Removes the steps before the one with the number `first`. `last` is the row of the run's last.
    pub(super) fn trim(&self, run: i64, last: i64, first: i64) -> Result<(), Fault> {
        let mut kept = self.doomed(Some(last))?;
        while let Some(later) = kept.as_ref().filter(|step| step.number > first) {
            kept = self.doomed_before(later)?;
        }
        // A fork may have no step that early.
        if let Some(kept) = kept {
            match self.step(kept.row) {
                Ok((_, _, tip)) => self.remove_before(run, &kept, &tip.chunks().collect())?,
                // Nothing tells which chunks it needs. A later trim begins with another step.
                Err(Fault::Damaged(_)) => return Ok(()),
                Err(fault) => return Err(fault),
            }
        }
        self.trim_recording(run, first)?;
        self.execute(
            "DELETE FROM events WHERE run = ? AND step < ?",
            (run, first),
        )?;
        self.execute("UPDATE runs SET first_step = ? WHERE run = ?", (first, run))
            .map(drop)
    }

    fn remove_before(&self, run: i64, kept: &Doomed, needed: &HashSet<i64>) -> Result<(), Fault> {
        let remove_chunk = |chunk| self.execute("DELETE FROM chunks WHERE chunk = ?", [chunk]);
        let sql = "SELECT chunk FROM inherited_chunks WHERE run = ?";
        for (chunk,) in self.rows::<(i64,)>(sql, [run])? {
            if !needed.contains(&chunk) {
                remove_chunk(chunk)?;
                let sql = "DELETE FROM inherited_chunks WHERE run = ? AND chunk = ?";
                self.execute(sql, (run, chunk))?;
            }
        }
        let mut next = self.doomed_before(kept)?;
        while let Some(step) = next {
            let sql = "SELECT chunk FROM chunks WHERE chunk >= ?1 AND chunk < ?1 + ?2";
            for (chunk,) in self.rows::<(i64,)>(sql, (step.first_chunk, step.chunk_count))? {
                let inherit = "INSERT OR IGNORE INTO inherited_chunks (run, chunk) VALUES (?, ?)";
                match needed.contains(&chunk) {
                    true => self.execute(inherit, (run, chunk))?,
                    false => remove_chunk(chunk)?,
                };
            }
            self.execute("DELETE FROM steps WHERE step = ?", [step.row])?;
            next = self.doomed_before(&step)?;
        }
        let sql = "UPDATE steps SET previous = NULL WHERE step = ?";
        self.execute(sql, [kept.row]).map(drop)
    }

    /// A row may build on those before it, back to one that restarts, so those stay with it.
    fn trim_recording(&self, run: i64, first: i64) -> Result<(), Fault> {
        let sql = "SELECT number FROM tape WHERE run = ? AND step < ? ORDER BY number DESC LIMIT 1";
        let Some(last_old) = self.value::<i64>(sql, (run, first))? else {
            return Ok(());
        };
        let sql = "DELETE FROM tape WHERE run = ?1 AND number < iif(
                       EXISTS (SELECT 1 FROM tape WHERE run = ?1 AND number > ?2),
                       (SELECT number FROM tape WHERE run = ?1 AND number <= ?2 + 1 AND restarts ORDER BY number DESC LIMIT 1),
                       ?2 + 1)";
        self.execute(sql, (run, last_old)).map(drop)
    }
}
