//! Steps, pieces and gates as rows. Each carries a checksum, since SQLite's pages do not.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use rusqlite::params;
use serde_json::{Value, json};

use super::Fault;
use super::chunks::{Known, Sifted, Tree};
use super::worker::Db;
use crate::durable::SavedStep;
use crate::error::ErrorKind;
use crate::journal::{Gate, Piece, Stage, Step};
use crate::key::Key;
use crate::question::Question;

/// A run's last step, which the next one links to and shares chunks with.
pub(super) struct Tip {
    row: Option<i64>,
    next_number: i64,
    known: Known,
}

impl Tip {
    /// For a new run, whose first step will have this number.
    pub(super) fn at(next_number: i64) -> Self {
        Self {
            row: None,
            next_number,
            known: Known::default(),
        }
    }

    /// Does all the work on the next step that needs no database.
    pub(super) fn prepare(&mut self, step: Step) -> NewStep {
        let stage = stage_to_text(&step.stage);
        NewStep {
            path: step.path,
            action: step.action,
            sum: checksum(&[stage.as_bytes(), &step.state]),
            stage,
            state: self.known.sift(step.state),
        }
    }
}

pub(super) struct NewStep {
    path: String,
    action: String,
    stage: String,
    sum: i64,
    state: Sifted,
}

/// The rows of a run's unfinished pieces, which will be written again.
pub(super) type PieceRows = HashMap<Key, i64>;

/// A step's row without its state.
pub(super) struct Link {
    pub(super) row: i64,
    pub(super) step: SavedStep,
    pub(super) chunks: (i64, i64),
}

fn checksum(parts: &[&[u8]]) -> i64 {
    parts
        .iter()
        .fold(Key::default(), |sum, part| sum.derive(part, 0))
        .short()
}

fn verify(stored: i64, parts: &[&[u8]], what: &str) -> Result<(), Fault> {
    if stored == checksum(parts) {
        Ok(())
    } else {
        Err(Fault::damaged(&format!("{what} fails its checksum")))
    }
}

fn stage_to_text(stage: &Stage) -> String {
    match stage {
        Stage::Before(position) => json!(["before", position]),
        Stage::Done(label) => json!(["done", label]),
        Stage::Failed {
            kind,
            path,
            message,
            attempts,
        } => {
            let name = if *kind == ErrorKind::TimedOut {
                "timed_out"
            } else {
                "failed"
            };
            json!([name, [path, message, attempts]])
        }
    }
    .to_string()
}

fn stage_from_text(text: &str) -> Result<Stage, Fault> {
    let parse = || {
        let (name, details): (String, Value) = serde_json::from_str(text).ok()?;
        let kind = match name.as_str() {
            "before" => return serde_json::from_value(details).ok().map(Stage::Before),
            "done" => return serde_json::from_value(details).ok().map(Stage::Done),
            "failed" => ErrorKind::Failed,
            "timed_out" => ErrorKind::TimedOut,
            _ => return None,
        };
        let (path, message, attempts) = serde_json::from_value(details).ok()?;
        Some(Stage::Failed {
            kind,
            path,
            message,
            attempts,
        })
    };
    parse().ok_or_else(|| Fault::damaged("a saved position cannot be read"))
}

impl Db {
    /// Adds a step after `tip`, and gives its row.
    pub(super) fn insert_step(&self, tip: &mut Tip, step: NewStep) -> Result<i64, Fault> {
        let (Tree { root, depth }, added) = tip.known.store(self, step.state)?;
        let time = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros() as i64;
        self.execute(
            "INSERT INTO steps (previous, number, path, action, time, stage, root, depth, first_chunk, chunk_count, checksum)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![tip.row, tip.next_number, step.path, step.action, time, step.stage, root, depth, added.start, added.end - added.start, step.sum],
        )?;
        let row = self.connection.last_insert_rowid();
        (tip.row, tip.next_number) = (Some(row), tip.next_number + 1);
        Ok(row)
    }

    pub(super) fn step(&self, row: i64) -> Result<(Step, Tip), Fault> {
        let sql =
            "SELECT number, path, action, stage, root, depth, checksum FROM steps WHERE step = ?";
        let (number, path, action, stage, root, depth, sum): (i64, _, _, String, _, _, _) =
            self.rows(sql, [row])?.pop().ok_or_else(missing_step)?;
        let mut tip = Tip {
            row: Some(row),
            next_number: number + 1,
            known: Known::default(),
        };
        let state = tip.known.load(self, Tree { root, depth })?;
        verify(sum, &[stage.as_bytes(), &state], "a saved step")?;
        Ok((
            Step {
                path,
                action,
                stage: stage_from_text(&stage)?,
                state,
            },
            tip,
        ))
    }

    /// The steps up to the one at `last`, oldest first.
    pub(super) fn links(&self, last: i64) -> Result<Vec<Link>, Fault> {
        let sql = "SELECT previous, number, path, action, time, first_chunk, chunk_count FROM steps WHERE step = ?";
        let mut links: Vec<Link> = Vec::new();
        let mut next = Some(last);
        while let Some(row) = next {
            let (previous, number, path, action, time, first, count): (_, i64, _, _, i64, _, _) =
                self.rows(sql, [row])?.pop().ok_or_else(missing_step)?;
            let number = number.cast_unsigned();
            if links
                .last()
                .is_some_and(|later| later.step.number.checked_sub(1) != Some(number))
            {
                return Err(missing_step());
            }
            let time = SystemTime::UNIX_EPOCH + Duration::from_micros(time.unsigned_abs());
            links.push(Link {
                row,
                step: SavedStep {
                    number,
                    path,
                    action,
                    time,
                },
                chunks: (first, count),
            });
            next = previous;
        }
        links.reverse();
        Ok(links)
    }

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
        let (key, stage) = (piece.key.to_bytes(), stage_to_text(&piece.stage));
        let sum = checksum(&[&key, stage.as_bytes(), &piece.data]);
        let mut row = rows.remove(&piece.key);
        // The key is compared too, since a row number from a commit that failed is given out again.
        let sql = "UPDATE pieces SET path = ?, stage = ?, checksum = ?, data = ? WHERE piece = ? AND key = ?";
        if row.is_none()
            || self.execute(sql, (&piece.path, &stage, sum, &piece.data, row, key))? == 0
        {
            self.execute(
                "INSERT INTO pieces (run, owner, key, path, stage, checksum, data, input) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (run, piece.owner.to_bytes(), key, &piece.path, &stage, sum, &piece.data, &piece.input),
            )?;
            row = Some(self.connection.last_insert_rowid());
        }
        if let (Stage::Before(_), Some(row)) = (&piece.stage, row) {
            rows.insert(piece.key, row);
        }
        Ok(())
    }

    pub(super) fn pieces(&self, run: i64, rows: &mut PieceRows) -> Result<Vec<Piece>, Fault> {
        let sql = "SELECT piece, owner, key, path, stage, checksum, data, input FROM pieces WHERE run = ?";
        let piece = |(row, owner, key, path, stage, sum, data, input): (
            _,
            _,
            [u8; 16],
            _,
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
            Ok(Piece {
                owner,
                key,
                path,
                stage,
                data,
                input,
            })
        };
        self.rows(sql, [run])?.into_iter().map(piece).collect()
    }

    pub(super) fn put_gate(&self, run: i64, gate: &Gate) -> Result<(), Fault> {
        let Question { id, path, value } = &gate.question;
        let (key, question, answer) = (
            gate.key.to_bytes(),
            value.to_string(),
            gate.answer.as_ref().map(Value::to_string),
        );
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

    /// A run's gates, with the open ones in the order in which they were reported.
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
            _,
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
                question: Question {
                    id,
                    path,
                    value: parse(&question)?,
                },
                answer: answer.map(parse).transpose()?,
            })
        };
        self.rows(sql, [run])?.into_iter().map(gate).collect()
    }
}

fn missing_step() -> Fault {
    Fault::damaged("a saved step is missing")
}
