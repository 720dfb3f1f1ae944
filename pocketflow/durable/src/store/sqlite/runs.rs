//! Reading the row of a run.

use pocketflow_core::base::{Key, SavedError};
use pocketflow_json::KeyScheme;
use rusqlite::Row;

use super::db::{Db, text};
use crate::backend::{Condition, Holder, RunName, Standing};
use crate::saved::{Status, Waits};
use crate::store::failure::{failure_from, refusal_from};
use crate::store::fault::Fault;
use crate::store::refusals::not_found;

/// What [`Db::decode`] reads. Only a query's own columns may follow.
pub(super) const COLUMNS: &str =
    "id, runs.run, runs.key, key_scheme, status, message, last_step, driver,
    lease_token, ready_at, failure, by_worker, deaths, queued_signals, created, updated";

pub(super) struct Run {
    pub(super) row: i64,
    pub(super) key: Key,
    pub(super) key_scheme: KeyScheme,
    pub(super) standing: Standing,
    pub(super) last_step: i64,
    /// A driver that has died is nobody.
    pub(super) driver: Holder,
    /// Whether a driver has marked it, alive or not.
    pub(super) is_marked: bool,
    /// A new random number for every claim. A driver can write only while it is the one it was given.
    pub(super) lease: i64,
    pub(super) deaths: u32,
    pub(super) has_signals: bool,
    pub(super) refusal: Option<SavedError>,
}

impl Run {
    pub(super) fn is_driven(&self) -> bool {
        self.driver != Holder::Nobody
    }

    /// A cancel shows at once, though the driver takes a moment to let go.
    pub(super) fn condition(&self) -> Condition {
        match self.standing {
            Standing::Cancelled { .. } => Condition::Cancelled,
            _ if self.is_driven() => Condition::Running,
            Standing::Ready => Condition::Ready,
            Standing::Paused => Condition::Paused,
            Standing::Finished => Condition::Finished,
            Standing::Failed(_) => Condition::Failed,
        }
    }
}

/// Reads the id even of a damaged run.
pub(super) fn id(columns: &Row<'_>) -> Result<String, Fault> {
    let id = columns.get_ref(0)?.as_bytes().unwrap_or_default();
    Ok(String::from_utf8_lossy(id).into())
}

impl Db {
    pub(super) fn named<T>(
        &self,
        name: &RunName,
        read: impl FnMut(&Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE flow = ? AND id = ?");
        let found = self.map_rows(&sql, (&*name.flow, &*name.id), read)?.pop();
        found.ok_or_else(|| not_found(name))
    }

    pub(super) fn decode(&self, columns: &Row<'_>) -> Result<Run, Fault> {
        let (row, driver, lease) = (columns.get(1)?, columns.get(7)?, columns.get(8)?);
        let key_scheme = match columns.get::<_, i64>(3)? {
            1 => KeyScheme::V1,
            2 => KeyScheme::V2,
            _ => return Err(Fault::damaged("a run's key scheme cannot be read")),
        };
        let message = || columns.get::<_, Option<String>>(5);
        let ready_at: Option<i64> = columns.get(9)?;
        let standing = match text(columns, 4)? {
            "ready" => Standing::Ready,
            "paused" if ready_at.is_some_and(|due| due <= self.clock.now()) => Standing::Ready,
            "paused" => Standing::Paused,
            "finished" => Standing::Finished,
            "failed" => {
                let details: Option<String> = columns.get(10)?;
                Standing::Failed(failure_from(
                    message()?.unwrap_or_default(),
                    details.as_deref(),
                ))
            }
            "cancelled" => Standing::Cancelled {
                by_request: message()?.is_some(),
            },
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
            standing,
            last_step: columns.get(6)?,
            driver: match (
                self.drivers.is_driving(driver, row, lease)?,
                columns.get(11)?,
            ) {
                (false, _) => Holder::Nobody,
                (true, false) => Holder::OlderCaller,
                (true, true) => Holder::Driver,
            },
            is_marked: driver.is_some(),
            lease,
            deaths: columns.get(12)?,
            has_signals: columns.get(13)?,
            refusal: refusal_from(
                text(columns, 4)?,
                text(columns, 5).ok(),
                text(columns, 10).ok(),
            ),
        })
    }

    pub(super) fn run(&self, name: &RunName) -> Result<Run, Fault> {
        self.named(name, |columns| self.decode(columns))
    }

    /// The status that users see, which for a damaged run is `Failed`.
    pub(super) fn full_status(&self, columns: &Row<'_>) -> Result<Status, Fault> {
        let status = self.decode(columns).and_then(|run| match run.condition() {
            Condition::Running => Ok(Status::Running),
            _ => run
                .standing
                .into_status(|| self.gates(run.row).map(Waits::at)),
        });
        match status {
            Err(Fault::Damaged(message)) => Ok(Status::Failed { message }),
            status => status,
        }
    }

    pub(super) fn status(&self, name: &RunName) -> Result<Status, Fault> {
        self.named(name, |columns| self.full_status(columns))
    }

    pub(super) fn list(&self, flow: &str) -> Result<Vec<(String, Status)>, Fault> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE flow = ? ORDER BY run");
        self.map_rows(&sql, [flow], |columns| {
            Ok((id(columns)?, self.full_status(columns)?))
        })
    }
}
