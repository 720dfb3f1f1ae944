//! The rows of the step in flight: its pieces and its gates.

use std::collections::HashMap;

use super::db::Db;
use crate::base::{Key, NodePath};
use crate::record::{Gate, Piece, PieceId, Stage};
use crate::store::checksum::{checksum, verify};
use crate::store::fault::Fault;
use crate::store::stage::{stage_from_text, stage_to_text};

/// The rows of a run's unfinished pieces, which will be written again.
pub(super) type PieceRows = HashMap<Key, i64>;

impl Db {
    /// Removes the pieces and gates of one owner, or of the whole run.
    pub(super) fn clear(&self, run: i64, owner: Option<Key>) -> Result<(), Fault> {
        if let Some(owner) = owner {
            self.execute(
                "DELETE FROM pieces WHERE run = ? AND owner = ?",
                (run, owner.to_bytes()),
            )?;
            self.execute(
                "DELETE FROM gates WHERE run = ? AND owner = ?",
                (run, owner.to_bytes()),
            )?;
        } else {
            self.execute("DELETE FROM pieces WHERE run = ?", [run])?;
            self.execute("DELETE FROM gates WHERE run = ?", [run])?;
        }
        Ok(())
    }

    pub(super) fn put_piece(
        &self,
        run: i64,
        rows: &mut PieceRows,
        piece: &Piece,
    ) -> Result<(), Fault> {
        let (key, stage) = (piece.id.key.to_bytes(), stage_to_text(&piece.stage));
        let sum = checksum(&[&key, stage.as_bytes(), &piece.data]);
        let path = piece.id.path.to_string();
        let mut row = rows.remove(&piece.id.key);
        // The key is compared too, since a row number from a commit that failed is given out again.
        let sql = "UPDATE pieces SET path = ?, stage = ?, checksum = ?, data = ? WHERE piece = ? AND key = ?";
        if row.is_none() || self.execute(sql, (&path, &stage, sum, &piece.data, row, key))? == 0 {
            self.execute(
                "INSERT INTO pieces (run, owner, key, path, stage, checksum, data, input) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (run, piece.id.owner.to_bytes(), key, &path, &stage, sum, &piece.data, &piece.input),
            )?;
            row = Some(self.connection.last_insert_rowid());
        }
        if let (Stage::Before(_), Some(row)) = (&piece.stage, row) {
            rows.insert(piece.id.key, row);
        }
        Ok(())
    }

    pub(super) fn pieces(&self, run: i64, rows: &mut PieceRows) -> Result<Vec<Piece>, Fault> {
        let sql = "SELECT piece, owner, key, path, stage, checksum, data, input FROM pieces WHERE run = ?";
        let piece = |(row, owner, key, path, stage, sum, data, input): (
            _,
            _,
            [u8; 16],
            String,
            String,
            _,
            Vec<u8>,
            _,
        )| {
            verify(sum, &[&key, stage.as_bytes(), &data], "a saved item")?;
            let (owner, key, stage) = (
                Key::from_bytes(owner),
                Key::from_bytes(key),
                stage_from_text(&stage)?,
            );
            if let Stage::Before(_) = stage {
                rows.insert(key, row);
            }
            let path = NodePath::from_stored(&path);
            Ok(Piece {
                id: PieceId { key, owner, path },
                stage,
                data,
                input,
            })
        };
        self.rows(sql, [run])?.into_iter().map(piece).collect()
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
        let sql = "SELECT owner, key, question_id, path, question, answer, checksum FROM gates WHERE run = ? ORDER BY rowid";
        let parse = |text: &str| {
            serde_json::from_str(text)
                .map_err(|_| Fault::damaged("a saved question cannot be read"))
        };
        let gate = |(owner, key, id, path, question, answer, sum): (
            _,
            [u8; 16],
            _,
            String,
            String,
            Option<String>,
            _,
        )| {
            let answer = answer.as_deref();
            verify(
                sum,
                &[
                    &key,
                    question.as_bytes(),
                    answer.unwrap_or_default().as_bytes(),
                ],
                "a saved question",
            )?;
            Ok(Gate {
                key: Key::from_bytes(key),
                owner: Key::from_bytes(owner),
                path: NodePath::from_stored(&path),
                question_id: id,
                asked: parse(&question)?,
                answer: answer.map(str::to_owned),
            })
        };
        self.rows(sql, [run])?.into_iter().map(gate).collect()
    }
}
