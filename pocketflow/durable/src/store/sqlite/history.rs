//! Beginning a run's history, reading it, and forking from it.

use pocketflow_core::base::Key;

use super::db::{Db, Topic};
use super::runs::Run;
use super::steps::{NewStep, Tip};
use crate::backend::{Marks, RunName, Versioned};
use crate::saved::{SavedStep, Step};
use crate::store::fault::Fault;
use crate::store::refusals;

impl Db {
    /// Adds a `Ready` run whose history begins with `first`.
    pub(super) fn insert_run(
        &self,
        name: &RunName,
        tip: &mut Tip,
        first: NewStep,
        driver: Option<i64>,
    ) -> Result<Run, Fault> {
        let (flow, id) = (&*name.flow, &*name.id);
        if self.exists("SELECT 1 FROM runs WHERE flow = ? AND id = ?", (flow, id))? {
            return Err(refusals::exists(name));
        }
        let (key, lease) = (Key::random().to_bytes(), Key::random().short());
        let (step, now) = (self.insert_step(tip, &first)?, self.clock.now());
        self.execute(
            "INSERT INTO runs (flow, id, key, status, last_step, driver, lease_token, key_scheme, created, updated, ready_at, by_worker)
             VALUES (?, ?, ?, 'ready', ?, ?, ?, 2, ?7, ?7, iif(?5 IS NULL, ?7, NULL), 1)",
            (flow, id, key, step, driver, lease, now),
        )?;
        if driver.is_none() {
            self.note_changed(Topic::Queue);
        }
        self.run(name)
    }

    /// Adds a step to a run's history.
    pub(super) fn append_step(&self, run: i64, tip: &mut Tip, step: &NewStep) -> Result<(), Fault> {
        let sql = "UPDATE runs SET last_step = ?, updated = ?, deaths = 0 WHERE run = ?";
        let row = self.insert_step(tip, step)?;
        self.execute(sql, (row, self.clock.now(), run)).map(drop)
    }

    /// The row of the step with this `number`, or of the last one.
    fn step_row(&self, name: &RunName, run: &Run, number: Option<u64>) -> Result<i64, Fault> {
        let Some(number) = number else {
            return Ok(run.last_step);
        };
        let links = self.links(run.last_step)?;
        let link = links.into_iter().find(|link| link.step.number == number);
        Ok(link.ok_or_else(|| refusals::no_step(name, number))?.row)
    }

    pub(super) fn state(&self, name: &RunName, number: Option<u64>) -> Result<Versioned, Fault> {
        let (step, version, _) = self.step(self.step_row(name, &self.run(name)?, number)?)?;
        let bytes = step.state;
        Ok(Versioned { bytes, version })
    }

    pub(super) fn history(&self, name: &RunName) -> Result<Vec<SavedStep>, Fault> {
        let links = self.links(self.run(name)?.last_step)?;
        let steps = links.into_iter().map(|link| link.step);
        Ok(steps.filter(|step| step.number > 0).collect())
    }

    pub(super) fn fork(
        &self,
        name: &RunName,
        number: u64,
        new_name: &RunName,
        edited: Option<Versioned>,
    ) -> Result<(), Fault> {
        let run = self.run(name)?;
        let (step, version, _) = self.step(self.step_row(name, &run, Some(number))?)?;
        // The fork gets chunks of its own, so that either run can be deleted.
        let (mut tip, stage) = (Tip::at(number.cast_signed()), step.stage.clone());
        let first = tip.prepare(step, version);
        let fork = self.insert_run(new_name, &mut tip, first, None)?.row;
        if let Some(state) = edited {
            let edit = tip.prepare(Step::edit(stage, state.bytes), state.version);
            self.append_step(fork, &mut tip, &edit)?;
        }
        let (tags, (_, budget)) = (self.tags(run.row)?, self.amounts(run.row)?);
        self.put_marks(new_name, fork, &Marks { tags, budget })
    }
}
