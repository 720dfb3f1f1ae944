//! Reading a stored run's recording, whole or around some steps.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;

use pocketflow_core::base::{Error, ErrorKind};
use pocketflow_recording::{Draft, Recording};

use super::entry::Entry;
use super::handle::{Inspector, name};
use crate::backend::viewer::RowOfStep;
use crate::rules::RunName;
use crate::saved::{entries_and_rows, first_beginning};

/// A search stops this many rows from its goal, and reads this many more. An entry may end in a
/// later row, and times by two clocks may differ a little.
const MARGIN: i64 = 32;

/// How many rows to read for one that tells its place.
const PROBE: i64 = 4;

/// A saved step. Its time counts only among the rows of older formats, which do not name their steps.
#[derive(Clone, Copy)]
pub struct Mark {
    pub step: u64,
    pub time: f64,
}

impl Mark {
    fn compare(self, (row, step): &RowOfStep) -> Option<Ordering> {
        match step {
            Some(step) => Some(step.cast_unsigned().cmp(&self.step)),
            None => first_beginning(row)?.partial_cmp(&self.time),
        }
    }
}

impl Inspector {
    /// The entries of the steps `after` one and `until` another, and some around them. Without a
    /// mark, it reads to that end of the recording.
    pub fn entries(
        &self,
        flow: &str,
        id: &str,
        after: Option<Mark>,
        until: Option<Mark>,
    ) -> Result<Vec<Entry>, Error> {
        let (run, end) = (name(flow, id), self.recorded(flow, id)?);
        let first = match after {
            Some(mark) => self.rows_around(&run, 0..end, mark, true)?.start - MARGIN,
            None => 0,
        };
        let end = match until {
            Some(mark) => self.rows_around(&run, first.max(0)..end, mark, false)?.end + MARGIN,
            None => end,
        };
        let drafts = self.drafts(&run, first.max(0)..end)?.into_iter();
        Ok(drafts
            .map(|(draft, step)| Entry {
                step,
                ..Entry::of(draft)
            })
            .collect())
    }

    pub fn recording(&self, flow: &str, id: &str) -> Result<Recording, Error> {
        let drafts = self.drafts(&name(flow, id), 0..i64::MAX)?.into_iter();
        Ok(Recording::of(
            self.graph(flow)?.map(Into::into),
            drafts.map(|(draft, _)| draft),
        ))
    }

    /// Each has the step in which it began, if its row says.
    fn drafts(&self, run: &RunName, rows: Range<i64>) -> Result<Vec<(Draft, Option<u64>)>, Error> {
        let rows = self.wait(self.viewer.recording_rows(run.clone(), rows, true))?;
        let steps: HashMap<_, _> = rows.iter().map(|(row, step)| (row.number, *step)).collect();
        let rows = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
        let damaged = |cause| {
            run.error(ErrorKind::Store, "has a damaged recording")
                .because(cause)
        };
        let drafts = entries_and_rows(&rows).map_err(damaged)?.into_iter();
        Ok(drafts
            .map(|(draft, row)| (draft, steps[&row].map(i64::cast_unsigned)))
            .collect())
    }

    /// Narrows `rows` to a few at the end of a step. Where rows do not tell, it errs `early` or else late.
    fn rows_around(
        &self,
        run: &RunName,
        mut rows: Range<i64>,
        mark: Mark,
        early: bool,
    ) -> Result<Range<i64>, Error> {
        while rows.end - rows.start > MARGIN {
            let middle = rows.start.midpoint(rows.end);
            let probed = self.wait(self.viewer.recording_rows(
                run.clone(),
                middle..middle + PROBE,
                false,
            ))?;
            match probed
                .iter()
                .find_map(|row| mark.compare(row))
                .map_or(early, Ordering::is_gt)
            {
                true => rows.end = middle,
                false => rows.start = middle,
            }
        }
        Ok(rows)
    }
}
