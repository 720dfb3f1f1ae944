//! Finding runs by status, tag and group. Each query follows an index, and stops when its page is full.

use rusqlite::{Row, named_params};

use super::db::Db;
use super::runs::{COLUMNS, CREATED, LAST_STEP, UPDATED, id};
use crate::backend::Query;
use crate::rules::time::{to_nanos, to_time};
use crate::rules::{Condition, RunName};
use crate::saved::{RunInfo, Status, Waits};
use crate::store::fault::Fault;
use crate::store::stage::stage_from_text;

/// Where the runs in each condition are: an index, and the part of it.
const SOURCES: [(Condition, &str, &str); 7] = [
    (Condition::Running, "runs_by_driver", "driver IS NOT NULL"),
    (Condition::Ready, "runs_by_status", "status = 'ready'"),
    (
        Condition::Paused,
        "runs_without_timer",
        "status = 'paused' AND ready_at IS NULL",
    ),
    (Condition::Finished, "runs_by_status", "status = 'finished'"),
    (Condition::Failed, "runs_by_status", "status = 'failed'"),
    (Condition::Failed, "runs_by_status", "status = 'deleting'"),
    (
        Condition::Cancelled,
        "runs_by_status",
        "status = 'cancelled'",
    ),
];

/// The gaps between the known statuses, in which a damaged run may be. It counts as `Failed`.
const UNKNOWN_STATUSES: [&str; 7] = [
    "status < 'cancelled'",
    "status > 'cancelled' AND status < 'deleting'",
    "status > 'deleting' AND status < 'failed'",
    "status > 'failed' AND status < 'finished'",
    "status > 'finished' AND status < 'paused'",
    "status > 'paused' AND status < 'ready'",
    "status > 'ready'",
];

/// The condition of a 'paused' run with a timer depends on the clock. In this order, a run that
/// falls due between the two is not missed.
const TIMED_SOURCES: [(Condition, &str); 2] = [
    (Condition::Paused, "ready_at > :now"),
    (Condition::Ready, "ready_at <= :now"),
];

impl Db {
    /// The rows of the runs that match, in the query's order.
    pub(super) fn matching(&self, query: &Query) -> Result<Vec<i64>, Fault> {
        let mut found = Vec::new();
        if query.tags.is_empty() && query.group.as_ref().is_some_and(|group| !group.is_empty()) {
            let source = "runs INDEXED BY runs_by_group WHERE flow = :flow AND group_name = :group AND group_name != ''";
            found = self.matching_in(source, "run", query)?;
        } else if query.tags.is_empty() {
            let damaged = UNKNOWN_STATUSES.map(|gap| (Condition::Failed, "runs_by_status", gap));
            for (_, index, part) in SOURCES
                .iter()
                .chain(&damaged)
                .filter(|source| query.wants(source.0))
            {
                let source = format!("runs INDEXED BY {index} WHERE flow = :flow AND {part}");
                found.extend(self.matching_in(&source, "run", query)?);
            }
            for (_, part) in TIMED_SOURCES.iter().filter(|source| query.wants(source.0)) {
                found.extend(self.matching_timed(part, query)?);
            }
        } else {
            let source = "tags INDEXED BY tags_by_value CROSS JOIN runs ON runs.run = tags.run
                          WHERE tags.flow = :flow AND tags.key = :key AND value = :value";
            found = self.matching_in(source, "tags.run", query)?;
        }
        found.sort_unstable();
        found.dedup();
        if query.newest_first {
            found.reverse();
        }
        found.truncate(query.limit.unwrap_or(usize::MAX));
        Ok(found)
    }

    /// No index has both a run's timer and its place in the order. So few runs in `part` are best
    /// sorted, and many are best picked from all the paused runs. This tries both, in growing turns.
    fn matching_timed(&self, part: &str, query: &Query) -> Result<Vec<i64>, Fault> {
        let paused = "WHERE flow = :flow AND status = 'paused'";
        let by_time = format!("runs INDEXED BY runs_by_readiness {paused} AND {part}");
        let in_order = format!("runs INDEXED BY runs_by_status {paused}");
        let is_beyond = format!("SELECT 1 FROM {by_time} LIMIT 1 OFFSET :rows");
        let mut rows = query.limit.unwrap_or(usize::MAX).max(16);
        loop {
            rows = rows.saturating_mul(4);
            let parameters = named_params! {
                ":flow": &*query.flow,
                ":now": self.clock.now(),
                ":rows": i64::try_from(rows).unwrap_or(i64::MAX),
            };
            if !self.exists(&is_beyond, parameters)? {
                return self.matching_in(&by_time, "run", query);
            }
            if let Some(found) = self.matching_within(rows, &in_order, "run", query)? {
                return Ok(found);
            }
        }
    }

    /// The first matches in `source`, whose column `number` has the run's row.
    fn matching_in(&self, source: &str, number: &str, query: &Query) -> Result<Vec<i64>, Fault> {
        let found = self.matching_within(usize::MAX, source, number, query)?;
        Ok(found.unwrap_or_default())
    }

    /// Gives `None` if it would have to read more than `most_rows` rows.
    fn matching_within(
        &self,
        mut most_rows: usize,
        source: &str,
        number: &str,
        query: &Query,
    ) -> Result<Option<Vec<i64>>, Fault> {
        let (beyond, order, start) = match query.newest_first {
            true => ("<", "DESC", i64::MAX),
            false => (">", "ASC", i64::MIN),
        };
        let sql = format!(
            "SELECT {COLUMNS} FROM {source} AND {number} {beyond} :after ORDER BY {number} {order}"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        let tag = query.tags.first();
        let parameters = named_params! {
            ":flow": &*query.flow,
            ":after": query.after.unwrap_or(start),
            ":now": self.clock.now(),
            ":group": query.group,
            ":key": tag.map(|(key, _)| key),
            ":value": tag.map(|(_, value)| value),
        };
        for (name, value) in parameters {
            if let Some(index) = statement.parameter_index(name)? {
                statement.raw_bind_parameter(index, value)?;
            }
        }
        let (mut rows, mut found) = (statement.raw_query(), Vec::new());
        while found.len() < query.limit.unwrap_or(usize::MAX)
            && let Some(columns) = rows.next()?
        {
            if most_rows == 0 {
                return Ok(None);
            }
            most_rows -= 1;
            if self.matches(columns, query, query.tags.get(1..).unwrap_or_default())? {
                found.push(columns.get(1)?);
            }
        }
        Ok(Some(found))
    }

    fn matches(
        &self,
        columns: &Row<'_>,
        query: &Query,
        tags: &[(String, String)],
    ) -> Result<bool, Fault> {
        let condition = match self.decode(columns) {
            Err(Fault::Damaged(_)) => Condition::Failed,
            run => run?.condition(),
        };
        let updated = columns.get(UPDATED).unwrap_or(0);
        let is_old = query
            .updated_before
            .is_none_or(|time| updated < to_nanos(time));
        let mut matches = query.wants(condition) && is_old;
        if let Some(group) = &query.group {
            matches = matches && self.group(columns.get(1)?)?.unwrap_or_default() == *group;
        }
        for tag in tags {
            matches = matches && self.has_tag(columns.get(1)?, tag)?;
        }
        Ok(matches)
    }

    pub(super) fn at_row<T>(
        &self,
        run: i64,
        read: impl FnMut(&Row<'_>) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        self.map_rows(
            &format!("SELECT {COLUMNS} FROM runs WHERE run = ?"),
            [run],
            read,
        )
    }

    pub(super) fn still_matches(&self, run: i64, query: &Query) -> Result<bool, Fault> {
        Ok(self.at_row(run, |columns| self.matches(columns, query, &query.tags))? == [true])
    }

    pub(super) fn find(&self, query: &Query) -> Result<Vec<RunInfo>, Fault> {
        let mut found = Vec::new();
        for run in self.matching(query)? {
            found.extend(self.at_row(run, |columns| self.info_of(columns))?);
        }
        Ok(found)
    }

    /// The row and id of each run that matches, and how many steps it has.
    pub(super) fn find_sizes(&self, query: &Query) -> Result<Vec<(i64, String, u64)>, Fault> {
        let sql = "SELECT id, ifnull((SELECT CAST(number AS INTEGER) FROM steps WHERE step = last_step), 0)
                   FROM runs WHERE run = ?";
        let mut found = Vec::new();
        for run in self.matching(query)? {
            let read = |row: &Row<'_>| Ok((run, id(row)?, row.get::<_, i64>(1)?.unsigned_abs()));
            found.extend(self.map_rows(sql, [run], read)?);
        }
        Ok(found)
    }

    pub(super) fn info(&self, name: &RunName) -> Result<RunInfo, Fault> {
        self.named(name, |columns| self.info_of(columns))
    }

    /// A damaged run is `Failed`, with as much as can be read.
    pub(super) fn info_of(&self, columns: &Row<'_>) -> Result<RunInfo, Fault> {
        let run: i64 = columns.get(1)?;
        let mut info = RunInfo {
            id: id(columns)?,
            status: self.full_status(columns)?,
            node: String::new(),
            questions: Vec::new(),
            inbox: Vec::new(),
            stamp: Default::default(),
            steps: 0,
            created: to_time(columns.get(CREATED).unwrap_or(0)),
            updated: to_time(columns.get(UPDATED).unwrap_or(0)),
            group: None,
            tags: Default::default(),
            spent: Default::default(),
            cursor: run.to_string(),
        };
        match self.add_details(&mut info, columns) {
            Err(Fault::Damaged(_)) if matches!(info.status, Status::Failed { .. }) => {}
            Err(Fault::Damaged(message)) => info.status = Status::Failed { message },
            added => added?,
        }
        Ok(info)
    }

    fn add_details(&self, info: &mut RunInfo, columns: &Row<'_>) -> Result<(), Fault> {
        let (run, last_step): (i64, i64) = (columns.get(1)?, columns.get(LAST_STEP)?);
        (info.tags, info.group) = (self.tags(run)?, self.group(run)?);
        info.spent = self.amounts(run)?.0;
        let sql = "SELECT number, stage FROM steps WHERE step = ?";
        let step: Option<(i64, String)> = self.rows(sql, [last_step])?.pop();
        let (number, stage) = step.ok_or_else(|| Fault::damaged("a saved step is missing"))?;
        info.steps = number.unsigned_abs();
        info.node = stage_from_text(&stage)?.next_node();
        info.questions = match &info.status {
            Status::Paused { questions, .. } => questions.clone(),
            Status::Finished | Status::Cancelled => Vec::new(),
            _ => {
                let (mut gates, now) = (self.gates(run)?, to_time(self.clock.now()));
                gates.retain(|gate| !gate.is_due(now));
                Waits::at(gates).questions
            }
        };
        let header = self.decode_header(columns)?.header;
        info.stamp = header.stamp(last_step);
        if header.last_message > 0 {
            info.inbox = self.inbox(run)?;
        }
        Ok(())
    }
}
