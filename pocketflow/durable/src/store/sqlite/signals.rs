//! The rows of the signals that wait for a gate to take them.

use std::collections::HashSet;

use serde_json::Value;

use super::db::Db;
use crate::rules::{Needs, QueuedSignal};
use crate::store::checksum::{checksum, verify};
use crate::store::fault::Fault;

/// That a gate is open. Its partial indexes are used only by a query that has these words.
pub(super) const IS_OPEN: &str = "answer IS NULL AND expired = 0";

/// A name as the tables have it, which is as a gate's question.
pub(super) fn as_json(name: &str) -> String {
    Value::from(name).to_string()
}

impl Db {
    pub(super) fn has_delivery(&self, run: i64, name: &str, once: &str) -> Result<bool, Fault> {
        let sql = "SELECT 1 FROM deliveries WHERE run = ? AND name = ? AND key = ?";
        self.exists(sql, (run, as_json(name), once))
    }

    pub(super) fn note_delivery(&self, run: i64, name: &str, once: &str) -> Result<(), Fault> {
        let sql = "INSERT INTO deliveries (run, name, key) VALUES (?, ?, ?)";
        self.execute(sql, (run, as_json(name), once)).map(drop)
    }

    pub(super) fn queue_signal(&self, run: i64, signal: &QueuedSignal) -> Result<(), Fault> {
        let (name, sum) = (as_json(&signal.name), checksum(&[signal.value.as_bytes()]));
        let sql = "INSERT INTO signals (run, name, sent, checksum, value) VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (run, name, signal.sent, sum, &signal.value))
            .map(drop)
    }

    /// Removes the oldest signal of that name.
    pub(super) fn take_signal(&self, run: i64, name: &str) -> Result<(), Fault> {
        let sql = "DELETE FROM signals WHERE signal = (SELECT min(signal) FROM signals WHERE run = ? AND name = ?)";
        self.execute(sql, (run, as_json(name))).map(drop)
    }

    pub(super) fn needed_signals(
        &self,
        run: i64,
        needs: &Needs<'_>,
    ) -> Result<Vec<QueuedSignal>, Fault> {
        let mut signals = Vec::new();
        if let Some(name) = needs.oldest_signal {
            let sql = "SELECT sent, checksum, value FROM signals WHERE run = ? AND name = ? ORDER BY signal LIMIT 1";
            for (sent, sum, value) in self.rows::<(i64, i64, String)>(sql, (run, as_json(name)))? {
                verify(sum, &[value.as_bytes()], "a saved signal")?;
                let name = name.to_owned();
                signals.push(QueuedSignal { name, sent, value });
            }
        }
        if needs.signal_names {
            let sql = "SELECT name ->> '$' FROM signals WHERE run = ? GROUP BY name";
            let (sent, value) = (0, String::new);
            let named = |(name,)| QueuedSignal {
                name,
                sent,
                value: value(),
            };
            signals.extend(self.rows(sql, [run])?.into_iter().map(named));
        }
        Ok(signals)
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
}
