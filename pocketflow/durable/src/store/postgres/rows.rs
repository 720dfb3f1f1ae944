//! Asking for runs, and taking apart the rows of `pocketflow.read_runs`.

use std::collections::HashMap;
use std::time::Duration;

use pocketflow_core::base::{Amounts, Due, Key, NodePath};
use serde_json::{Value, json};
use tokio_postgres::Row;

use super::fields::{Fields, parse};
use crate::rules::time::to_time;
use crate::rules::{Header, QueuedSignal, RunName, SavedOptions, Standing, Tags};
use crate::saved::{Gate, INBOX_LENGTH, Message, Piece, PieceId, Receipt};
use crate::store::amounts::{amounts_from_text, options_from_text};
use crate::store::checksum::verify;
use crate::store::failure::{failure_from, refusal_from};
use crate::store::fault::Fault;
use crate::store::gate::{SIGNALS_OF_A_NAME, SMALL, message_from, question_from, signal_name_from};
use crate::store::stage::stage_from_text;

/// A query for runs by name. `wants` are the parts to read beside each run's row and tags.
///
/// A name is an array of the flow and the id. These may follow: the `once` keys to look for, the
/// signals to read, the gates to read whole, and how many other gates to read at most.
pub(super) fn by_names(names: Vec<Value>, wants: &[&str]) -> Value {
    json!({
        "names": names,
        "wants": wants,
        "small": SMALL,
        "signals_of_a_name": SIGNALS_OF_A_NAME,
        "inbox_length": INBOX_LENGTH,
    })
}

pub(super) fn name_to_json(run: &RunName) -> Value {
    json!([*run.flow, *run.id])
}

/// A signal's name and its `once` key, as the text whose digest is kept.
pub(super) fn delivery_text(name: &str, once: &str) -> String {
    json!([name, once]).to_string()
}

/// One snapshot.
pub(super) struct Reading {
    pub(super) now: i64,
    /// The server's, if it has one.
    pub(super) lock_timeout: Option<Duration>,
    /// Whether a run that was wanted `idle` has a driver. Nothing is read then.
    pub(super) is_busy: bool,
    /// In the order that was asked for.
    pub(super) runs: Vec<Option<Found>>,
}

/// The rows of one run. Its parts are decoded only when they are used, so that damage stays with it.
pub(super) struct Found {
    /// The columns of its `row`, and what else was wanted.
    pub(super) fields: Value,
    /// Of the state, if that was wanted.
    pub(super) root: Vec<u8>,
    /// By number, if they were wanted.
    pub(super) chunks: HashMap<i64, Vec<u8>>,
    gates: Vec<Row>,
    signals: Vec<Row>,
    messages: Vec<Row>,
    pieces: Vec<Row>,
}

impl Reading {
    pub(super) fn of(rows: Vec<Row>) -> Result<Self, Fault> {
        let unreadable = || Fault::damaged("a reply cannot be read");
        let mut rows = rows.into_iter();
        let first = rows.next().ok_or_else(unreadable)?;
        let (count, store): (i64, _) = (first.try_get(0)?, fields_of(&first)?);
        let mut runs: Vec<Option<Found>> = (0..count).map(|_| None).collect();
        for row in rows {
            let place = row.try_get::<_, i64>(0)? as usize;
            let run = runs.get_mut(place - 1).ok_or_else(unreadable)?;
            match (row.try_get(1)?, run) {
                ("chunk", Some(run)) => {
                    let number = fields_of(&row)?.as_i64().ok_or_else(unreadable)?;
                    run.chunks.insert(number, row.try_get(3)?);
                }
                ("gate", Some(run)) => run.gates.push(row),
                ("signal", Some(run)) => run.signals.push(row),
                ("message", Some(run)) => run.messages.push(row),
                ("piece", Some(run)) => run.pieces.push(row),
                (_, run) => {
                    *run = Some(Found {
                        fields: fields_of(&row)?,
                        root: row.try_get::<_, Option<_>>(3)?.unwrap_or_default(),
                        chunks: HashMap::new(),
                        gates: Vec::new(),
                        signals: Vec::new(),
                        messages: Vec::new(),
                        pieces: Vec::new(),
                    });
                }
            }
        }
        let lock_timeout = Duration::from_millis(store.number("lock_timeout")?);
        Ok(Self {
            now: store.number("now")?,
            lock_timeout: Some(lock_timeout).filter(|limit| !limit.is_zero()),
            is_busy: store["is_busy"] == true,
            runs,
        })
    }
}

fn fields_of(row: &Row) -> Result<Value, Fault> {
    parse(row.try_get(2)?)
}

fn text_in(row: &Row, column: usize) -> Result<Option<&str>, Fault> {
    let text = row.try_get::<_, Option<&[u8]>>(column)?.map(str::from_utf8);
    text.transpose()
        .map_err(|_| Fault::damaged("a saved text cannot be read"))
}

/// A gate as it was read.
pub(super) struct FoundGate {
    pub(super) gate: Gate,
    /// If not, it has an empty question and answer in place of its own.
    pub(super) is_whole: bool,
    pub(super) bytes: usize,
}

fn receipt(fields: &Value) -> Result<Option<Receipt>, Fault> {
    let Some(number) = fields["number"].as_i64() else {
        return Ok(None);
    };
    Ok(Some(Receipt {
        number,
        sent: fields.number("sent")?,
        once: fields["once"].as_str().map(str::to_owned),
        is_unchecked: fields["unchecked"] == true,
    }))
}

fn message(row: &Row) -> Result<Message, Fault> {
    let (fields, value) = (fields_of(row)?, text_in(row, 3)?.unwrap_or_default());
    let (signal, path) = (fields["signal"].as_str(), fields["path"].as_str());
    let refusal = fields["refusal"].as_str().map(str::to_owned);
    message_from(signal, path, value, fields.number("sent")?, refusal)
}

fn gate(row: &Row) -> Result<FoundGate, Fault> {
    let (fields, question, answer) = (fields_of(row)?, text_in(row, 3)?, text_in(row, 4)?);
    let (awaits, asked) = question_from(fields.text("awaits")?, question.unwrap_or("null"))?;
    let answer = answer.or((fields["is_answered"] == true).then_some(""));
    Ok(FoundGate {
        is_whole: fields["is_whole"] == true,
        bytes: question.map_or(0, str::len) + answer.map_or(0, str::len),
        gate: Gate {
            key: fields.key("key")?,
            owner: fields.key("owner")?,
            path: NodePath::from_stored(fields.text("path")?),
            question_id: fields.text("question_id")?.to_owned(),
            asked,
            awaits,
            due: fields["due"].as_i64().map(to_time).map(Due::At),
            answer: answer.map(str::to_owned),
            receipt: receipt(&fields)?,
            has_expired: fields["expired"] == true,
        },
    })
}

/// With the version of the flow that wrote it.
fn piece(row: &Row) -> Result<(Piece, (Key, u32)), Fault> {
    let (fields, data): (_, Vec<u8>) = (fields_of(row)?, row.try_get(3)?);
    let (key, stage) = (fields.key("key")?, fields.text("stage")?);
    let parts = [&key.to_bytes(), stage.as_bytes(), &data];
    verify(fields.number("checksum")?, &parts, "a saved item")?;
    let piece = Piece {
        id: PieceId {
            key,
            owner: fields.key("owner")?,
            path: NodePath::from_stored(fields.text("path")?),
        },
        stage: stage_from_text(stage)?,
        data,
        input: row.try_get(4)?,
    };
    Ok((piece, (key, fields.number("version")?)))
}

/// Some of a run's signals.
#[derive(Default)]
pub(super) struct FoundSignals {
    /// All those in the windows, oldest first.
    pub(super) read: Vec<QueuedSignal>,
    /// One for each name that has a signal.
    pub(super) windows: HashMap<String, Window>,
    /// See `Arrivals::samples`.
    pub(super) samples: Vec<(String, Option<String>)>,
}

/// The numbers between which all the signals of one name are known. `None` comes before any number.
#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    pub(super) after: Option<i64>,
    pub(super) through: Option<i64>,
    /// No signal of that name comes after this one.
    pub(super) newest: Option<i64>,
}

impl Window {
    pub(super) fn reaches_the_end(&self) -> bool {
        self.through >= self.newest
    }
}

impl Found {
    pub(super) fn row(&self) -> &Value {
        &self.fields["row"]
    }

    pub(super) fn is_driven(&self) -> bool {
        self.fields["is_driven"] == true
    }

    pub(super) fn group(&self) -> Option<String> {
        let name = self.row()["group_name"].as_str();
        name.filter(|name| !name.is_empty()).map(str::to_owned)
    }

    pub(super) fn tags(&self) -> Tags {
        let pairs = self.fields.list("tags").iter();
        pairs
            .filter_map(|pair| serde_json::from_value(pair.clone()).ok())
            .collect()
    }

    pub(super) fn gate_count(&self) -> usize {
        self.gates.len()
    }

    pub(super) fn gates(&self) -> impl Iterator<Item = Result<FoundGate, Fault>> {
        self.gates.iter().map(gate)
    }

    pub(super) fn pieces(&self) -> Result<(Vec<Piece>, HashMap<Key, u32>), Fault> {
        self.pieces.iter().map(piece).collect()
    }

    /// Oldest first.
    pub(super) fn inbox(&self) -> Result<Vec<Message>, Fault> {
        self.messages.iter().rev().map(message).collect()
    }

    pub(super) fn signals(&self) -> Result<FoundSignals, Fault> {
        let (mut found, mut has_gap) = (FoundSignals::default(), false);
        for row in &self.signals {
            let (fields, value) = (fields_of(row)?, text_in(row, 3)?.map(str::to_owned));
            let name = signal_name_from(fields.text("name")?)?;
            // The signals of one name come together.
            has_gap &= found.windows.contains_key(&name);
            let window = found.windows.entry(name.clone()).or_insert(Window {
                after: fields["after"].as_i64(),
                through: fields["after"].as_i64(),
                newest: fields["newest"].as_i64(),
            });
            let Some(receipt) = receipt(&fields)? else {
                continue;
            };
            if !receipt.is_unchecked {
                found.samples.push((name.clone(), value.clone()));
            }
            match value.filter(|_| !has_gap) {
                Some(value) => {
                    window.through = Some(receipt.number);
                    found.read.push(QueuedSignal {
                        name,
                        receipt,
                        value,
                    });
                }
                None => has_gap = true,
            }
        }
        found.read.sort_by_key(|signal| signal.receipt.number);
        Ok(found)
    }
}

pub(super) fn standing_of(row: &Value) -> Result<Standing, Fault> {
    let message = row["message"].as_str();
    Ok(match row.text("status")? {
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

pub(super) fn header_of(row: &Value, standing: Standing) -> Result<Header, Fault> {
    let (message, details) = (row["message"].as_str(), row["failure"].as_str());
    Ok(Header {
        standing,
        refusal: refusal_from(row.text("status")?, message, details),
        driver: row["driver"].as_i64(),
        lease: row.number("lease_token")?,
        ready_at: row["ready_at"].as_i64(),
        updated: row.number("updated")?,
        deaths: row.number("deaths").unwrap_or_default(),
        is_draining: row["draining"] == true,
        queued_signals: row.number("queued_signals").unwrap_or_default(),
        last_message: row.number("last_message")?,
    })
}

/// `column` is `spent` or `budget`.
pub(super) fn amounts_of(row: &Value, column: &str) -> Result<Amounts, Fault> {
    amounts_from_text(row[column].as_str())
}

pub(super) fn options_of(row: &Value) -> Result<SavedOptions, Fault> {
    options_from_text(row["options"].as_str())
}
