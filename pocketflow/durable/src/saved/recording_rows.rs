//! A stored run's recording, as rows that go with its other writes.
//!
//! A row has a line for each draft since the row before. A long input or output is written as what
//! has changed since that node's last one, so a chat that resends its history grows linearly. A
//! new driver needs those last ones, so it reads the rows since the last one that `restarts`.

use std::collections::VecDeque;
use std::sync::Arc;

use pocketflow_core::base::{Json, NodePath};
use pocketflow_recording::{Draft, EntryLog, Line, LineWriter};
use serde_json::Value;

use super::delta::{delta, restore};

/// What a run has recorded between two of its writes.
pub(crate) struct RecordingRow {
    pub(crate) number: i64,
    /// Whether it and later rows can be read without those before it.
    pub(crate) restarts: bool,
    pub(crate) lines: Vec<u8>,
}

/// Shorter values are written whole, and are no base for others.
const MIN_BASE_BYTES: usize = 2048;
const MAX_BASES: usize = 64;

/// A row restarts once the rows before it are this many times as long as the bases that they lead to.
const MAX_READ_FACTOR: usize = 8;

/// The last long values, by node and field, oldest first. Writer and reader keep them alike.
#[derive(Default)]
struct Bases(VecDeque<(String, Json)>);

impl Bases {
    fn take(&mut self, name: &str) -> Option<Json> {
        let at = self.0.iter().position(|base| base.0 == name)?;
        self.0.remove(at).map(|base| base.1)
    }

    fn put(&mut self, name: String, value: Json) {
        if self.0.len() == MAX_BASES {
            self.0.pop_front();
        }
        self.0.push_back((name, value));
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|base| base.1.len()).sum()
    }
}

/// Which entry a line is about: the number of its driver's first row, and its id in that driver.
pub(super) type EntryId = (i64, u64);

/// Reads rows in order.
#[derive(Default)]
pub(super) struct Reader {
    bases: Bases,
    next_row: i64,
    bytes_since_restart: usize,
}

impl Reader {
    pub(super) fn read(&mut self, row: &RecordingRow) -> Result<Vec<(EntryId, Draft)>, String> {
        // A row whose write failed is missing, and what depends on it is lost with it.
        if row.restarts || row.number != self.next_row {
            (self.bases, self.bytes_since_restart) = Default::default();
        }
        self.next_row = row.number.saturating_add(1);
        self.bytes_since_restart += row.lines.len();
        let lines = row
            .lines
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty());
        lines
            .map(|line| self.read_line(&Line::parse(line)?))
            .collect()
    }

    fn read_line(&mut self, line: &Line<'_>) -> Result<(EntryId, Draft), String> {
        let mut draft = line.draft()?;
        for (field, value) in long_fields(&mut draft) {
            if let Some((name, delta)) = line.field::<(String, Value)>(field)? {
                let base = self.bases.take(&name);
                if !delta.is_null() {
                    *value = base.and_then(|base| restore(&base, &delta)).map(Json::from);
                }
                value
                    .iter()
                    .for_each(|value| self.bases.put(name.clone(), Arc::clone(value)));
            }
        }
        Ok((line.field("entry")?.ok_or("it has no `entry`")?, draft))
    }
}

fn long_fields(draft: &mut Draft) -> [(&'static str, &mut Option<Json>); 2] {
    [
        ("long_input", &mut draft.input),
        ("long_output", &mut draft.output),
    ]
}

/// Writes the rows of one driver.
pub(crate) struct RowWriter {
    log: Arc<EntryLog>,
    first_row: i64,
    must_restart: bool,
    /// As it would be after reading all rows so far.
    reader: Reader,
}

impl RowWriter {
    /// Goes on after the `tail`, which is the rows since the last restart.
    pub(crate) fn new(log: Arc<EntryLog>, tail: &[RecordingRow]) -> Self {
        let mut reader = Reader::default();
        for row in tail {
            // A damaged recording must not stop its run.
            if reader.read(row).is_err() {
                reader.bases = Bases::default();
            }
        }
        let first_row = reader.next_row;
        Self {
            log,
            first_row,
            must_restart: false,
            reader,
        }
    }

    /// Makes the next row need none before it, so that those can be removed.
    pub(crate) fn restart(&mut self) {
        self.must_restart = true;
    }

    /// The row for all that has been recorded since the last, if anything has.
    pub(crate) fn next_row(&mut self) -> Option<RecordingRow> {
        let mut drafts = self.log.take();
        drafts.retain(|(_, draft)| draft.is_shown() || draft.began.is_none());
        if drafts.is_empty() {
            return None;
        }
        let restarts = std::mem::take(&mut self.must_restart)
            || self.reader.bytes_since_restart >= MAX_READ_FACTOR * self.reader.bases.bytes();
        if restarts {
            (self.reader.bases, self.reader.bytes_since_restart) = Default::default();
        }
        let mut lines = String::new();
        for (id, draft) in drafts {
            self.write_line(id, draft, &mut lines);
        }
        self.reader.next_row += 1;
        self.reader.bytes_since_restart += lines.len();
        Some(RecordingRow {
            number: self.reader.next_row - 1,
            restarts,
            lines: lines.into_bytes(),
        })
    }

    fn write_line(&mut self, id: u64, mut draft: Draft, lines: &mut String) {
        let mut line = LineWriter::new(lines);
        line.field("entry", Some(format_args!("[{},{id}]", self.first_row)));
        let path = draft.path.clone().unwrap_or_default();
        for (field, value) in long_fields(&mut draft) {
            let Some(whole) = value.clone().filter(|value| value.len() >= MIN_BASE_BYTES) else {
                continue;
            };
            // The items of one batch share a base, but each of several sub-flows has its own.
            let name = format!("{field} {}", NodePath::from_stored(&path).with_item(None));
            let delta = self
                .reader
                .bases
                .take(&name)
                .and_then(|base| delta(&base, &whole));
            value.take_if(|_| delta.is_some());
            line.field(
                field,
                Some(Value::from(vec![name.as_str().into(), Value::from(delta)])),
            );
            self.reader.bases.put(name, whole);
        }
        line.draft(&draft);
        line.end();
    }
}
