//! Reading a stored run's recording, whole or around a span of time.

use std::ops::Range;

use pocketflow_core::base::{Error, ErrorKind};
use pocketflow_recording::{Draft, Recording};

use super::entry::Entry;
use super::handle::{Inspector, name};
use crate::rules::RunName;
use crate::saved::{first_beginning, read_entries};

/// A search by time stops this many rows from its goal, and reads this many more. Entries have the
/// worker's time and steps have the store's, which may differ a little.
const MARGIN: i64 = 32;

/// How many rows to read for one in which an entry begins.
const PROBE: i64 = 4;

impl Inspector {
    /// The entries that began between two times, and some around them. Without a time, it reads
    /// to that end of the recording.
    pub fn entries(
        &self,
        flow: &str,
        id: &str,
        since: Option<f64>,
        until: Option<f64>,
    ) -> Result<Vec<Entry>, Error> {
        let run = name(flow, id);
        let end = self.wait(self.viewer.details(run.clone()))?.recording_end;
        let first = match since {
            Some(time) => self.rows_around(&run, 0..end, time, true)?.start - MARGIN,
            None => 0,
        };
        let end = match until {
            Some(time) => self.rows_around(&run, first.max(0)..end, time, false)?.end + MARGIN,
            None => end,
        };
        let drafts = self.drafts(&run, first.max(0)..end)?;
        Ok(drafts.into_iter().map(Entry::of).collect())
    }

    /// The text of a recording's file.
    pub fn recording(&self, flow: &str, id: &str) -> Result<String, Error> {
        let drafts = self.drafts(&name(flow, id), 0..i64::MAX)?;
        Ok(Recording::of(self.graph(flow)?.map(Into::into), drafts).to_text())
    }

    fn drafts(&self, run: &RunName, rows: Range<i64>) -> Result<Vec<Draft>, Error> {
        let rows = self.wait(self.viewer.recording_rows(run.clone(), rows, true))?;
        read_entries(&rows).map_err(|cause| {
            run.error(ErrorKind::Store, "has a damaged recording")
                .because(cause)
        })
    }

    /// Narrows `rows` to a few near `time`. Where rows tell no time, it errs `early` or else late.
    fn rows_around(
        &self,
        run: &RunName,
        mut rows: Range<i64>,
        time: f64,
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
                .find_map(first_beginning)
                .map_or(early, |began| began > time)
            {
                true => rows.end = middle,
                false => rows.start = middle,
            }
        }
        Ok(rows)
    }
}
