//! The rows of a run's inbox: queued signals, their `once` keys, and what has been set aside.

use rusqlite::{Row, params};

use super::db::{Db, text};
use crate::journal::Arrivals;
use crate::rules::{KeyUse, Needs, QueuedSignal, SetAside};
use crate::saved::{INBOX_LENGTH, Message, Receipt};
use crate::store::checksum::{checksum, verify};
use crate::store::fault::Fault;
use crate::store::gate::{SIGNALS_OF_A_NAME, SMALL, as_json, message_from, signal_name_from};

/// That a gate is open. Its partial indexes are used only by a query that has these words.
pub(super) const IS_OPEN: &str = "answer IS NULL AND expired = 0";

/// The number of the last saved step of the run `?1`.
pub(super) const LAST_STEP: &str =
    "(SELECT number FROM runs JOIN steps ON steps.step = last_step WHERE run = ?1)";

/// Reads the columns `number`, `sent`, `once` and `unchecked`, from the `first` on.
pub(super) fn receipt_at(row: &Row<'_>, first: usize) -> Result<Option<Receipt>, Fault> {
    let Some(number) = row.get(first)? else {
        return Ok(None);
    };
    Ok(Some(Receipt {
        number,
        sent: row.get(first + 1)?,
        once: row.get(first + 2)?,
        is_unchecked: row.get(first + 3)?,
    }))
}

/// The keys of `once`.
impl Db {
    pub(super) fn has_delivery(&self, run: i64, name: &str, once: &str) -> Result<bool, Fault> {
        let sql = "SELECT 1 FROM deliveries WHERE run = ? AND name = ? AND key = ?";
        self.exists(sql, (run, as_json(name), once))
    }

    pub(super) fn note_delivery(
        &self,
        run: i64,
        name: &str,
        once: &str,
        usage: KeyUse,
    ) -> Result<(), Fault> {
        let sql = match usage {
            KeyUse::Queued => "REPLACE INTO deliveries (run, name, key) VALUES (?, ?, ?)",
            KeyUse::Taken => &format!(
                "UPDATE deliveries SET step = {LAST_STEP} + 1 WHERE run = ?1 AND name = ?2 AND key = ?3"
            ),
            KeyUse::Freed => "DELETE FROM deliveries WHERE run = ? AND name = ? AND key = ?",
        };
        self.execute(sql, (run, as_json(name), once)).map(drop)
    }

    pub(super) fn postpone_deliveries(&self, run: i64) -> Result<(), Fault> {
        let sql =
            format!("UPDATE deliveries SET step = step + 1 WHERE run = ?1 AND step > {LAST_STEP}");
        self.execute(&sql, [run]).map(drop)
    }

    /// Gives a `fork` the keys of the signals that a run has used up to its `step`.
    pub(super) fn copy_deliveries(&self, run: i64, step: i64, fork: i64) -> Result<(), Fault> {
        let sql = "INSERT INTO deliveries (run, name, key, step)
                   SELECT ?, name, key, step FROM deliveries WHERE run = ? AND step <= ?";
        self.execute(sql, (fork, run, step)).map(drop)
    }
}

/// The queue.
impl Db {
    pub(super) fn queue_signal(&self, run: i64, signal: &QueuedSignal) -> Result<(), Fault> {
        let QueuedSignal { receipt, value, .. } = signal;
        let (name, sum) = (as_json(&signal.name), checksum(&[value.as_bytes()]));
        self.execute(
            "INSERT INTO signals (run, name, checksum, value, number, sent, once, unchecked) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![run, name, sum, value, receipt.number, receipt.sent, receipt.once, receipt.is_unchecked],
        )
        .map(drop)
    }

    pub(super) fn take_signal(&self, run: i64, name: &str, number: i64) -> Result<(), Fault> {
        let sql = "DELETE FROM signals WHERE run = ? AND name = ? AND number = ?";
        self.execute(sql, (run, as_json(name), number)).map(drop)
    }

    pub(super) fn needed_signals(
        &self,
        run: i64,
        needs: &Needs<'_>,
    ) -> Result<Vec<QueuedSignal>, Fault> {
        let mut signals = Vec::new();
        if let Some((name, passed_over)) = needs.oldest_signal {
            let sql = "SELECT checksum, value, number, sent, once, unchecked FROM signals
                       WHERE run = ? AND name = ? AND number > ? ORDER BY number LIMIT 1";
            let parameters = (run, as_json(name), passed_over.unwrap_or(i64::MIN));
            signals = self.map_rows(sql, parameters, |row| {
                let value: String = row.get(1)?;
                verify(row.get(0)?, &[value.as_bytes()], "a saved signal")?;
                Ok(QueuedSignal {
                    name: name.to_owned(),
                    receipt: receipt_at(row, 2)?.unwrap_or_default(),
                    value,
                })
            })?;
        }
        if needs.signal_names {
            signals.extend(self.newest_signals(run)?);
        }
        Ok(signals)
    }

    /// One of each name, without its value.
    fn newest_signals(&self, run: i64) -> Result<Vec<QueuedSignal>, Fault> {
        let sql = "SELECT name, max(number) FROM signals WHERE run = ? GROUP BY name";
        self.map_rows(sql, [run], |row| {
            Ok(QueuedSignal::unread(
                signal_name_from(text(row, 0)?)?,
                row.get(1)?,
            ))
        })
    }

    pub(super) fn add_queued_signals(
        &self,
        run: i64,
        arrivals: &mut Arrivals,
    ) -> Result<(), Fault> {
        let sql = format!(
            "SELECT checksum, iif(octet_length(value) <= {SMALL}, value, NULL) FROM signals
             WHERE run = ? AND name = ? AND NOT unchecked ORDER BY number LIMIT {SIGNALS_OF_A_NAME}"
        );
        for QueuedSignal { name, .. } in self.newest_signals(run)? {
            for (sum, value) in self.rows::<(i64, Option<String>)>(&sql, (run, as_json(&name)))? {
                if let Some(value) = &value {
                    verify(sum, &[value.as_bytes()], "a saved signal")?;
                }
                arrivals.samples.push((name.clone(), value));
            }
            arrivals.signals.insert(name);
        }
        Ok(())
    }
}

/// What is shown.
impl Db {
    pub(super) fn set_aside(&self, run: i64, message: &SetAside) -> Result<(), Fault> {
        let SetAside { name, receipt, .. } = message;
        let signal = (!message.is_answer).then(|| as_json(name));
        let path = message.is_answer.then_some(name);
        self.execute(
            "REPLACE INTO set_aside (run, number, signal, path, sent, refusal, value) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![run, receipt.number, signal, path, receipt.sent, message.reason, message.value],
        )?;
        let sql = format!(
            "DELETE FROM set_aside WHERE run = ?1 AND number <= (
                 SELECT number FROM set_aside WHERE run = ?1 ORDER BY number DESC LIMIT 1 OFFSET {INBOX_LENGTH})"
        );
        self.execute(&sql, [run]).map(drop)
    }

    pub(super) fn inbox(&self, run: i64) -> Result<Vec<Message>, Fault> {
        // The signals are picked from their index, so that no value is read in vain.
        let sql = format!(
            "SELECT number, name, NULL, value, sent, NULL FROM signals WHERE signal IN (
                 SELECT signal FROM signals WHERE run = ?1 ORDER BY number DESC LIMIT {INBOX_LENGTH})
             UNION ALL SELECT number, iif(awaits = 'signal', question, NULL), path, answer, ifnull(sent, 0), NULL
                 FROM gates WHERE run = ?1 AND answer IS NOT NULL
             UNION ALL SELECT number, signal, path, value, sent, refusal FROM set_aside WHERE run = ?1
             ORDER BY 1 DESC LIMIT {INBOX_LENGTH}"
        );
        let mut inbox = self.map_rows(&sql, [run], |row| {
            let (signal, path) = (text(row, 1).ok(), text(row, 2).ok());
            message_from(signal, path, text(row, 3)?, row.get(4)?, row.get(5)?)
        })?;
        inbox.reverse();
        Ok(inbox)
    }
}
