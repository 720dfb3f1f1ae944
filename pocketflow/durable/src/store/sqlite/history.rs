//! Beginning a run's history, reading it, and forking from it.

use pocketflow_core::base::Key;

use super::db::Db;
use super::runs::Row;
use super::steps::{NewStep, Tip};
use crate::backend::{ForkEdit, Versioned};
use crate::rules::{self, Changes, Marks, RunName};
use crate::saved::{SavedStep, Step};
use crate::store::fault::Fault;
use crate::store::refusals;

impl Db {
    /// Adds a `Ready` run whose history ends with `last`.
    pub(super) fn insert_run(
        &self,
        name: &RunName,
        tip: &mut Tip,
        last: &NewStep,
        driver: Option<i64>,
        marks: &Marks,
    ) -> Result<Row, Fault> {
        let (flow, id, now) = (&*name.flow, &*name.id, self.clock.now());
        let Changes {
            header, effects, ..
        } = rules::begin(name, driver, marks, now, Key::random().short())?;
        if self.exists("SELECT 1 FROM runs WHERE flow = ? AND id = ?", (flow, id))? {
            return Err(refusals::exists(name));
        }
        let (key, step) = (Key::random().to_bytes(), self.insert_step(None, tip, last)?);
        let (status, ..) = header.standing.columns(None);
        self.execute(
            "INSERT INTO runs (flow, id, key, status, last_step, driver, lease_id, ready_at, created, updated, key_scheme)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?9, ?9, 3)",
            (flow, id, key, status, step, header.driver, header.lease, header.ready_at, now),
        )?;
        if driver.is_none() {
            self.note_queue_changed(flow);
        }
        let row = self.run(name)?;
        self.write_effects(name, row.number, &effects).map(|()| row)
    }

    /// The row of the step with this `number`, or of the last one.
    fn step_row(&self, name: &RunName, row: &Row, number: Option<u64>) -> Result<i64, Fault> {
        let Some(number) = number else {
            return Ok(row.run.last_step);
        };
        let at = number.try_into().unwrap_or(i64::MAX);
        match self.links(row, at..=at)?.pop() {
            Some(link) => Ok(link.row),
            None => Err(refusals::no_step(
                name,
                number,
                self.first_kept_step(row.number)?,
            )),
        }
    }

    pub(super) fn state(&self, name: &RunName, number: Option<u64>) -> Result<Versioned, Fault> {
        let (step, version, _) = self.step(self.step_row(name, &self.run(name)?, number)?)?;
        let bytes = step.state;
        Ok(Versioned { bytes, version })
    }

    pub(super) fn history(&self, name: &RunName) -> Result<Vec<SavedStep>, Fault> {
        let links = self.links(&self.run(name)?, 0..=i64::MAX)?;
        let steps = links.into_iter().map(|link| link.step);
        Ok(steps.filter(|step| step.number > 0).collect())
    }

    pub(super) fn fork(
        &self,
        name: &RunName,
        number: u64,
        new_name: &RunName,
        edited: Option<ForkEdit>,
    ) -> Result<(), Fault> {
        let run = self.run(name)?;
        let (step, version, _) = self.step(self.step_row(name, &run, Some(number))?)?;
        // The fork gets chunks of its own, so that either run can be deleted.
        let (mut tip, stage) = (Tip::at(number.cast_signed()), step.stage.clone());
        let mut last = tip.prepare(step, version);
        if let Some(ForkEdit { state, restage }) = edited {
            let stage = restage(stage, version)?;
            self.insert_step(None, &mut tip, &last)?;
            last = tip.prepare(Step::edit(stage, state.bytes), state.version);
        }
        let (tags, (_, budget)) = (self.tags(run.number)?, self.amounts(run.number)?);
        let options = self.options(run.number)?;
        let marks = Marks {
            tags,
            budget,
            options,
            group: self.group(run.number)?,
        };
        let fork = self.insert_run(new_name, &mut tip, &last, None, &marks)?;
        self.execute(
            "UPDATE runs SET forked_from = ? WHERE run = ?",
            (&*name.id, fork.number),
        )?;
        self.copy_deliveries(run.number, number.cast_signed(), fork.number)
    }
}
