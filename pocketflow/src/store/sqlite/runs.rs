//! Looking at runs, and making and removing them.

use super::db::Db;
use super::steps::{NewStep, Tip};
use crate::base::encoding::KeyScheme;
use crate::base::{ErrorKind, Key};
use crate::durable::backend::RunName;
use crate::record::{Gate, SavedStep, Status};
use crate::store::fault::Fault;

pub(super) struct Run {
    pub(super) row: i64,
    id: String,
    pub(super) key: Key,
    pub(super) key_scheme: KeyScheme,
    pub(super) status: Status,
    pub(super) last_step: i64,
    /// Whether a driver has marked it, alive or not.
    pub(super) has_driver: bool,
    /// A new random number for every claim. A driver can write only while it is the one it was given.
    pub(super) lease: i64,
}

/// The `status` and `message` columns.
pub(super) fn status_columns(status: &Status) -> (&'static str, Option<&str>) {
    match status {
        Status::Running | Status::Ready => ("ready", None),
        Status::Paused { .. } => ("paused", None),
        Status::Finished => ("finished", None),
        Status::Failed { message } => ("failed", Some(message)),
        Status::Cancelled => ("cancelled", None),
    }
}

impl Db {
    fn runs(&self, condition: &str, parameters: impl rusqlite::Params) -> Result<Vec<Run>, Fault> {
        let sql = format!(
            "SELECT run, id, key, status, message, last_step, driver, lease_token, key_scheme FROM runs WHERE {condition}"
        );
        let run = |(row, id, key, status, message, last_step, driver, lease, key_scheme): (
            _,
            _,
            _,
            String,
            Option<String>,
            _,
            _,
            _,
            _,
        )| {
            let status = match status.as_str() {
                _ if self.drivers.is_driving(driver, row, lease)? => Status::Running,
                "ready" => Status::Ready,
                "paused" => {
                    let mut open = self.gates(row)?;
                    open.retain(|gate| gate.answer.is_none());
                    Gate::sort(&mut open);
                    let questions = open.iter().map(Gate::question).collect();
                    Status::Paused { questions }
                }
                "finished" => Status::Finished,
                "failed" => Status::Failed {
                    message: message.unwrap_or_default(),
                },
                "cancelled" => Status::Cancelled,
                _ => return Err(Fault::damaged("a run's status cannot be read")),
            };
            Ok(Run {
                row,
                id,
                key: Key::from_bytes(key),
                key_scheme: match key_scheme {
                    1_i64 => KeyScheme::V1,
                    2 => KeyScheme::V2,
                    _ => return Err(Fault::damaged("a run's key scheme cannot be read")),
                },
                status,
                last_step,
                has_driver: driver.is_some(),
                lease,
            })
        };
        self.rows(&sql, parameters)?.into_iter().map(run).collect()
    }

    fn find(&self, name: &RunName) -> Result<Option<Run>, Fault> {
        Ok(self
            .runs("flow = ? AND id = ?", (&*name.flow, &*name.id))?
            .pop())
    }

    pub(super) fn run(&self, name: &RunName) -> Result<Run, Fault> {
        self.find(name)?
            .ok_or_else(|| Fault::refused(ErrorKind::NotFound, format!("{name} does not exist")))
    }

    /// A run that nobody is driving.
    pub(super) fn idle_run(&self, name: &RunName) -> Result<Run, Fault> {
        let run = self.run(name)?;
        if run.status == Status::Running {
            return Err(Fault::refused(
                ErrorKind::Busy,
                format!("{name} is being driven by another task or process"),
            ));
        }
        Ok(run)
    }

    /// Adds a `Ready` run whose history begins with `first`.
    pub(super) fn insert_run(
        &self,
        name: &RunName,
        tip: &mut Tip,
        first: NewStep,
        driver: Option<i64>,
    ) -> Result<Run, Fault> {
        if self.find(name)?.is_some() {
            return Err(Fault::refused(
                ErrorKind::AlreadyExists,
                format!("{name} already exists"),
            ));
        }
        let (key, step) = (Key::random(), self.insert_step(tip, first)?);
        self.execute(
            "INSERT INTO runs (flow, id, key, status, last_step, driver, lease_token, key_scheme)
             VALUES (?, ?, ?, 'ready', ?, ?, ?, 2)",
            (
                &*name.flow,
                &*name.id,
                key.to_bytes(),
                step,
                driver,
                Key::random().short(),
            ),
        )?;
        self.run(name)
    }

    pub(super) fn state(&self, name: &RunName) -> Result<Vec<u8>, Fault> {
        Ok(self.step(self.run(name)?.last_step)?.0.state)
    }

    pub(super) fn list(&self, flow: &str) -> Result<Vec<(String, Status)>, Fault> {
        let runs = self.runs("flow = ? ORDER BY run", [flow])?;
        Ok(runs.into_iter().map(|run| (run.id, run.status)).collect())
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
    ) -> Result<(), Fault> {
        let links = self.links(self.run(name)?.last_step)?;
        let link = links.into_iter().find(|link| link.step.number == number);
        let link = link.ok_or_else(|| {
            Fault::refused(ErrorKind::NotFound, format!("{name} has no step {number}"))
        })?;
        // The fork gets chunks of its own, so that either run can be deleted.
        let mut tip = Tip::at(number.cast_signed());
        let first = tip.prepare(self.step(link.row)?.0);
        self.insert_run(new_name, &mut tip, first, None).map(drop)
    }

    pub(super) fn delete(&mut self, name: &RunName) -> Result<(), Fault> {
        let run = self.idle_run(name)?;
        for link in self.links(run.last_step)? {
            self.execute(
                "DELETE FROM chunks WHERE chunk >= ?1 AND chunk < ?1 + ?2",
                link.chunks,
            )?;
            self.execute("DELETE FROM steps WHERE step = ?", [link.row])?;
        }
        self.clear(run.row, None)?;
        self.execute("DELETE FROM runs WHERE run = ?", [run.row])?;
        self.should_shrink = true;
        Ok(())
    }
}
