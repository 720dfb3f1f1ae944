//! Telling a follower what a run has done, from its history, its rows of events and its status.
//!
//! A step's rows come before the step. What is told depends only on what is stored, so every
//! follower hears the same, and a place in it is a few numbers.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use pocketflow_core::base::{Ending, Error, ErrorKind, Event, Key, lock};
use serde_json::{Value, json};

use crate::backend::{StoryPage, StoryRow, StoryStep};
use crate::rules::{RunName, Standing};
use crate::saved::{EventRow, RowHead};

/// What a follower does once it has given the events of a page.
pub(crate) enum Next {
    Read,
    /// Until the story no longer has this revision.
    Wait(i64),
    End,
}

/// How much of a story has been told.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// Tells the run from any other, also from an earlier one with its id.
    run: u64,
    step: i64,
    /// The number of the row that has been begun since that step, or 0.
    row: i64,
    /// How many of its events are told, counting those that discard what it has left open.
    told: usize,
    /// How many events have followed those that come from the run's status.
    closing: usize,
}

impl Cursor {
    /// The last part is a checksum, so that a mangled cursor cannot point to another place.
    fn to_text(self) -> String {
        let Self {
            run,
            step,
            row,
            told,
            closing,
        } = self;
        let text = format!("{run:x}-{step:x}-{row:x}-{told:x}-{closing:x}");
        let sum = Key::from_bytes([0; 16]).derive(text.as_bytes(), 0).short();
        format!("{text}-{:08x}", sum as u32)
    }

    fn from_text(text: &str) -> Option<Self> {
        let mut parts = text.split('-');
        let mut next = || u64::from_str_radix(parts.next()?, 16).ok();
        let cursor = Self {
            run: next()?,
            step: next()?.try_into().ok()?,
            row: next()?.try_into().ok()?,
            told: next()?.try_into().ok()?,
            closing: next()?.try_into().ok()?,
        };
        (cursor.to_text() == text).then_some(cursor)
    }
}

pub(crate) struct StoryReader {
    pub(crate) run: RunName,
    /// It is `None` until the run has been read, unless a cursor was given.
    at: Option<Cursor>,
}

impl StoryReader {
    pub(crate) fn new(run: RunName) -> Self {
        Self { run, at: None }
    }

    pub(crate) fn go_to(&mut self, cursor: &str) -> Result<(), Error> {
        self.at = Cursor::from_text(cursor);
        match self.at.is_some() || cursor.is_empty() {
            true => Ok(()),
            false => Err(refusal(&self.run, "that is not the cursor of an event")),
        }
    }

    /// The step after which, and the row from which, the next page is to be read.
    pub(crate) fn wants(&self) -> (i64, i64) {
        let Cursor { step, row, .. } = self.at.unwrap_or_default();
        (
            step,
            row.max(EventRow::first_number(step.saturating_add(1))),
        )
    }

    /// Adds to `events` what `page` has that is not told yet.
    pub(crate) fn read(
        &mut self,
        page: &StoryPage,
        events: &mut VecDeque<Event>,
    ) -> Result<Next, Error> {
        let run = page.key.derive(b"(cursor)", 0).short().cast_unsigned();
        let first_step = (page.steps.first()).map_or(page.last_step + 1, |step| step.number);
        let at = self.at.get_or_insert(Cursor {
            run,
            step: first_step - 1,
            ..Cursor::default()
        });
        let has_row = at.row == 0 || page.rows.first().is_some_and(|row| row.number == at.row);
        if at.run != run {
            let why = "the cursor is from another run, or from an earlier one with this id";
            return Err(refusal(&self.run, why));
        } else if at.step < first_step - 1 {
            let why = "the cursor is too old, since the steps after it are no longer kept";
            return Err(refusal(&self.run, why));
        } else if at.step > page.last_step || !has_row {
            return Err(refusal(
                &self.run,
                "the store has lost the event of the cursor",
            ));
        }
        let run = &self.run;
        Teller { run, at, events }.tell_page(page)
    }
}

fn refusal(run: &RunName, why: &str) -> Error {
    run.error(
        ErrorKind::NotAsked,
        format!("cannot be followed from there: {why}"),
    )
}

struct Teller<'a> {
    run: &'a RunName,
    at: &'a mut Cursor,
    events: &'a mut VecDeque<Event>,
}

/// The row that was told last, if no step has come since.
struct LastRow {
    head: RowHead,
    lines: usize,
    time: SystemTime,
    ending: Option<String>,
}

impl Teller<'_> {
    fn tell_page(&mut self, page: &StoryPage) -> Result<Next, Error> {
        let (mut steps, mut rows) = (page.steps.iter().peekable(), page.rows.iter().peekable());
        let mut last: Option<LastRow> = None;
        loop {
            let step = self.at.step + 1;
            if let Some(row) = rows.next_if(|row| row.step <= step) {
                let head = row.row.head().ok_or_else(|| self.damaged())?;
                let goes_on = |last: &LastRow| {
                    (last.head.lease, last.head.count + 1) == (head.lease, head.count)
                };
                if let Some(last) = last.filter(|last| !goes_on(last)) {
                    self.discard_open(&last)?;
                }
                last = Some(self.tell_row(row, head, page.updated)?);
            } else if rows.peek().is_none() && page.rows.len() == StoryPage::ROWS {
                return Ok(Next::Read);
            } else if let Some(step) = steps.next() {
                // A driver that saves a step has no output left open, so any that is has died.
                (last.take()).map_or(Ok(()), |last| self.discard_open(&last))?;
                self.tell_step(step)?;
            } else if page.steps.len() == StoryPage::STEPS {
                return Ok(Next::Read);
            } else {
                break;
            }
        }
        let closing = closing_events(page);
        let is_over = |last: &&LastRow| page.lease != Some(last.head.lease) || !closing.is_empty();
        (last.as_ref().filter(is_over)).map_or(Ok(()), |last| self.discard_open(last))?;
        let Some(ended) = closing.last() else {
            return Ok(Next::Wait(page.revision));
        };
        // A driver that has failed has said so itself, unless its store would not let it.
        if last.and_then(|last| last.ending).as_deref() != ended["ending"].as_str() {
            for fields in closing.into_iter().skip(self.at.closing) {
                self.at.closing += 1;
                self.tell(fields, page.updated)?;
            }
        }
        Ok(Next::End)
    }

    fn tell_row(
        &mut self,
        row: &StoryRow,
        head: RowHead,
        time: SystemTime,
    ) -> Result<LastRow, Error> {
        if self.at.row != row.number {
            (self.at.row, self.at.told, self.at.closing) = (row.number, 0, 0);
        }
        let mut last = LastRow {
            head,
            lines: 0,
            time,
            ending: None,
        };
        for line in row.row.lines() {
            let fields: Value = serde_json::from_slice(line).map_err(|_| self.damaged())?;
            let micros = fields["time"].as_u64().ok_or_else(|| self.damaged())?;
            last.time = SystemTime::UNIX_EPOCH + Duration::from_micros(micros);
            last.ending = fields["ending"].as_str().map(str::to_owned);
            last.lines += 1;
            if last.lines > self.at.told {
                self.at.told = last.lines;
                self.tell(fields, last.time)?;
            }
        }
        Ok(last)
    }

    /// Tells what the driver of the `last` row could not, since it has died or lost the run.
    fn discard_open(&mut self, last: &LastRow) -> Result<(), Error> {
        for path in (last.head.open.iter()).skip(self.at.told.saturating_sub(last.lines)) {
            self.at.told += 1;
            self.tell(json!({ "kind": "discarded", "path": path }), last.time)?;
        }
        Ok(())
    }

    fn tell_step(&mut self, step: &StoryStep) -> Result<(), Error> {
        *self.at = Cursor {
            run: self.at.run,
            step: step.number,
            ..Cursor::default()
        };
        let fields = json!({
            "kind": "finished",
            "path": step.path,
            "action": step.action,
            "took_seconds": step.took.map(|took| took.as_secs_f64()),
        });
        self.tell(fields, step.time)
    }

    fn tell(&mut self, fields: Value, time: SystemTime) -> Result<(), Error> {
        let run = (Arc::clone(&self.run.flow), Arc::clone(&self.run.id));
        let event = Event::from_stored(run, fields, time, self.at.to_text(), lasting_label);
        self.events.push_back(event.ok_or_else(|| self.damaged())?);
        Ok(())
    }

    fn damaged(&self) -> Error {
        (self.run).error(ErrorKind::Store, "has a saved event that cannot be read")
    }
}

/// The events with which the story ends, if the run is over and its driver has let go.
fn closing_events(page: &StoryPage) -> Vec<Value> {
    let ended = |ending: Ending| json!({ "kind": "ended", "path": "", "ending": ending.name() });
    match &page.standing {
        _ if page.is_driven => Vec::new(),
        Standing::Ready | Standing::Paused => Vec::new(),
        Standing::Finished => vec![ended(Ending::Finished)],
        Standing::Cancelled { .. } => vec![ended(Ending::Cancelled)],
        Standing::Failed(error) => vec![
            json!({ "kind": "failed", "path": error.path, "message": error.message }),
            ended(Ending::Failed),
        ],
    }
}

/// An event's label is `'static`, and a stored one may be from another build. Flows have few
/// labels, so each is kept for good.
fn lasting_label(label: &str) -> &'static str {
    static LABELS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut labels = lock(&LABELS);
    labels.get(label).copied().unwrap_or_else(|| {
        let lasting: &'static str = label.to_owned().leak();
        labels.insert(lasting);
        lasting
    })
}
