//! Reading the row of a run.

use pocketflow_core::base::Key;
use pocketflow_json::KeyScheme;

use super::db::{Db, text};
use crate::rules::{Condition, Header, Run, RunName, Standing};
use crate::saved::{Status, Waits};
use crate::store::failure::{failure_from, refusal_from};
use crate::store::fault::Fault;
use crate::store::refusals::not_found;

macro_rules! header_columns {
    () => {
        "runs.run, status, message, failure, driver, lease_id, ready_at, updated, deaths, queued_signals, last_step, draining, last_message"
    };
}

/// What [`Db::decode`] reads. Only a query's own columns may follow.
pub(super) const COLUMNS: &str =
    concat!("id, ", header_columns!(), ", runs.key, key_scheme, created");

/// The query of one run's header.
pub(super) const HEADER: &str = concat!(
    "SELECT NULL, ",
    header_columns!(),
    " FROM runs WHERE run = ?"
);

// The places of some of the columns.
pub(super) const UPDATED: usize = 8;
pub(super) const LAST_STEP: usize = 11;
pub(super) const CREATED: usize = 16;

pub(super) struct Row {
    pub(super) number: i64,
    pub(super) key: Key,
    pub(super) key_scheme: KeyScheme,
    /// As it is now, which for a paused run that is due is `Ready`.
    pub(super) standing: Standing,
    pub(super) run: Run,
}

impl Row {
    pub(super) fn condition(&self) -> Condition {
        self.standing.condition(self.run.is_driven())
    }
}

/// Reads the id even of a damaged run.
pub(super) fn id(columns: &rusqlite::Row<'_>) -> Result<String, Fault> {
    let id = columns.get_ref(0)?.as_bytes().unwrap_or_default();
    Ok(String::from_utf8_lossy(id).into())
}

impl Db {
    pub(super) fn named<T>(
        &self,
        name: &RunName,
        read: impl FnMut(&rusqlite::Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE flow = ? AND id = ?");
        let found = self.map_rows(&sql, (&*name.flow, &*name.id), read)?.pop();
        found.ok_or_else(|| not_found(name))
    }

    /// Reads the first of the columns.
    pub(super) fn decode_header(&self, columns: &rusqlite::Row<'_>) -> Result<Run, Fault> {
        let (status, message) = (text(columns, 2)?, columns.get::<_, Option<String>>(3)?);
        let details = text(columns, 4).ok();
        let refusal = refusal_from(status, message.as_deref(), details);
        let standing = match status {
            "ready" => Standing::Ready,
            "paused" => Standing::Paused,
            "finished" => Standing::Finished,
            "failed" => Standing::Failed(failure_from(message.unwrap_or_default(), details)),
            "cancelled" => Standing::Cancelled {
                by_request: message.is_some(),
            },
            "deleting" => {
                let message = "the run is partly deleted; delete it again";
                return Err(Fault::Damaged(message.to_owned()));
            }
            _ => return Err(Fault::damaged("a run's status cannot be read")),
        };
        let header = Header {
            standing,
            refusal,
            driver: columns.get(5)?,
            lease: columns.get(6)?,
            ready_at: columns.get(7)?,
            updated: columns.get(UPDATED)?,
            deaths: columns.get(9)?,
            is_draining: columns.get(12)?,
            queued_signals: columns.get(10)?,
            last_message: columns.get(13)?,
        };
        let liveness = self
            .drivers
            .liveness(header.driver, columns.get(1)?, header.lease)?;
        Ok(Run::new(header, liveness, columns.get(LAST_STEP)?))
    }

    pub(super) fn decode(&self, columns: &rusqlite::Row<'_>) -> Result<Row, Fault> {
        let key_scheme = match columns.get::<_, i64>(15)? {
            1 => KeyScheme::V1,
            2 => KeyScheme::V2,
            3 => KeyScheme::V3,
            _ => return Err(Fault::damaged("a run's key scheme cannot be read")),
        };
        let number = columns.get(1)?;
        let run = self.decode_header(columns)?;
        Ok(Row {
            number,
            key: Key::from_bytes(columns.get(14)?),
            key_scheme,
            standing: run.header.standing_at(self.clock.now()),
            run,
        })
    }

    pub(super) fn run(&self, name: &RunName) -> Result<Row, Fault> {
        self.named(name, |columns| self.decode(columns))
    }

    /// The status that users see, which for a damaged run is `Failed`.
    pub(super) fn full_status(&self, columns: &rusqlite::Row<'_>) -> Result<Status, Fault> {
        let status = self.decode(columns).and_then(|run| match run.condition() {
            Condition::Running => Ok(Status::Running),
            _ => run
                .standing
                .into_status(|| self.gates(run.number).map(Waits::at)),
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
