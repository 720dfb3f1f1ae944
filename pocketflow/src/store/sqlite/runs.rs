//! Looking at runs, and making them.

use rusqlite::{Params, Row};

use super::db::{Db, text};
use super::steps::{NewStep, Tip};
use crate::base::encoding::KeyScheme;
use crate::base::{ErrorKind, Key};
use crate::durable::backend::RunName;
use crate::record::{Gate, SavedStep, Status};
use crate::store::fault::Fault;

pub(super) struct Run {
    pub(super) row: i64,
    pub(super) key: Key,
    pub(super) key_scheme: KeyScheme,
    /// The questions of a paused run are left out.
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

pub(super) fn not_found(name: &RunName) -> Fault {
    Fault::refused(ErrorKind::NotFound, format!("{name} does not exist"))
}

pub(super) fn busy(name: &RunName) -> Fault {
    let summary = format!("{name} is being driven by another task or process");
    Fault::refused(ErrorKind::Busy, summary)
}

/// The status of a run that waits at those of `gates` that have no answer.
fn paused_at(gates: Vec<Gate>) -> Status {
    let questions = Gate::open_questions(gates);
    Status::Paused { questions }
}

impl Db {
    /// Reads each run that meets `condition`. The rows have the columns that `decode` takes.
    fn runs<T>(
        &self,
        condition: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let sql = format!(
            "SELECT id, run, key, key_scheme, status, message, last_step, driver, lease_token
             FROM runs WHERE {condition}"
        );
        self.map_rows(&sql, parameters, read)
    }

    fn named<T>(
        &self,
        name: &RunName,
        read: impl FnMut(&Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let found = self
            .runs("flow = ? AND id = ?", (&*name.flow, &*name.id), read)?
            .pop();
        found.ok_or_else(|| not_found(name))
    }

    fn decode(&self, columns: &Row<'_>) -> Result<Run, Fault> {
        let (row, driver, lease) = (columns.get(1)?, columns.get(7)?, columns.get(8)?);
        let key_scheme = match columns.get::<_, i64>(3)? {
            1 => KeyScheme::V1,
            2 => KeyScheme::V2,
            _ => return Err(Fault::damaged("a run's key scheme cannot be read")),
        };
        let status = match text(columns, 4)? {
            _ if self.drivers.is_driving(driver, row, lease)? => Status::Running,
            "ready" => Status::Ready,
            "paused" => paused_at(Vec::new()),
            "finished" => Status::Finished,
            "failed" => Status::Failed {
                message: columns.get::<_, Option<_>>(5)?.unwrap_or_default(),
            },
            "cancelled" => Status::Cancelled,
            "deleting" => {
                let message = "the run is partly deleted; delete it again";
                return Err(Fault::Damaged(message.to_owned()));
            }
            _ => return Err(Fault::damaged("a run's status cannot be read")),
        };
        Ok(Run {
            row,
            key: Key::from_bytes(columns.get(2)?),
            key_scheme,
            status,
            last_step: columns.get(6)?,
            has_driver: driver.is_some(),
            lease,
        })
    }

    /// The status that users see: with the questions of a paused run, and `Failed` for a damaged one.
    fn full_status(&self, columns: &Row<'_>) -> Result<Status, Fault> {
        let status = self.decode(columns).and_then(|run| match run.status {
            Status::Paused { .. } => Ok(paused_at(self.gates(run.row)?)),
            status => Ok(status),
        });
        match status {
            Err(Fault::Damaged(message)) => Ok(Status::Failed { message }),
            status => status,
        }
    }

    pub(super) fn status(&self, name: &RunName) -> Result<Status, Fault> {
        self.named(name, |columns| self.full_status(columns))
    }

    fn run(&self, name: &RunName) -> Result<Run, Fault> {
        self.named(name, |columns| self.decode(columns))
    }

    /// A run that nobody is driving.
    pub(super) fn idle_run(&self, name: &RunName) -> Result<Run, Fault> {
        let run = self.run(name)?;
        if run.status == Status::Running {
            return Err(busy(name));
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
        let sql = "SELECT 1 FROM runs WHERE flow = ? AND id = ?";
        if !self
            .rows::<(i64,)>(sql, (&*name.flow, &*name.id))?
            .is_empty()
        {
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
        self.runs("flow = ? ORDER BY run", [flow], |columns| {
            let id = columns.get_ref(0)?.as_bytes().unwrap_or_default();
            Ok((
                String::from_utf8_lossy(id).into(),
                self.full_status(columns)?,
            ))
        })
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
}
