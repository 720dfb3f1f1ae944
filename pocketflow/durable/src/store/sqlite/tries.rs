//! The rows of the failed tries of a run.

use pocketflow_core::base::Key;

use super::db::Db;
use crate::rules::time::{between, later};
use crate::saved::Tries;
use crate::store::failure::{failure_details, failure_from};
use crate::store::fault::Fault;

impl Db {
    pub(super) fn put_tries(&self, run: i64, tries: &Tries) -> Result<(), Fault> {
        let (owner, key) = (tries.owner.to_bytes(), tries.key.to_bytes());
        let wait = tries.next.as_ref().ok();
        let next_at = wait.map(|wait| later(self.clock.now(), *wait));
        let pause = wait.map(|wait| later(0, *wait));
        let failure = tries.next.as_ref().err();
        let message = failure.map(|failure| &failure.message);
        let sql = "REPLACE INTO tries (run, owner, key, failed, next_at, pause, message, failure)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let details = failure.map(failure_details);
        self.execute(
            sql,
            (
                run,
                owner,
                key,
                tries.failed,
                next_at,
                pause,
                message,
                details,
            ),
        )
        .map(drop)
    }

    pub(super) fn tries(&self, run: i64, now: i64) -> Result<Vec<Tries>, Fault> {
        // A clock that has been set back must not make a pause longer than it was meant to be.
        let sql = "SELECT owner, key, failed, min(next_at - ?, pause), ifnull(message, ''), failure
                   FROM tries WHERE run = ?";
        self.map_rows(sql, [now, run], |row| {
            let (owner, key, failed, left, message, details): (_, _, _, _, _, Option<String>) =
                row.try_into()?;
            let next = match left {
                Some(left) => Ok(between(0, left)),
                None => Err(failure_from(message, details.as_deref())),
            };
            Ok(Tries {
                key: Key::from_bytes(key),
                owner: Key::from_bytes(owner),
                failed,
                next,
            })
        })
    }

    pub(super) fn clear_tries(&self, run: i64) -> Result<(), Fault> {
        self.execute("DELETE FROM tries WHERE run = ?", [run])
            .map(drop)
    }
}
