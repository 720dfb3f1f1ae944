//! The rows of the step in flight: its pieces and its gates.

use std::collections::HashMap;

use super::db::{Db, text};
use crate::base::{Key, NodePath};
use crate::record::{Gate, Piece, PieceId, Stage};
use crate::store::checksum::{checksum, verify};
use crate::store::fault::Fault;
use crate::store::stage::{stage_from_text, stage_to_text};

/// The rows of a run's pieces that are not `Done`, and so may be saved again.
pub(super) type PieceRows = HashMap<Key, i64>;

impl Db {
    /// Removes all of a run's pieces and gates.
    pub(super) fn clear_run(&self, run: i64) -> Result<(), Fault> {
        self.execute("DELETE FROM pieces WHERE run = ?", [run])?;
        self.execute("DELETE FROM gates WHERE run = ?", [run])
            .map(drop)
    }

    /// Removes the pieces and gates that a piece owns, at any depth.
    pub(super) fn clear_owned_by(&self, run: i64, piece: Key) -> Result<(), Fault> {
        let mut owners = vec![(piece.to_bytes(),)];
        while let Some((owner,)) = owners.pop() {
            let owned: Vec<([u8; 16],)> = self.rows(
                "SELECT key FROM pieces WHERE run = ? AND owner = ?",
                (run, owner),
            )?;
            if !owned.is_empty() {
                self.execute(
                    "DELETE FROM pieces WHERE run = ? AND owner = ?",
                    (run, owner),
                )?;
            }
            self.execute(
                "DELETE FROM gates WHERE run = ? AND owner = ?",
                (run, owner),
            )?;
            owners.extend(owned);
        }
        Ok(())
    }

    /// Replaces the piece's row if it has one. An empty `input` leaves the saved one as it is.
    pub(super) fn put_piece(
        &self,
        run: i64,
        rows: &mut PieceRows,
        piece: &Piece,
    ) -> Result<(), Fault> {
        let (key, stage) = (piece.id.key.to_bytes(), stage_to_text(&piece.stage));
        let sum = checksum(&[&key, stage.as_bytes(), &piece.data]);
        let path = piece.id.path.to_string();
        let mut row = rows.get(&piece.id.key).copied();
        // The key is compared too, since a row number from a commit that failed is given out again.
        let sql = "UPDATE pieces SET path = ?, stage = ?, checksum = ?, data = ?, input = iif(length(?5), ?5, input)
                   WHERE piece = ? AND key = ?";
        if row.is_none()
            || self.execute(
                sql,
                (&path, &stage, sum, &piece.data, &piece.input, row, key),
            )? == 0
        {
            self.execute(
                "INSERT INTO pieces (run, owner, key, path, stage, checksum, data, input) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (run, piece.id.owner.to_bytes(), key, &path, &stage, sum, &piece.data, &piece.input),
            )?;
            row = Some(self.connection.last_insert_rowid());
        }
        if let Some(row) = row
            && !matches!(piece.stage, Stage::Done(_))
        {
            rows.insert(piece.id.key, row);
        }
        Ok(())
    }

    pub(super) fn pieces(&self, run: i64, rows: &mut PieceRows) -> Result<Vec<Piece>, Fault> {
        let sql = "SELECT piece, owner, key, path, stage, checksum, data, input FROM pieces WHERE run = ?";
        // The items of a batch mostly stand at the same stage, which is then parsed only once.
        let mut stages: HashMap<String, Stage> = HashMap::new();
        self.map_rows(sql, [run], |row| {
            let (key, stage, data): ([u8; 16], _, Vec<u8>) =
                (row.get(2)?, text(row, 4)?, row.get(6)?);
            verify(
                row.get(5)?,
                &[&key, stage.as_bytes(), &data],
                "a saved item",
            )?;
            if !stages.contains_key(stage) {
                stages.insert(stage.to_owned(), stage_from_text(stage)?);
            }
            let (key, stage) = (Key::from_bytes(key), stages[stage].clone());
            if !matches!(stage, Stage::Done(_)) {
                rows.insert(key, row.get(0)?);
            }
            let (owner, path) = (
                Key::from_bytes(row.get(1)?),
                NodePath::from_stored(text(row, 3)?),
            );
            Ok(Piece {
                id: PieceId { key, owner, path },
                stage,
                data,
                input: row.get(7)?,
            })
        })
    }

    pub(super) fn put_gate(&self, run: i64, gate: &Gate) -> Result<(), Fault> {
        let (id, path) = (&gate.question_id, gate.path.to_string());
        let (key, question, answer) = (gate.key.to_bytes(), gate.asked.to_string(), &gate.answer);
        let sum = checksum(&[
            &key,
            question.as_bytes(),
            answer.as_deref().unwrap_or_default().as_bytes(),
        ]);
        // An update keeps the row's place among the open questions.
        let sql =
            "INSERT INTO gates (run, owner, key, question_id, path, question, answer, checksum)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET (question_id, path, question, answer, checksum) = (?4, ?5, ?6, ?7, ?8)";
        self.execute(
            sql,
            (
                run,
                gate.owner.to_bytes(),
                key,
                id,
                path,
                question,
                answer,
                sum,
            ),
        )
        .map(drop)
    }

    /// A run's gates, in the order in which they were first saved.
    pub(super) fn gates(&self, run: i64) -> Result<Vec<Gate>, Fault> {
        let sql = "SELECT rowid, owner, key, question_id, path, question, answer, checksum FROM gates WHERE run = ?";
        let mut gates = self.map_rows(sql, [run], |row| {
            let (key, question): ([u8; 16], _) = (row.get(2)?, text(row, 5)?);
            let answer: Option<String> = row.get(6)?;
            let answered = answer.as_deref().unwrap_or_default().as_bytes();
            verify(
                row.get(7)?,
                &[&key, question.as_bytes(), answered],
                "a saved question",
            )?;
            let gate = Gate {
                key: Key::from_bytes(key),
                owner: Key::from_bytes(row.get(1)?),
                path: NodePath::from_stored(text(row, 4)?),
                question_id: row.get(3)?,
                asked: serde_json::from_str(question)
                    .map_err(|_| Fault::damaged("a saved question cannot be read"))?,
                answer,
            };
            Ok((row.get::<_, i64>(0)?, gate))
        })?;
        // `ORDER BY` would copy every row into SQLite's sorter.
        gates.sort_unstable_by_key(|(row, _)| *row);
        Ok(gates.into_iter().map(|(_, gate)| gate).collect())
    }
}
