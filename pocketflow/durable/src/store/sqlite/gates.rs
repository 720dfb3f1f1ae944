//! The rows of a run's gates.

use pocketflow_core::base::{Due, Key, NodePath};
use rusqlite::{Params, Row, params};

use super::db::{Db, text};
use super::signals::{IS_OPEN, receipt_at};
use crate::backend::Asking;
use crate::rules::time::{to_nanos, to_time};
use crate::rules::{GateId, Needs, RunName};
use crate::saved::Gate;
use crate::store::checksum::{checksum, verify};
use crate::store::fault::Fault;
use crate::store::gate::{as_json, awaits_name, question_from};

const COLUMNS: &str = "rowid, owner, key, question_id, path, question, answer, checksum, awaits, due, expired, number, sent, once, unchecked";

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
        receipt: receipt_at(row, 11)?,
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

    pub(super) fn needed_gates(&self, run: i64, needs: &Needs<'_>) -> Result<Vec<Gate>, Fault> {
        let mut gates = Vec::new();
        if needs.open_waits {
            for kind in ["due IS NOT NULL", "awaits = 'signal'"] {
                gates.extend(self.gates_where(&format!("{kind} AND {IS_OPEN}"), [run])?);
            }
        }
        if let Some(name) = needs.gate_awaiting {
            let awaits = format!("question = ? AND awaits = 'signal' AND {IS_OPEN} LIMIT 1");
            let mut found = self.gates_where(&awaits, (run, as_json(name)))?;
            if found.is_empty() {
                found = self.gates_where(IS_OPEN, [run])?;
            }
            gates.extend(found);
        }
        if needs.answered_gate {
            gates.extend(self.gates_where("answer IS NOT NULL LIMIT 1", [run])?);
        }
        for (owner, key) in &needs.gates {
            let id = (run, owner.to_bytes(), key.to_bytes());
            gates.extend(self.gates_where("owner = ? AND key = ?", id)?);
        }
        Ok(gates)
    }

    pub(super) fn asking(&self, name: &RunName, question_id: &str) -> Result<Asking, Fault> {
        let row = self.run(name)?;
        let asks = "question_id = ? AND awaits = 'answer'";
        Ok(Asking {
            standing: row.standing,
            now: self.clock.now(),
            gate: self.gates_where(asks, (row.number, question_id))?.pop(),
            budget: self.amounts(row.number)?.1,
            options: self.options(row.number)?,
        })
    }

    fn gates_where(&self, condition: &str, parameters: impl Params) -> Result<Vec<Gate>, Fault> {
        let sql = format!("SELECT {COLUMNS} FROM gates WHERE run = ? AND {condition}");
        self.map_rows(&sql, parameters, decode)
    }

    pub(super) fn put_gate(&self, run: i64, gate: &Gate) -> Result<(), Fault> {
        let (owner, key) = (gate.owner.to_bytes(), gate.key.to_bytes());
        let (path, question) = (gate.path.to_string(), gate.asked.to_string());
        let answered = gate.answer.as_deref().unwrap_or_default().as_bytes();
        let sum = checksum(&[&key, question.as_bytes(), answered]);
        let awaits = awaits_name(&gate.awaits);
        let due = gate.due_at().map(to_nanos);
        let receipt = gate.receipt.as_ref();
        let (number, sent) = receipt.map(|it| (it.number, it.sent)).unzip();
        let once = receipt.and_then(|it| it.once.as_deref());
        let unchecked = receipt.is_some_and(|it| it.is_unchecked);
        // An update keeps the row's place among the open questions.
        self.execute(
            "INSERT INTO gates (run, owner, key, question_id, path, question, answer, checksum, awaits, due, expired, number, sent, once, unchecked)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
             SET (question_id, path, question, answer, checksum, awaits, due, expired, number, sent, once, unchecked)
                 = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)",
            params![run, owner, key, gate.question_id, path, question, gate.answer, sum, awaits, due, gate.has_expired, number, sent, once, unchecked],
        )
        .map(drop)
    }

    pub(super) fn remove_gate(&self, run: i64, (owner, key): GateId) -> Result<(), Fault> {
        let sql = "DELETE FROM gates WHERE run = ? AND owner = ? AND key = ?";
        self.execute(sql, (run, owner.to_bytes(), key.to_bytes()))
            .map(drop)
    }

    pub(super) fn move_due(&self, run: i64, (owner, key): GateId, due: i64) -> Result<(), Fault> {
        let sql = "UPDATE gates SET due = ? WHERE run = ? AND owner = ? AND key = ?";
        self.execute(sql, (due, run, owner.to_bytes(), key.to_bytes()))
            .map(drop)
    }

    /// Whether any open gate waits for more than a time.
    pub(super) fn needs_input(&self, run: i64) -> Result<bool, Fault> {
        let sql = format!(
            "SELECT 1 FROM gates WHERE run = ? AND awaits != 'time' AND question_id != '' AND {IS_OPEN}"
        );
        self.exists(&sql, [run])
    }
}
