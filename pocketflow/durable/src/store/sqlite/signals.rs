//! The rows of the signals that wait for a gate to take them.

use std::collections::HashSet;

use serde_json::Value;

use super::db::Db;
use crate::backend::Signal;
use crate::store::checksum::{checksum, verify};
use crate::store::fault::Fault;

/// That a gate is open. Its partial indexes are used only by a query that has these words.
pub(super) const IS_OPEN: &str = "answer IS NULL AND expired = 0";

/// A name as the tables have it, which is as a gate's question.
fn as_json(name: &str) -> String {
    Value::from(name).to_string()
}

impl Db {
    /// Notes the signal's `once` key. Gives false if the run has had that key before.
    pub(super) fn is_first_delivery(&self, run: i64, signal: &Signal) -> Result<bool, Fault> {
        let Some(key) = &signal.once else {
            return Ok(true);
        };
        let sql = "INSERT OR IGNORE INTO deliveries (run, name, key) VALUES (?, ?, ?)";
        Ok(self.execute(sql, (run, as_json(&signal.name), key))? > 0)
    }

    /// Gives how many signals the run then has queued.
    pub(super) fn queue_signal(&self, run: i64, signal: &Signal) -> Result<usize, Fault> {
        let (name, sum) = (as_json(&signal.name), checksum(&[signal.value.as_bytes()]));
        let sql = "INSERT INTO signals (run, name, sent, checksum, value) VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (run, name, self.clock.now(), sum, &signal.value))?;
        self.count_signals(run, 1)
    }

    fn count_signals(&self, run: i64, change: i64) -> Result<usize, Fault> {
        let sql = "UPDATE runs SET queued_signals = queued_signals + ? WHERE run = ? RETURNING queued_signals";
        let count: Option<u32> = self.value(sql, (change, run))?;
        Ok(count.unwrap_or_default() as usize)
    }

    /// Takes the oldest signal of that name, unless it was sent after a deadline that has `passed`.
    pub(super) fn take_signal(
        &self,
        run: i64,
        name: &str,
        passed: Option<i64>,
    ) -> Result<Option<String>, Fault> {
        let sql = "SELECT signal, sent, checksum, value FROM signals WHERE run = ? AND name = ?
                   ORDER BY signal LIMIT 1";
        let oldest: Option<(i64, i64, i64, String)> = self.rows(sql, (run, as_json(name)))?.pop();
        let in_time = oldest.filter(|(_, sent, ..)| passed.is_none_or(|deadline| *sent < deadline));
        let Some((signal, _, sum, value)) = in_time else {
            return Ok(None);
        };
        verify(sum, &[value.as_bytes()], "a saved signal")?;
        self.execute("DELETE FROM signals WHERE signal = ?", [signal])?;
        self.count_signals(run, -1)?;
        Ok(Some(value))
    }

    /// The names that have a signal queued, and an open gate that waits for it.
    pub(super) fn awaited_signals(&self, run: i64) -> Result<HashSet<String>, Fault> {
        let sql = format!(
            "SELECT question ->> '$' FROM gates WHERE run = ?1 AND awaits = 'signal' AND {IS_OPEN}
             AND EXISTS (SELECT 1 FROM signals WHERE run = ?1 AND name = question)"
        );
        let names = self.rows(&sql, [run])?;
        Ok(names.into_iter().map(|(name,)| name).collect())
    }

    pub(super) fn waits_for_signal(&self, run: i64, name: &str) -> Result<bool, Fault> {
        let sql = format!(
            "SELECT 1 FROM gates WHERE run = ? AND question = ? AND awaits = 'signal' AND {IS_OPEN}"
        );
        self.exists(&sql, (run, as_json(name)))
    }
}
