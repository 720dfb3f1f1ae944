//! The rows of shared limits.

use std::collections::HashSet;
use std::sync::Arc;

use super::db::Db;
use super::queue::Queue;
use crate::rules::shared_limit::{
    Allowance, LimitRow, REVIEWED_AT_ONCE, Report, Surroundings, settle,
};
use crate::store::fault::Fault;
use pocketflow_core::base::Error;

/// A row's name, and what it is to be.
type Change = (String, Option<LimitRow>);

/// Most reports of a waiting process change nothing, and those do not take the write lock.
pub(super) async fn settle_all(
    queue: Queue,
    reports: Arc<[Report]>,
) -> Result<Vec<Allowance>, Error> {
    let same_reports = Arc::clone(&reports);
    let read = queue.read(move |db| db.decide_limits(&same_reports, db.drivers.number()));
    let (allowances, changes) = read.await?;
    if changes.is_empty() {
        return Ok(allowances);
    }
    let write = queue.write(move |db| {
        let driver = db.drivers.own()?;
        let (allowances, changes) = db.decide_limits(&reports, driver)?;
        changes.iter().try_for_each(|change| db.put_limit(change))?;
        Ok(allowances)
    });
    write.await
}

impl Db {
    fn decide_limits(
        &self,
        reports: &[Report],
        driver: i64,
    ) -> Result<(Vec<Allowance>, Vec<Change>), Fault> {
        let around = Surroundings {
            now: self.clock.now(),
            driver,
            // If its file cannot be checked, its permits stay out.
            is_alive: &|driver, _| self.drivers.is_alive(driver).unwrap_or(true),
        };
        let mut changes = Vec::new();
        let mut decide = |name: &str, report| {
            let sql = "SELECT state, review_at FROM limits WHERE name = ?";
            let row = self.rows(sql, [name])?.pop();
            let row = row.map(|(state, review_at)| LimitRow { state, review_at });
            let (new_row, allowance) = settle(row.as_ref(), report, &around);
            changes.extend((new_row != row).then(|| (name.to_owned(), new_row)));
            Ok::<_, Fault>(allowance)
        };
        let allowances = reports.iter().map(|each| decide(&each.name, Some(each)));
        let allowances = allowances.collect::<Result<_, _>>()?;
        let reported: HashSet<_> = reports.iter().map(|report| &*report.name).collect();
        let sql = "SELECT name FROM limits WHERE review_at <= ? ORDER BY review_at LIMIT ?";
        let most = (REVIEWED_AT_ONCE + reports.len()) as i64;
        for (name,) in self.rows::<(String,)>(sql, (around.now, most))? {
            if !reported.contains(&*name) {
                decide(&name, None)?;
            }
        }
        Ok((allowances, changes))
    }

    fn put_limit(&self, (name, row): &Change) -> Result<(), Fault> {
        match row {
            Some(row) => self.execute(
                "INSERT INTO limits VALUES (?1, ?2, ?3)
                 ON CONFLICT (name) DO UPDATE SET review_at = ?2, state = ?3",
                (name, row.review_at, &row.state),
            ),
            None => self.execute("DELETE FROM limits WHERE name = ?", [name]),
        }
        .map(drop)
    }
}
