//! The rows of a run's gates, and deciding how each ends.

use pocketflow_core::base::{Awaits, Due, Key, NodePath};
use rusqlite::{Row, params};

use super::db::{Db, text};
use super::signals::IS_OPEN;
use crate::backend::GateChanges;
use crate::saved::{Gate, SavedGate};
use crate::store::checksum::{checksum, verify};
use crate::store::clock::{between, later, to_nanos, to_time};
use crate::store::fault::Fault;
use crate::store::gate::{awaits_name, question_from};

const COLUMNS: &str =
    "rowid, owner, key, question_id, path, question, answer, checksum, awaits, due, expired";

fn decode(row: &Row<'_>) -> Result<Gate, Fault> {
    let (key, question): ([u8; 16], _) = (row.get(2)?, text(row, 5)?);
    let answer: Option<String> = row.get(6)?;
    let answered = answer.as_deref().unwrap_or_default().as_bytes();
    let parts = [&key, question.as_bytes(), answered];
    verify(row.get(7)?, &parts, "a saved question")?;
    let (awaits, asked) = question_from(text(row, 8)?, question)?;
    Ok(Gate {
        key: Key::from_bytes(key),
        owner: Key::from_bytes(row.get(1)?),
        path: NodePath::from_stored(text(row, 4)?),
        question_id: row.get(3)?,
        asked,
        awaits,
        due: row.get::<_, Option<_>>(9)?.map(to_time).map(Due::At),
        answer,
        has_expired: row.get(10)?,
    })
}

impl Db {
    /// A run's gates, in the order in which they were first saved.
    pub(super) fn gates(&self, run: i64) -> Result<Vec<Gate>, Fault> {
        let sql = format!("SELECT {COLUMNS} FROM gates WHERE run = ?");
        let mut gates =
            self.map_rows(&sql, [run], |row| Ok((row.get::<_, i64>(0)?, decode(row)?)))?;
        // `ORDER BY` would copy every row into SQLite's sorter.
        gates.sort_unstable_by_key(|(row, _)| *row);
        Ok(gates.into_iter().map(|(_, gate)| gate).collect())
    }

    fn gate(&self, run: i64, owner: Key, key: Key) -> Result<Option<Gate>, Fault> {
        let sql = format!("SELECT {COLUMNS} FROM gates WHERE run = ? AND owner = ? AND key = ?");
        let found = self.map_rows(&sql, (run, owner.to_bytes(), key.to_bytes()), decode)?;
        Ok(found.into_iter().next())
    }

    fn put_gate(&self, run: i64, gate: &Gate) -> Result<(), Fault> {
        let (owner, key) = (gate.owner.to_bytes(), gate.key.to_bytes());
        let (path, question) = (gate.path.to_string(), gate.asked.to_string());
        let answered = gate.answer.as_deref().unwrap_or_default().as_bytes();
        let sum = checksum(&[&key, question.as_bytes(), answered]);
        let awaits = awaits_name(&gate.awaits);
        let due = gate.due_at().map(to_nanos);
        // An update keeps the row's place among the open questions.
        self.execute(
            "INSERT INTO gates (run, owner, key, question_id, path, question, answer, checksum, awaits, due, expired)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
             SET (question_id, path, question, answer, checksum, awaits, due, expired) = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
            params![run, owner, key, gate.question_id, path, question, gate.answer, sum, awaits, due, gate.has_expired],
        )
        .map(drop)
    }

    /// A driver's `gate` with the due time and any ending that the store has for it. The driver's
    /// own copy may be behind, after an answer or a `wake`.
    fn brought_up_to_date(&self, run: i64, mut gate: Gate, now: i64) -> Result<Gate, Fault> {
        let stored = self.gate(run, gate.owner, gate.key)?;
        let stored = stored.filter(|stored| stored.awaits == gate.awaits);
        let stored_due = stored.as_ref().and_then(|stored| stored.due);
        gate.due = gate.due.map(|due| match stored_due.unwrap_or(due) {
            Due::After(wait) => Due::At(to_time(later(now, wait))),
            Due::At(time) => Due::At(to_time(to_nanos(time))),
        });
        match stored.filter(|stored| stored.question_id == gate.question_id && !stored.is_open()) {
            Some(ended) => (gate.answer, gate.has_expired) = (ended.answer, ended.has_expired),
            None if gate.is_due(to_time(now)) => gate.answer = None,
            None => {}
        }
        Ok(gate)
    }

    /// Does what [`Writer::save_gate`](crate::saved::Writer::save_gate) describes.
    pub(super) fn save_gate(&self, run: i64, gate: Gate) -> Result<SavedGate, Fault> {
        let now = self.clock.now();
        let mut gate = self.brought_up_to_date(run, gate, now)?;
        let due = gate.due_at().map(to_nanos);
        let passed = due.filter(|due| *due <= now);
        if let (Awaits::Signal(name), true) = (&gate.awaits, gate.is_open()) {
            gate.answer = self.take_signal(run, name, passed)?;
        }
        gate.has_expired |= gate.answer.is_none() && passed.is_some();
        self.put_gate(run, &gate)?;
        let time_left = due.map(|due| between(now, due));
        Ok(SavedGate { gate, time_left })
    }

    /// Saves the answer in `answered`. Gives false if its question is no longer open, or is due.
    pub(super) fn save_answer(&self, run: i64, answered: &Gate) -> Result<bool, Fault> {
        let now = to_time(self.clock.now());
        let asks = |gate: &Gate| {
            gate.question_id == answered.question_id && gate.is_open() && !gate.is_due(now)
        };
        let Some(mut gate) = self.gate(run, answered.owner, answered.key)?.filter(asks) else {
            return Ok(false);
        };
        gate.answer.clone_from(&answered.answer);
        self.put_gate(run, &gate).map(|()| true)
    }

    pub(super) fn change_gates(&self, run: i64, changes: &GateChanges) -> Result<(), Fault> {
        for (owner, key) in &changes.withdrawn {
            let sql = "DELETE FROM gates WHERE run = ? AND owner = ? AND key = ?";
            self.execute(sql, (run, owner.to_bytes(), key.to_bytes()))?;
        }
        for &(owner, key) in &changes.reopened {
            if let Some(mut gate) = self.gate(run, owner, key)? {
                gate.answer = None;
                self.put_gate(run, &gate)?;
            }
        }
        let now = self.clock.now();
        let mut put = changes.put.iter().cloned();
        put.try_for_each(|gate| self.put_gate(run, &self.brought_up_to_date(run, gate, now)?))
    }

    /// The row and due time of the open gate that is due first.
    pub(super) fn first_timer(&self, run: i64) -> Result<Option<(i64, i64)>, Fault> {
        let sql = format!(
            "SELECT rowid, due FROM gates WHERE run = ? AND due IS NOT NULL AND {IS_OPEN} ORDER BY due LIMIT 1"
        );
        Ok(self.rows(&sql, [run])?.pop())
    }

    /// Whether any open gate waits for more than a time.
    pub(super) fn needs_input(&self, run: i64) -> Result<bool, Fault> {
        let sql = format!("SELECT 1 FROM gates WHERE run = ? AND awaits != 'time' AND {IS_OPEN}");
        self.exists(&sql, [run])
    }
}
