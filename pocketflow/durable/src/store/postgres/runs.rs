//! Reading one run.

use pocketflow_core::base::{NodePath, SavedError};
use serde_json::{Value, json};
use tokio_postgres::Row;

use super::client::{Client, Length, PATIENCE};
use super::fields::{Fields, parse};
use super::rows::{amounts_of, gates_of};
use super::steps::Tip;
use crate::backend::{RecordingPart, RunName, SavedRun, Standing, Versioned};
use crate::journal::Arrivals;
use crate::saved::{Piece, PieceId, RecordingRow, SavedStep, Step, Tries};
use crate::store::checksum::verify;
use crate::store::clock::{between, to_time};
use crate::store::failure::{failure_from, refusal_from};
use crate::store::fault::Fault;
use crate::store::refusals;
use crate::store::stage::stage_from_text;

/// In a plain statement, that a run has the flow and the id with which the JSON array `$1` begins.
/// The function `name_key` would need the schema on the search path.
pub(super) const IS_NAMED: &str =
    "name_key = pocketflow.digest(to_json(ARRAY[$1::jsonb->>0, $1::jsonb->>1])::text)";

/// What to read beside a run's row and one of its steps.
#[derive(Clone, Copy)]
pub(super) enum Wants {
    /// Its tags, and this step or else the last.
    Step(Option<u64>),
    Waits,
    AllWork,
    /// As `AllWork`, but a run with a driver gives `Busy`.
    AllWorkIfIdle,
}

pub(super) struct Read {
    /// The run's row, with what was wanted.
    pub(super) row: Value,
    pub(super) step: Step,
    pub(super) version: u32,
    pub(super) tip: Tip,
    pub(super) pieces: Vec<Piece>,
}

pub(super) fn name_to_json(run: &RunName) -> Value {
    json!({ "flow": *run.flow, "id": *run.id })
}

pub(super) fn standing_of(row: &Value) -> Result<Standing, Fault> {
    let message = row["message"].as_str();
    Ok(match row.text("standing")? {
        "ready" => Standing::Ready,
        "paused" => Standing::Paused,
        "finished" => Standing::Finished,
        "failed" => {
            let message = message.unwrap_or_default().to_owned();
            Standing::Failed(failure_from(message, row["failure"].as_str()))
        }
        "cancelled" => Standing::Cancelled {
            by_request: message.is_some(),
        },
        _ => return Err(Fault::damaged("a run's status cannot be read")),
    })
}

pub(super) fn refusal_of(row: &Value) -> Result<Option<SavedError>, Fault> {
    let (message, details) = (row["message"].as_str(), row["failure"].as_str());
    Ok(refusal_from(row.text("status")?, message, details))
}

fn piece(row: &Row) -> Result<Piece, Fault> {
    let (fields, data): (_, Vec<u8>) = (parse(row.try_get(0)?)?, row.try_get(1)?);
    let (key, stage) = (fields.key("key")?, fields.text("stage")?);
    let parts = [&key.to_bytes(), stage.as_bytes(), &data];
    verify(fields.number("checksum")?, &parts, "a saved item")?;
    Ok(Piece {
        id: PieceId {
            key,
            owner: fields.key("owner")?,
            path: NodePath::from_stored(fields.text("path")?),
        },
        stage: stage_from_text(stage)?,
        data,
        input: row.try_get(2)?,
    })
}

fn tries(row: &Value, now: i64) -> Result<Tries, Fault> {
    let next = match row["next_at"].as_i64() {
        // A clock that has been set back must not make a pause longer than it was meant to be.
        Some(next_at) => Ok(between(now, next_at).min(between(0, row.number("pause")?))),
        None => Err(failure_from(
            row.text("message")?.to_owned(),
            row["failure"].as_str(),
        )),
    };
    Ok(Tries {
        key: row.key("key")?,
        owner: row.key("owner")?,
        failed: row.number("failed")?,
        next,
    })
}

impl Client {
    pub(super) async fn read(
        &self,
        length: Length,
        run: &RunName,
        wants: Wants,
    ) -> Result<Read, Fault> {
        match self.read_once(length, run, wants).await {
            // The run may have been deleted between the reads of its row and of its chunks.
            Err(Fault::Damaged(_)) => self.read_once(length, run, wants).await,
            read => read,
        }
    }

    async fn read_once(&self, length: Length, run: &RunName, wants: Wants) -> Result<Read, Fault> {
        let mut query = name_to_json(run);
        query["wants"] = match wants {
            Wants::Step(_) => json!(["tags"]),
            Wants::Waits => json!(["waits"]),
            Wants::AllWork => json!(["waits", "pieces"]),
            Wants::AllWorkIfIdle => json!(["waits", "pieces", "idle"]),
        };
        if let Wants::Step(Some(number)) = wants {
            query["step"] = number.min(i64::MAX as u64).into();
        }
        let rows = self.rows(length, "read_run", query, PATIENCE).await?;
        let (first, pieces) = rows.split_first().ok_or_else(|| refusals::not_found(run))?;
        let row = parse(first.try_get(0)?)?;
        match (wants, row["step"].is_null()) {
            (Wants::AllWorkIfIdle, _) if row["is_driven"] == true => {
                return Err(refusals::busy(run));
            }
            (Wants::Step(Some(number)), true) => return Err(refusals::no_step(run, number)),
            (_, true) => return Err(Fault::damaged("a saved step is missing")),
            (_, false) => {}
        }
        let (step, version, tip) = self.step(length, &row["step"], first.try_get(1)?).await?;
        Ok(Read {
            row,
            step,
            version,
            tip,
            pieces: pieces.iter().map(piece).collect::<Result<_, _>>()?,
        })
    }

    pub(super) async fn recording_rows(
        &self,
        run: &RunName,
        part: RecordingPart,
    ) -> Result<Vec<RecordingRow>, Fault> {
        let (mut query, is_tail) = (name_to_json(run), part == RecordingPart::SinceRestart);
        query["since_restart"] = is_tail.into();
        let length = if is_tail { Length::Short } else { Length::Long };
        let rows = self.rows(length, "read_tape", query, PATIENCE).await?;
        let (_, rows) = rows.split_first().ok_or_else(|| refusals::not_found(run))?;
        let read = |row: &Row| {
            Ok(RecordingRow {
                number: row.try_get(0)?,
                restarts: row.try_get(1)?,
                lines: row.try_get(2)?,
            })
        };
        rows.iter().map(read).collect()
    }

    pub(super) async fn history(&self, run: &RunName) -> Result<Vec<SavedStep>, Fault> {
        let rows = self
            .values(Length::Long, "history", name_to_json(run), PATIENCE)
            .await?;
        if rows.is_empty() {
            return Err(refusals::not_found(run));
        }
        let step = |row: &Value| {
            Ok(SavedStep {
                number: row.number("number")?,
                path: row.text("path")?.to_owned(),
                action: row.text("action")?.to_owned(),
                time: to_time(row.number("time")?),
            })
        };
        rows.iter()
            .filter(|row| row["number"] != 0)
            .map(step)
            .collect()
    }
}

impl Read {
    /// Gives the run's row and tip too.
    pub(super) fn into_saved(self) -> Result<(SavedRun, Value, Tip), Fault> {
        let Self { row, step, .. } = self;
        let now = row.number("now")?;
        let name = |json: &Value| serde_json::from_str(json.as_str()?).ok();
        let saved = SavedRun {
            standing: standing_of(&row)?,
            is_driven: row["is_driven"] == true,
            deaths: row.number("deaths")?,
            refusal: refusal_of(&row)?,
            stage: step.stage,
            state: Versioned {
                bytes: step.state,
                version: self.version,
            },
            pieces: self.pieces,
            gates: gates_of(&row)?,
            spent: amounts_of(&row, "spent")?,
            budget: amounts_of(&row, "budget")?,
            tries: row
                .list("tries")
                .iter()
                .map(|row| tries(row, now))
                .collect::<Result<_, _>>()?,
            arrivals: Arrivals {
                now: Some(to_time(now)),
                signals: row.list("signals").iter().filter_map(name).collect(),
            },
        };
        Ok((saved, row, self.tip))
    }
}
