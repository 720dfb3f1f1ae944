//! The rows of the step in flight: its pieces, and all that they own.

use std::collections::HashMap;

use pocketflow_core::base::{Key, NodePath};

use super::db::{Db, text};
use crate::backend::SavedRun;
use crate::saved::{Piece, PieceId, Stage};
use crate::store::checksum::{checksum, verify};
use crate::store::fault::Fault;
use crate::store::stage::{stage_from_text, stage_to_text};

/// The rows of a run's pieces that are not `Done`, and so may be saved again.
pub(super) type PieceRows = HashMap<Key, i64>;

impl Db {
    /// Removes all of a run's pieces, gates and tries.
    pub(super) fn clear_run(&self, run: i64) -> Result<(), Fault> {
        self.execute("DELETE FROM pieces WHERE run = ?", [run])?;
        self.execute("DELETE FROM gates WHERE run = ?", [run])?;
        self.clear_tries(run)
    }

    /// Removes the pieces and gates that a piece owns, at any depth, and the tries if the run `has_tries`.
    pub(super) fn clear_owned_by(
        &self,
        run: i64,
        piece: Key,
        has_tries: bool,
    ) -> Result<(), Fault> {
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
            if has_tries {
                self.execute(
                    "DELETE FROM tries WHERE run = ? AND owner = ?",
                    (run, owner),
                )?;
            }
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
        version: u32,
    ) -> Result<(), Fault> {
        let (key, stage) = (piece.id.key.to_bytes(), stage_to_text(&piece.stage));
        let sum = checksum(&[&key, stage.as_bytes(), &piece.data]);
        let path = piece.id.path.to_string();
        let mut row = rows.get(&piece.id.key).copied();
        // The key is compared too, since a row number from a commit that failed is given out again.
        let sql = "UPDATE pieces SET path = ?, stage = ?, checksum = ?, data = ?, input = iif(length(?5), ?5, input), version = ?
                   WHERE piece = ? AND key = ?";
        if row.is_none()
            || self.execute(
                sql,
                (
                    &path,
                    &stage,
                    sum,
                    &piece.data,
                    &piece.input,
                    version,
                    row,
                    key,
                ),
            )? == 0
        {
            self.execute(
                "INSERT INTO pieces (run, owner, key, path, stage, checksum, data, input, version) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (run, piece.id.owner.to_bytes(), key, &path, &stage, sum, &piece.data, &piece.input, version),
            )?;
            row = Some(self.connection.last_insert_rowid());
        }
        if let Some(row) = row
            && !matches!(piece.stage, Stage::Done(..))
        {
            rows.insert(piece.id.key, row);
        }
        Ok(())
    }

    /// Reads the run's pieces into `saved`.
    pub(super) fn add_pieces(&self, run: i64, saved: &mut SavedRun) -> Result<PieceRows, Fault> {
        let mut rows = PieceRows::new();
        let sql = "SELECT piece, owner, key, path, stage, checksum, data, input, version FROM pieces WHERE run = ?";
        // The items of a batch mostly stand at the same stage, which is then parsed only once.
        let mut stages: HashMap<String, Stage> = HashMap::new();
        saved.pieces = self.map_rows(sql, [run], |row| {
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
            if !matches!(stage, Stage::Done(..)) {
                rows.insert(key, row.get(0)?);
            }
            saved.piece_versions.insert(key, row.get(8)?);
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
        })?;
        Ok(rows)
    }
}
