//! Reading one run.

use std::time::Instant;

use pocketflow_json::KeyScheme;
use serde_json::{Value, json};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::client::{Client, Length};
use super::connection::PATIENCE;
use super::fields::{Fields, escaped, parse};
use super::known::{FEW, Known};
use super::rows::{Found, FoundGate, amounts_of, by_names, name_to_json, options_of, standing_of};
use super::steps::Tip;
use crate::backend::{Asking, RecordingPart, SavedRun, Versioned};
use crate::journal::Arrivals;
use crate::rules::time::{between, to_time};
use crate::rules::{RunName, check_free};
use crate::saved::{Gate, RecordingRow, SavedStep, Step, StepSpan, Tries};
use crate::store::failure::failure_from;
use crate::store::fault::Fault;
use crate::store::gate::SMALL;
use crate::store::refusals;

/// In a plain statement, that a run has the flow and the id with which the JSON array `$1` begins.
pub(super) const IS_NAMED: &str =
    "name_key = pocketflow.digest(to_json(ARRAY[$1::jsonb->>0, $1::jsonb->>1])::text)";

/// What to read beside a run's row, its tags and one of its steps.
#[derive(Clone, Copy)]
pub(super) enum Wants {
    /// This step, or else the last.
    Step(Option<u64>),
    Waits,
    AllWork,
    /// As `AllWork`, but a run with a driver gives `Busy`.
    AllWorkIfIdle,
}

pub(super) struct Read {
    pub(super) found: Found,
    pub(super) step: Step,
    pub(super) version: u32,
    tip: Tip,
    /// By the database's clock.
    now: i64,
    asked_at: Instant,
}

fn first_kept(run: &Value) -> u64 {
    run["first_step"].as_u64().unwrap_or_default()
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
        match self.read_once(length, run, wants, false).await {
            // A trim, a deletion or a failover may have come between the reads of its row and of
            // its chunks. Reading them in one snapshot is more work for the server.
            Err(Fault::Damaged(_)) => self.read_once(length, run, wants, true).await,
            read => read,
        }
    }

    async fn read_once(
        &self,
        length: Length,
        run: &RunName,
        wants: Wants,
        in_one_snapshot: bool,
    ) -> Result<Read, Fault> {
        let parts = [
            "stage", "state", "gates", "signals", "tries", "pieces", "idle",
        ];
        let parts = match wants {
            Wants::Step(_) => &parts[..2],
            Wants::Waits => &parts[..5],
            Wants::AllWork => &parts[..6],
            Wants::AllWorkIfIdle => &parts,
        };
        let mut parts = parts.to_vec();
        parts.extend(in_one_snapshot.then_some("chunks"));
        let mut query = by_names(vec![name_to_json(run)], &parts);
        if let Wants::Step(Some(number)) = wants {
            query["step"] = number.min(i64::MAX as u64).into();
        }
        let asked_at = Instant::now();
        let mut reading = self.read_runs(length, query).await?;
        check_free(run, reading.is_busy)?;
        let mut found = (reading.runs.pop().flatten()).ok_or_else(|| refusals::not_found(run))?;
        match (wants, found.fields["step"].is_null()) {
            (Wants::Step(Some(number)), true) => {
                return Err(refusals::no_step(run, number, first_kept(found.row())));
            }
            (_, true) => return Err(Fault::damaged("a saved step is missing")),
            (_, false) => {}
        }
        let root = std::mem::take(&mut found.root);
        let chunks = std::mem::take(&mut found.chunks);
        let (step, version, tip) = self.step(length, &found.fields, root, chunks).await?;
        Ok(Read {
            found,
            step,
            version,
            tip,
            now: reading.now,
            asked_at,
        })
    }

    pub(super) async fn asking(&self, run: &RunName, question_id: &str) -> Result<Asking, Fault> {
        let name = json!([*run.flow, *run.id, [], {}, [], FEW + 1]);
        let mut query = by_names(vec![name], &["small_gates"]);
        query["question"] = question_id.into();
        let asked_at = Instant::now();
        let mut reading = self.read_runs(Length::Short, query).await?;
        let found = (reading.runs.pop().flatten()).ok_or_else(|| refusals::not_found(run))?;
        let row = found.row();
        standing_of(row)?;
        let (mut known, mut gate) = (Known::of(&found, false, asked_at)?, None);
        for read in found.gates() {
            let read = read?;
            if read.is_whole && read.gate.question_id == question_id {
                gate = Some(read.gate.clone());
            }
            known.add_gate(read);
        }
        known.note_gates_sought(found.gate_count(), gate.iter().map(Gate::id));
        let standing = known.run.header.standing_at(reading.now);
        self.writes.remember(run, known);
        Ok(Asking {
            standing,
            now: reading.now,
            gate,
            budget: amounts_of(row, "budget")?,
            options: options_of(row)?,
        })
    }

    /// The rows that `sql` gives for the run `r`, in the order of their `number`. They come after a
    /// first column that is null only in the one row of a run which has none.
    async fn rows_of(&self, length: Length, run: &RunName, sql: &str) -> Result<Vec<Row>, Fault> {
        let sql = format!(
            "SELECT found.* FROM (SELECT run FROM pocketflow.runs WHERE {IS_NAMED} OFFSET 0) r
             LEFT JOIN LATERAL ({sql} OFFSET 0) found ON true ORDER BY number"
        );
        let name = escaped(name_to_json(run)).to_string();
        let parameters = [(&name as _, Type::TEXT)];
        let mut rows = self.query(length, &sql, &parameters, PATIENCE).await?;
        if rows.is_empty() {
            return Err(refusals::not_found(run));
        }
        rows.retain(|row| row.try_get::<_, i64>(0).is_ok());
        Ok(rows)
    }

    pub(super) async fn recording_rows(
        &self,
        run: &RunName,
        part: RecordingPart,
    ) -> Result<Vec<RecordingRow>, Fault> {
        let (length, first) = match part {
            RecordingPart::All => (Length::Long, "0"),
            RecordingPart::SinceRestart => (
                Length::Short,
                "coalesce((SELECT number FROM pocketflow.tape WHERE run = r.run AND restarts ORDER BY number DESC LIMIT 1), 0)",
            ),
        };
        let sql = format!(
            "SELECT number, restarts, lines FROM pocketflow.tape WHERE run = r.run AND number >= {first}"
        );
        let read = |row: &Row| {
            Ok(RecordingRow {
                number: row.try_get(0)?,
                restarts: row.try_get(1)?,
                lines: row.try_get(2)?,
            })
        };
        (self.rows_of(length, run, &sql).await?.iter().map(read)).collect()
    }

    pub(super) async fn history(&self, run: &RunName) -> Result<Vec<SavedStep>, Fault> {
        let sql = "SELECT number, time, json_build_object('path', path, 'action', action)::text
                   FROM pocketflow.steps WHERE run = r.run AND number > 0";
        let step = |row: &Row| {
            let texts = parse(row.try_get(2)?)?;
            Ok(SavedStep {
                number: row.try_get::<_, i64>(0)?.cast_unsigned(),
                path: texts.text("path")?.to_owned(),
                action: texts.text("action")?.to_owned(),
                time: to_time(row.try_get(1)?),
            })
        };
        (self.rows_of(Length::Long, run, sql).await?.iter().map(step)).collect()
    }
}

/// A copy of a gate to decide commands from, without any large question or answer.
fn light_copy(FoundGate { gate, bytes, .. }: &FoundGate) -> FoundGate {
    let is_whole = *bytes <= SMALL;
    let gate = match is_whole {
        true => gate.clone(),
        false => Gate {
            path: gate.path.clone(),
            question_id: gate.question_id.clone(),
            asked: Value::Null,
            awaits: gate.awaits.clone(),
            answer: gate.answer.as_ref().map(|_| String::new()),
            receipt: gate.receipt.clone(),
            ..*gate
        },
    };
    FoundGate {
        gate,
        is_whole,
        bytes: 0,
    }
}

impl Read {
    /// Gives what a write to the run would go by, too.
    pub(super) fn into_saved(self) -> Result<(SavedRun, Known, Tip), Fault> {
        let Self {
            found, step, now, ..
        } = self;
        let row = found.row();
        // A run with a damaged status can be cancelled, but not read.
        standing_of(row)?;
        let (mut known, mut gates) = (Known::of(&found, true, self.asked_at)?, Vec::new());
        for gate in found.gates() {
            let gate = gate?;
            known.add_gate(light_copy(&gate));
            gates.push(gate.gate);
        }
        let (header, signals) = (&known.run.header, found.signals()?);
        let saved_tries = found.fields.list("tries").iter();
        let (pieces, piece_versions) = found.pieces()?;
        let saved = SavedRun {
            standing: header.standing_at(now),
            is_driven: found.is_driven(),
            deaths: header.deaths,
            refusal: header.refusal.clone(),
            steps: StepSpan {
                first_kept: first_kept(row),
                last: row.number("last_step")?,
            },
            stage: step.stage,
            state: Versioned {
                bytes: step.state,
                version: self.version,
            },
            pieces,
            piece_versions,
            key_scheme: match row.number("key_scheme")? {
                2 => KeyScheme::V2,
                _ => KeyScheme::V3,
            },
            spent: amounts_of(row, "spent")?,
            budget: amounts_of(row, "budget")?,
            options: options_of(row)?,
            group: found.group(),
            tries: (saved_tries.map(|row| tries(row, now))).collect::<Result<_, _>>()?,
            arrivals: Arrivals {
                now: Some(to_time(now)),
                signals: signals.windows.into_keys().collect(),
                samples: signals.samples,
            },
            gates,
        };
        Ok((saved, known, self.tip))
    }
}
