//! Finding runs in the ways that `search.rs` gives.

use rusqlite::{CachedStatement, Row, named_params};

use super::db::Db;
use super::runs::{COLUMNS, CREATED, LAST_STEP, UPDATED, id};
use crate::backend::Query;
use crate::rules::time::{to_nanos, to_time};
use crate::rules::{Condition, RunName};
use crate::saved::{RunInfo, Status, Waits};
use crate::store::fault::Fault;
use crate::store::search::{Source, ways};
use crate::store::stage::stage_from_text;

/// A partly deleted run counts as `Failed`. So does a damaged one, in a gap between the known statuses.
const ALSO_FAILED: [&str; 8] = [
    "status = 'deleting'",
    "status < 'cancelled'",
    "status > 'cancelled' AND status < 'deleting'",
    "status > 'deleting' AND status < 'failed'",
    "status > 'failed' AND status < 'finished'",
    "status > 'finished' AND status < 'paused'",
    "status > 'paused' AND status < 'ready'",
    "status > 'ready'",
];

/// Some rows of an index, joined to their runs.
struct Part {
    source: Source,
    /// What follows `FROM`.
    sql: String,
}

fn parts_of(source: Source) -> Vec<Part> {
    let among =
        |index: &str, part: &str| format!("runs INDEXED BY {index} WHERE flow = :flow AND {part}");
    let with_status = |status| {
        let others = ALSO_FAILED.iter().filter(move |_| status == "failed");
        others
            .map(ToString::to_string)
            .chain([format!("status = '{status}'")])
    };
    let all = match source {
        Source::Driven => vec![among("runs_by_driver", "driver IS NOT NULL")],
        Source::Status(status) => with_status(status)
            .map(|part| among("runs_by_status", &part))
            .collect(),
        Source::Untimed => vec![among(
            "runs_without_timer",
            "status = 'paused' AND ready_at IS NULL",
        )],
        Source::Due => vec![among(
            "runs_by_readiness",
            "status = 'paused' AND ready_at <= :now",
        )],
        Source::NotDue => vec![among(
            "runs_by_readiness",
            "status = 'paused' AND ready_at > :now",
        )],
        Source::Old(status) => {
            let old = |part| {
                among(
                    "runs_by_age",
                    &format!("{part} AND driver IS NULL AND updated < :before"),
                )
            };
            with_status(status).map(old).collect()
        }
        Source::Group => vec![among(
            "runs_by_group",
            "group_name = :group AND group_name != ''",
        )],
        Source::Tag(_) => vec![
            "tags INDEXED BY tags_by_value CROSS JOIN runs ON runs.run = tags.run
             WHERE tags.flow = :flow AND tags.key = :key AND value = :value"
                .to_owned(),
        ],
    };
    all.into_iter().map(|sql| Part { source, sql }).collect()
}

impl Db {
    /// The rows of the runs that match, in the query's order.
    pub(super) fn matching(&self, query: &Query) -> Result<Vec<i64>, Fault> {
        let parts = |way: Vec<Source>| Vec::from_iter(way.into_iter().flat_map(parts_of));
        let ways = Vec::from_iter(ways(query).into_iter().map(parts));
        let mut most_rows = match ways.len() {
            1 => usize::MAX,
            _ => query.limit.unwrap_or(0).max(16),
        };
        loop {
            most_rows = most_rows.saturating_mul(4);
            for way in &ways {
                if let Some(mut found) = self.matching_by(way, most_rows, query)? {
                    found.sort_unstable();
                    found.dedup();
                    if query.newest_first {
                        found.reverse();
                    }
                    found.truncate(query.limit.unwrap_or(usize::MAX));
                    return Ok(found);
                }
            }
        }
    }

    /// The first matches in each part, or `None` if one needs more than `most_rows` rows read.
    fn matching_by(
        &self,
        way: &[Part],
        most_rows: usize,
        query: &Query,
    ) -> Result<Option<Vec<i64>>, Fault> {
        // Counting rows is much quicker than reading them.
        let ends_early = |part: &Part| query.limit.is_some() && part.source.is_in_order();
        if let Ok(most_rows) = i64::try_from(most_rows) {
            for part in way.iter().filter(|part| !ends_early(part)) {
                let sql = format!("SELECT 1 FROM {} LIMIT 1 OFFSET :most", part.sql);
                let mut statement = self.bound(&sql, part.source, query)?;
                statement.raw_bind_parameter(":most", most_rows)?;
                if statement.raw_query().next()?.is_some() {
                    return Ok(None);
                }
            }
        }
        let mut all = Vec::new();
        for part in way {
            let Some(found) = self.matching_in(part, most_rows, query)? else {
                return Ok(None);
            };
            all.extend(found);
        }
        Ok(Some(all))
    }

    fn matching_in(
        &self,
        part: &Part,
        mut most_rows: usize,
        query: &Query,
    ) -> Result<Option<Vec<i64>>, Fault> {
        let (beyond, order, start) = match query.newest_first {
            true => ("<", "DESC", i64::MAX),
            false => (">", "ASC", i64::MIN),
        };
        let mut other_tags = query.tags.clone();
        let number = match part.source {
            Source::Tag(tag) => {
                other_tags.remove(tag);
                "tags.run"
            }
            _ => "run",
        };
        let sql = format!(
            "SELECT {COLUMNS} FROM {} AND {number} {beyond} :after ORDER BY {number} {order}",
            part.sql
        );
        let mut statement = self.bound(&sql, part.source, query)?;
        statement.raw_bind_parameter(":after", query.after.unwrap_or(start))?;
        let (mut rows, mut found) = (statement.raw_query(), Vec::new());
        while found.len() < query.limit.unwrap_or(usize::MAX)
            && let Some(columns) = rows.next()?
        {
            if most_rows == 0 {
                return Ok(None);
            }
            most_rows -= 1;
            if self.matches(columns, query, &other_tags)? {
                found.push(columns.get(1)?);
            }
        }
        Ok(Some(found))
    }

    /// A statement with the parameters of its source.
    fn bound(
        &self,
        sql: &str,
        source: Source,
        query: &Query,
    ) -> Result<CachedStatement<'_>, Fault> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let tag = match source {
            Source::Tag(tag) => query.tags.get(tag),
            _ => None,
        };
        let parameters = named_params! {
            ":flow": &*query.flow,
            ":now": self.clock.now(),
            ":before": query.updated_before.map(to_nanos),
            ":group": query.group,
            ":key": tag.map(|(key, _)| key),
            ":value": tag.map(|(_, value)| value),
        };
        for (name, value) in parameters {
            if let Some(index) = statement.parameter_index(name)? {
                statement.raw_bind_parameter(index, value)?;
            }
        }
        Ok(statement)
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
