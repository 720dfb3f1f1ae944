//! The rows of a run's events, and what a follower reads.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::db::Db;
use super::runs::Row;
use super::steps::{Link, missing_step};
use crate::backend::{StoryPage, StoryRow, StoryStep};
use crate::rules::RunName;
use crate::rules::time::to_time;
use crate::saved::EventRow;
use crate::store::fault::Fault;

pub(super) fn story_row(row: &rusqlite::Row<'_>) -> Result<StoryRow, Fault> {
    let (number, step, lines): (_, _, Vec<u8>) = row.try_into()?;
    let row = EventRow(lines.into());
    Ok(StoryRow { number, step, row })
}

impl Db {
    /// Adds `rows` to the step that comes after the one at `last_step`.
    pub(super) fn put_events(
        &self,
        run: i64,
        last_step: i64,
        rows: &[EventRow],
    ) -> Result<(), Fault> {
        for row in rows {
            let step = self.step_number(last_step)?.saturating_add(1);
            let number = EventRow::first_number(step).max(self.last_event_row(run)? + 1);
            let sql = "INSERT INTO events (run, number, step, lines) VALUES (?, ?, ?, ?)";
            self.execute(sql, (run, number, step, &*row.0))?;
        }
        Ok(())
    }

    /// Fails unless `row` is the run's newest, which it is not if its write has failed.
    pub(super) fn check_events_saved(&self, run: i64, row: &EventRow) -> Result<(), Fault> {
        let sql = "SELECT 1 FROM events WHERE run = ? AND number = ? AND lines = ?";
        match self.exists(sql, (run, self.last_event_row(run)?, &*row.0))? {
            true => Ok(()),
            false => Err(Fault::broken(
                "some of the step's output could not be saved",
            )),
        }
    }

    fn step_number(&self, row: i64) -> Result<i64, Fault> {
        (self.value("SELECT number FROM steps WHERE step = ?", [row])?).ok_or_else(missing_step)
    }

    fn last_event_row(&self, run: i64) -> Result<i64, Fault> {
        let sql = "SELECT number FROM events WHERE run = ? ORDER BY number DESC LIMIT 1";
        Ok(self.value(sql, [run])?.unwrap_or(0))
    }

    pub(super) fn story_revision(&self, row: &Row) -> Result<i64, Fault> {
        let (mut hasher, run) = (DefaultHasher::new(), &row.run);
        let (status, ..) = run.header.standing.columns(None);
        (
            status,
            run.header.lease,
            run.header.driver,
            run.is_driven(),
            run.last_step,
        )
            .hash(&mut hasher);
        self.last_event_row(row.number)?.hash(&mut hasher);
        Ok(hasher.finish().cast_signed())
    }

    pub(super) fn story(
        &self,
        name: &RunName,
        after_step: i64,
        from_row: i64,
    ) -> Result<StoryPage, Fault> {
        let found = self.run(name)?;
        let sql = "SELECT number, step, lines FROM events WHERE run = ? AND number >= ? AND step > ? ORDER BY number LIMIT ?";
        let parameters = (found.number, from_row, after_step, StoryPage::ROWS as i64);
        let rows = self.map_rows(sql, parameters, story_row)?;
        let header = &found.run.header;
        Ok(StoryPage {
            key: found.key,
            standing: header.standing.clone(),
            updated: to_time(header.updated),
            lease: header.driver.map(|_| header.lease),
            is_driven: found.run.is_driven(),
            last_step: self.step_number(found.run.last_step)?,
            steps: self.steps_after(&found, after_step)?,
            rows,
            revision: self.story_revision(&found)?,
        })
    }

    fn steps_after(&self, run: &Row, after: i64) -> Result<Vec<StoryStep>, Fault> {
        // A run that was trimmed, or is a fork, has no early steps.
        let sql = "SELECT min(number) FROM steps INDEXED BY milestones WHERE milestone_of = ?1 AND number > ?2";
        let milestone: Option<i64> = self.value(sql, (run.number, after))?.flatten();
        let last = milestone.map_or(i64::MAX, |it| it.saturating_add(StoryPage::STEPS as i64));
        let links = self.links(run, after.saturating_add(1)..=last)?;
        let step = |Link { step, took, .. }| StoryStep {
            number: step.number.cast_signed(),
            path: step.path,
            action: step.action,
            time: step.time,
            took,
        };
        Ok(links.into_iter().take(StoryPage::STEPS).map(step).collect())
    }
}
