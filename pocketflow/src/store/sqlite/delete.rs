//! Removing a run's rows. It reads as little as it can, so that a damaged run can be removed too.

use super::db::Db;
use super::runs::{busy, not_found};
use crate::base::Key;
use crate::durable::backend::RunName;
use crate::store::fault::Fault;

pub(super) const ALL_ROWS: i64 = i64::MAX;

/// What must be known of a step to remove it.
struct Doomed {
    row: i64,
    previous: Option<i64>,
    number: i64,
    first_chunk: i64,
    chunk_count: i64,
}

impl Db {
    /// Removes about `rows` of a run's rows at most, and gives whether the run is gone.
    /// One that is left in part is marked, so that it can never be driven again.
    pub(super) fn delete(&self, name: &RunName, mut rows: i64) -> Result<bool, Fault> {
        let sql = "SELECT run, CAST(last_step AS INTEGER), CAST(driver AS INTEGER),
                          ifnull(CAST(lease_token AS INTEGER), 0)
                   FROM runs WHERE flow = ? AND id = ?";
        let found = self.rows(sql, (&*name.flow, &*name.id))?.pop();
        let (run, last_step, driver, lease) = found.ok_or_else(|| not_found(name))?;
        if self.drivers.is_driving(driver, run, lease)? {
            return Err(busy(name));
        }
        for sql in [
            "DELETE FROM pieces WHERE rowid IN (SELECT rowid FROM pieces WHERE run = ? LIMIT ?)",
            "DELETE FROM gates WHERE rowid IN (SELECT rowid FROM gates WHERE run = ? LIMIT ?)",
        ] {
            rows -= self.execute(sql, (run, rows))? as i64;
        }
        let last_step = match rows {
            0 => Some(last_step),
            _ => self.delete_steps(last_step, rows)?.map(Some),
        };
        match last_step {
            None => self.execute("DELETE FROM runs WHERE run = ?", [run])?,
            Some(step) => self.execute(
                "UPDATE runs SET status = 'deleting', last_step = ?, lease_token = ? WHERE run = ?",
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
            // A damaged link may lead into another run, so the walk ends where the numbers jump.
            let follows = |earlier: &Doomed| earlier.number.checked_add(1) == Some(step.number);
            next = self.doomed(step.previous)?.filter(follows);
        }
        Ok(None)
    }

    /// Gives `None` for a step that is missing or cannot be read.
    fn doomed(&self, row: Option<i64>) -> Result<Option<Doomed>, Fault> {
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
