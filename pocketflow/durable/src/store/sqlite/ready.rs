//! The queue of `Ready` runs, from which workers take their work.

use rusqlite::Row;

use super::db::{Db, text};
use super::runs::id;
use crate::backend::{GroupHeads, QueuePlace, QueueSum, ReadyRun, name_after};
use crate::store::fault::Fault;
use crate::store::likeness::{LastStep, STAGE_LENGTH};

/// The start of a query for runs that follows `index`. The casts let a damaged run through, so that
/// it cannot block the queue.
fn select_runs(index: &str) -> String {
    format!(
        "SELECT id, run, ifnull(CAST(last_step AS INTEGER), 0),
             ifnull(CAST(deaths + (driver IS NOT NULL AND NOT draining) AS INTEGER), 0),
             CAST(ready_at AS INTEGER), version, path, action, substr(stage, 1, {STAGE_LENGTH}), iif(depth = 0, root, NULL),
             group_name
         FROM runs INDEXED BY {index} LEFT JOIN steps ON step = last_step"
    )
}

fn decode(row: &Row<'_>, place: QueuePlace) -> Result<ReadyRun, Fault> {
    let deaths = row.get::<_, i64>(3)?;
    let step = LastStep {
        version: row.get(5).unwrap_or_default(),
        path: text(row, 6).unwrap_or_default(),
        action: text(row, 7).unwrap_or_default(),
        stage: text(row, 8).unwrap_or_default(),
        state: row.get_ref(9)?.as_blob().unwrap_or_default(),
    };
    Ok(ReadyRun {
        id: id(row)?.into(),
        group: text(row, 10).unwrap_or_default().into(),
        place,
        revision: (row.get(1)?, row.get(2)?),
        deaths: deaths.try_into().unwrap_or_default(),
        likeness: step.likeness(),
    })
}

fn decode_queued(row: &Row<'_>) -> Result<ReadyRun, Fault> {
    let (ready_at, number) = (row.get(4)?, row.get(1)?);
    decode(row, QueuePlace { ready_at, number })
}

impl Db {
    /// Does what [`Backend::ready_runs`](crate::backend::Backend::ready_runs) describes,
    /// without the waiting.
    pub(super) fn ready_runs(
        &self,
        flow: &str,
        after: Option<QueuePlace>,
        limit: usize,
    ) -> Result<Vec<ReadyRun>, Fault> {
        let now = self.clock.now();
        let select = select_runs("runs_by_readiness");
        let sql = format!(
            "{select}
             WHERE flow = ?1 AND status = ?2 AND ready_at BETWEEN ?3 AND ?4
               AND (ready_at > ?3 OR run > ?5) AND driver IS NULL
             ORDER BY ready_at, run LIMIT ?6"
        );
        let QueuePlace { ready_at, number } = after.unwrap_or_default();
        let mut queued = Vec::new();
        // A 'ready' run is so whatever the clock says, which may have been set back.
        for (status, latest) in [("ready", i64::MAX), ("paused", now)] {
            let parameters = (flow, status, ready_at, latest, number, limit as i64);
            queued.extend(self.map_rows(&sql, parameters, decode_queued)?);
        }
        queued.sort_by_key(|run| run.place);
        queued.truncate(limit);
        if after.is_none() {
            queued.splice(..0, self.orphans(flow)?);
        }
        if queued.is_empty() {
            let (due, earliest) = (
                self.next_due(flow, now)?,
                &mut self.news.borrow_mut().next_due,
            );
            *earliest = earliest.iter().copied().chain(due).min();
        }
        Ok(queued)
    }

    /// Does what [`Backend::group_heads`](crate::backend::Backend::group_heads) describes.
    pub(super) fn group_heads(
        &self,
        flow: &str,
        heads: &GroupHeads,
    ) -> Result<Vec<ReadyRun>, Fault> {
        let any = "SELECT 1 FROM runs INDEXED BY runs_by_readiness WHERE flow = ? AND status = ? AND ready_at <= ?";
        let next_group = "SELECT group_name FROM runs INDEXED BY runs_by_turn
                          WHERE flow = ? AND status = ? AND group_name >= ? AND ready_at IS NOT NULL ORDER BY group_name LIMIT 1";
        let its_runs = format!(
            "{} WHERE flow = ? AND status = ? AND group_name = ? AND ready_at <= ? AND driver IS NULL ORDER BY ready_at, run LIMIT ?",
            select_runs("runs_by_turn")
        );
        let mut found = Vec::new();
        for (status, latest) in [("ready", i64::MAX), ("paused", self.clock.now())] {
            let (mut from, mut groups) = (heads.from.clone(), 0);
            let has_any = self.exists(any, (flow, status, latest))?;
            while has_any
                && groups < heads.groups
                && let Some(group) = self.map_rows(next_group, (flow, status, &from), id)?.pop()
                // A damaged name is read as another, which may sort before it.
                && group >= from
            {
                let parameters = (flow, status, &group, latest, heads.runs_each as i64);
                let runs = self.map_rows(&its_runs, parameters, decode_queued)?;
                groups += usize::from(!runs.is_empty());
                found.extend(runs);
                from = name_after(&group);
            }
        }
        Ok(found)
    }

    /// The flows whose queues may have gained a run without a write by this store: by another
    /// process's write, a timer or a death. It costs nothing for a flow that has no unfinished run.
    pub(super) fn flows_to_look_at(&self) -> Result<Vec<String>, Fault> {
        let version = self.value("PRAGMA data_version", [])?;
        let news = &mut *self.news.borrow_mut();
        let mut flows = self.flows_in("runs_by_driver", "driver")?;
        let is_due = news.next_due.is_some_and(|due| due <= self.clock.now());
        if is_due || version != news.data_version {
            flows.extend(self.flows_in("runs_by_readiness", "ready_at")?);
            (news.data_version, news.next_due) = (version, None);
        }
        Ok(flows)
    }

    /// The flows in an `index` of the runs that have this `column`.
    fn flows_in(&self, index: &str, column: &str) -> Result<Vec<String>, Fault> {
        let sql = format!(
            "SELECT flow FROM runs INDEXED BY {index} WHERE flow >= ? AND {column} IS NOT NULL ORDER BY flow LIMIT 1"
        );
        let (mut flows, mut from) = (Vec::new(), String::new());
        while let Some(flow) = self.value::<String>(&sql, [&from])? {
            from = name_after(&flow);
            flows.push(flow);
        }
        Ok(flows)
    }

    /// The runs whose driver has died. There are no more than the dead processes were driving.
    fn orphans(&self, flow: &str) -> Result<Vec<ReadyRun>, Fault> {
        let next_driver = "SELECT driver FROM runs INDEXED BY runs_by_driver
                           WHERE flow = ? AND driver > ? AND typeof(driver) = 'integer' ORDER BY driver LIMIT 1";
        let select = select_runs("runs_by_driver");
        let its_runs = format!("{select} WHERE flow = ? AND driver = ? AND status = 'ready'");
        let (mut orphans, mut last) = (Vec::new(), i64::MIN);
        while let Some(driver) = self.value(next_driver, (flow, last))? {
            if !self.drivers.is_alive(driver)? {
                let decode = |row: &Row<'_>| decode(row, QueuePlace::default());
                orphans.extend(self.map_rows(&its_runs, (flow, driver), decode)?);
            }
            last = driver;
        }
        Ok(orphans)
    }

    /// Does what [`Backend::queue_sum`](crate::backend::Backend::queue_sum) describes.
    pub(super) fn queue_sum(
        &self,
        flow: &str,
        through: QueuePlace,
        last: Option<&QueueSum>,
    ) -> Result<QueueSum, Fault> {
        let now = self.clock.now();
        // The first counts other connections' writes, and the second this one's.
        let writes = "SELECT data_version || ' ' || total_changes() FROM pragma_data_version";
        let writes: Option<String> = self.value(writes, [])?;
        let stamp = format!("{writes:?} {:?}", self.next_due(flow, now)?);
        if let Some(last) = last.filter(|last| last.stamp == stamp) {
            return Ok(last.clone());
        }
        let sql = format!(
            "SELECT ifnull(sum({}), 0) FROM (
                 SELECT run, ifnull(CAST(last_step AS INTEGER), 0) AS last_step FROM runs INDEXED BY runs_by_readiness
                 WHERE flow = ?1 AND status = ?2 AND ready_at BETWEEN 0 AND min(?3, ?4)
                   AND (ready_at < ?3 OR run <= ?5) AND driver IS NULL)",
            QueueSum::TERM
        );
        let mut sum = 0;
        for (status, latest) in [("ready", i64::MAX), ("paused", now)] {
            let parameters = (flow, status, through.ready_at, latest, through.number);
            sum += self.value(&sql, parameters)?.unwrap_or(0);
        }
        Ok(QueueSum {
            through,
            sum,
            stamp,
        })
    }

    fn next_due(&self, flow: &str, now: i64) -> Result<Option<i64>, Fault> {
        let sql = "SELECT CAST(ready_at AS INTEGER) FROM runs INDEXED BY runs_by_readiness
                   WHERE flow = ? AND status = 'paused' AND ready_at > ? ORDER BY ready_at LIMIT 1";
        self.value(sql, (flow, now))
    }
}
