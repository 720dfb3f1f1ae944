//! The inspector's reads, each of which takes only a part of a large store or a long run.

use std::collections::BTreeMap;
use std::ops::Range;

use super::db::Db;
use super::runs::Row;
use super::steps::missing_step;
use crate::backend::Versioned;
use crate::backend::viewer::{Details, SEARCHED_RUNS};
use crate::rules::time::to_time;
use crate::rules::{RunName, Standing};
use crate::saved::{RecordingRow, SavedStep, Stage};
use crate::store::fault::Fault;
use crate::store::refusals;
use crate::store::stage::stage_from_text;

const STEPS_PER_BOOKMARK: i64 = 128;
const MAX_BOOKMARKS: usize = 100_000;

/// The rows of some steps, by their run's key and their number. Steps are only linked from the
/// last one back, so without these each look at an early step would pass all later ones.
#[derive(Default)]
pub(super) struct Bookmarks(BTreeMap<([u8; 16], i64), i64>);

impl Db {
    pub(super) fn flows(&self) -> Result<Vec<String>, Fault> {
        // It hops through the index from one flow to the next. Version 1 kept no table of them.
        let sql = "WITH RECURSIVE names (name) AS (
                       SELECT min(flow) FROM runs
                       UNION ALL SELECT (SELECT min(flow) FROM runs WHERE flow > name) FROM names WHERE name IS NOT NULL)
                   SELECT name FROM names WHERE name IS NOT NULL UNION SELECT flow FROM flows ORDER BY 1";
        self.map_rows(sql, [], |row| Ok(row.get(0)?))
    }

    pub(super) fn graph(&self, flow: &str) -> Result<Option<String>, Fault> {
        self.value("SELECT graph FROM flows WHERE flow = ?", [flow])
    }

    pub(super) fn search(&self, flow: &str, part: &str, limit: i64) -> Result<Vec<String>, Fault> {
        let sql = "SELECT id FROM (SELECT run, flow, id FROM runs ORDER BY run DESC LIMIT ?)
                   WHERE flow = ? AND instr(id, ?) ORDER BY run DESC LIMIT ?";
        self.map_rows(sql, (SEARCHED_RUNS, flow, part, limit), |row| {
            Ok(row.get(0)?)
        })
    }

    pub(super) fn details(&self, name: &RunName) -> Result<Details, Fault> {
        let run = self.run(name)?;
        let sql = "SELECT ifnull(max(number) + 1, 0) FROM tape WHERE run = ?";
        Ok(Details {
            key: run.key,
            trouble: match run.standing {
                Standing::Failed(failure) => Some(failure),
                _ => run.run.header.refusal,
            },
            budget: self.amounts(run.number)?.1,
            recording_end: self.value(sql, [run.number])?.unwrap_or_default(),
        })
    }

    /// The rows of the steps with these numbers, oldest first.
    fn step_rows(
        &self,
        run: &Row,
        numbers: Range<i64>,
        bookmarks: &mut Bookmarks,
    ) -> Result<Vec<i64>, Fault> {
        if bookmarks.0.len() > MAX_BOOKMARKS {
            bookmarks.0.clear();
        }
        let key = run.key.to_bytes();
        // The bookmarks of trimmed steps lead nowhere.
        let first_kept = self.first_kept_step(run.number)?.cast_signed();
        let nearest = bookmarks
            .0
            .range((key, first_kept.max(numbers.end - 1))..=(key, i64::MAX))
            .next();
        let mut next = Some(nearest.map_or(run.run.last_step, |(_, row)| *row));
        let sql = "SELECT previous, number FROM steps WHERE step = ?";
        let (mut rows, mut later) = (Vec::new(), None);
        while let Some(row) = next {
            let (previous, number): (_, i64) =
                self.rows(sql, [row])?.pop().ok_or_else(missing_step)?;
            if later
                .replace(number)
                .is_some_and(|later| number.checked_add(1) != Some(later))
            {
                return Err(missing_step());
            }
            if number % STEPS_PER_BOOKMARK == 0 {
                bookmarks.0.insert((key, number), row);
            }
            rows.extend(numbers.contains(&number).then_some(row));
            next = if number > numbers.start {
                previous
            } else {
                None
            };
        }
        rows.reverse();
        Ok(rows)
    }

    pub(super) fn page_of_steps(
        &self,
        name: &RunName,
        numbers: Range<i64>,
        bookmarks: &mut Bookmarks,
    ) -> Result<Vec<(SavedStep, Stage)>, Fault> {
        let read = |row| {
            let sql = "SELECT number, path, action, time, stage FROM steps WHERE step = ?";
            let (number, path, action, micros, stage): (i64, _, _, i64, String) =
                self.rows(sql, [row])?.pop().ok_or_else(missing_step)?;
            let step = SavedStep {
                number: number.cast_unsigned(),
                path,
                action,
                time: to_time(micros.saturating_mul(1000)),
            };
            Ok((step, stage_from_text(&stage)?))
        };
        let rows = self.step_rows(&self.run(name)?, numbers, bookmarks)?;
        rows.into_iter().map(read).collect()
    }

    pub(super) fn bookmarked_state(
        &self,
        name: &RunName,
        number: u64,
        bookmarks: &mut Bookmarks,
    ) -> Result<Versioned, Fault> {
        let at = number.try_into().unwrap_or(i64::MAX).min(i64::MAX - 1);
        let run = self.run(name)?;
        let Some(row) = self.step_rows(&run, at..at + 1, bookmarks)?.pop() else {
            return Err(refusals::no_step(
                name,
                number,
                self.first_kept_step(run.number)?,
            ));
        };
        let (step, version, _) = self.step(row)?;
        let bytes = step.state;
        Ok(Versioned { bytes, version })
    }

    pub(super) fn window_of_recording(
        &self,
        name: &RunName,
        numbers: Range<i64>,
        readable: bool,
    ) -> Result<Vec<RecordingRow>, Fault> {
        let sql = "SELECT number, restarts, lines FROM tape WHERE run = ?1 AND number < ?3 AND number >= iif(?4, ifnull((
                       SELECT number FROM tape WHERE run = ?1 AND number <= ?2 AND restarts ORDER BY number DESC LIMIT 1), 0), ?2)
                   ORDER BY number";
        let parameters = (self.run(name)?.number, numbers.start, numbers.end, readable);
        self.map_rows(sql, parameters, |row| {
            let (number, restarts, lines) = row.try_into()?;
            Ok(RecordingRow {
                number,
                restarts,
                lines,
            })
        })
    }
}
