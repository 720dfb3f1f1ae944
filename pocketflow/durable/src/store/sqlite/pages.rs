//! The inspector's reads, each of which takes only a part of a large store or a long run.

use std::cmp::Reverse;
use std::ops::Range;

use super::db::Db;
use super::runs::{Row, id};
use super::steps::{Link, missing_step};
use super::story::story_row;
use crate::backend::viewer::{Details, GroupQueue, IdOrder, RowOfStep};
use crate::backend::{Query, StoryPage, StoryRow};
use crate::rules::{RunName, Standing};
use crate::saved::{RecordingRow, RunInfo, SavedStep, Stage};
use crate::store::fault::Fault;
use crate::store::stage::stage_from_text;

impl Db {
    pub(super) fn flows(&self) -> Result<Vec<String>, Fault> {
        // It hops through the index from one flow to the next. Version 1 kept no table of them.
        let sql = "WITH RECURSIVE names (name) AS (
                       SELECT min(flow) FROM runs
                       UNION ALL SELECT (SELECT min(flow) FROM runs WHERE flow > name) FROM names WHERE name IS NOT NULL)
                   SELECT name FROM names WHERE name IS NOT NULL UNION SELECT flow FROM flows ORDER BY 1";
        self.map_rows(sql, [], |row| Ok(row.get(0)?))
    }

    pub(super) fn graph(&self, flow: &str) -> Result<Option<String>, Fault> {
        self.value("SELECT graph FROM flows WHERE flow = ?", [flow])
    }

    pub(super) fn matching_in_flows(
        &self,
        flows: Vec<String>,
        mut query: Query,
    ) -> Result<Vec<i64>, Fault> {
        let mut found = Vec::new();
        for flow in flows {
            query.flow = flow.into();
            found.extend(self.matching(&query)?);
        }
        found.sort_unstable_by_key(|run| Reverse(*run));
        found.truncate(query.limit.unwrap_or(usize::MAX));
        Ok(found)
    }

    pub(super) fn listed(
        &self,
        flows: &[String],
        query: &Query,
        among: Vec<i64>,
    ) -> Result<Vec<(RunInfo, Details)>, Fault> {
        let mut listed = Vec::new();
        for run in among {
            if Some(listed.len()) == query.limit {
                break;
            }
            let flow = self.value("SELECT flow FROM runs WHERE run = ?", [run])?;
            if let Some(flow) = flow.filter(|flow| flows.contains(flow))
                && self.still_matches(run, query)?
            {
                listed.extend(self.at_row(run, |columns| {
                    let details = match self.decode(columns).and_then(|row| self.details(row)) {
                        Err(Fault::Damaged(_)) => Details {
                            flow: String::clone(&flow),
                            ..Details::default()
                        },
                        details => details?,
                    };
                    Ok((self.info_of(columns)?, details))
                })?);
            }
        }
        Ok(listed)
    }

    pub(super) fn ids(&self, order: IdOrder, limit: i64) -> Result<Vec<(String, i64)>, Fault> {
        let read = |row: &rusqlite::Row<'_>| Ok((id(row)?, row.get(1)?));
        match order {
            IdOrder::NewestFirst(before) => {
                let sql = "SELECT id, run FROM runs WHERE run < ? ORDER BY run DESC LIMIT ?";
                self.map_rows(sql, (before, limit), read)
            }
            // The index of ids begins with the flow.
            IdOrder::ById(id, run) => {
                let sql = "SELECT id, run FROM runs WHERE flow = ?1 AND id >= ?2 AND (id > ?2 OR run > ?3) ORDER BY id LIMIT ?4";
                let mut found = Vec::new();
                for flow in self.flows()? {
                    found.extend(self.map_rows(sql, (flow, &id, run, limit), read)?);
                }
                found.sort_unstable();
                found.truncate(limit as usize);
                Ok(found)
            }
        }
    }

    pub(super) fn queues(&self, places: Range<i64>) -> Result<Vec<GroupQueue>, Fault> {
        let sql = r#"SELECT flow, group_name, count(*), count(*) FILTER (WHERE failure LIKE '["incompatible"%'), min(ready_at)
                     FROM runs INDEXED BY runs_by_turn WHERE ready_at IS NOT NULL AND (status = 'ready' OR ready_at <= ?) AND driver IS NULL
                     GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT ? OFFSET ?"#;
        self.map_rows(
            sql,
            (self.clock.now(), places.end - places.start, places.start),
            |row| {
                let (flow, group, runs, misfits, since) = row.try_into()?;
                Ok(GroupQueue {
                    flow,
                    group,
                    runs,
                    misfits,
                    since,
                })
            },
        )
    }

    pub(super) fn details(&self, row: Row) -> Result<Details, Fault> {
        let sql = "SELECT flow, forked_from FROM runs WHERE run = ?";
        let (flow, forked_from) = self.rows(sql, [row.number])?.pop().unwrap_or_default();
        let header = row.run.header;
        Ok(Details {
            flow,
            key: Some(row.key),
            trouble: match row.standing {
                Standing::Failed(failure) => Some(failure),
                _ => header.refusal,
            },
            lease: header.driver.map(|_| header.lease),
            budget: self.amounts(row.number)?.1,
            first_step: self.first_kept_step(row.number)?,
            forked_from,
        })
    }

    pub(super) fn event_rows(
        &self,
        name: &RunName,
        numbers: Range<i64>,
    ) -> Result<Vec<StoryRow>, Fault> {
        let sql = "SELECT number, step, lines FROM events WHERE run = ? AND number >= ? AND number < ? ORDER BY number LIMIT ?";
        let parameters = (
            self.run(name)?.number,
            numbers.start,
            numbers.end,
            StoryPage::ROWS as i64,
        );
        self.map_rows(sql, parameters, story_row)
    }

    pub(super) fn page_of_steps(
        &self,
        name: &RunName,
        numbers: Range<i64>,
    ) -> Result<Vec<(SavedStep, Stage)>, Fault> {
        let with_stage = |Link { row, step, .. }| {
            let stage: Option<String> =
                self.value("SELECT stage FROM steps WHERE step = ?", [row])?;
            Ok((step, stage_from_text(&stage.ok_or_else(missing_step)?)?))
        };
        let links = self.links(
            &self.run(name)?,
            numbers.start..=numbers.end.saturating_sub(1),
        )?;
        links.into_iter().map(with_stage).collect()
    }

    pub(super) fn window_of_recording(
        &self,
        name: &RunName,
        numbers: Range<i64>,
        readable: bool,
    ) -> Result<Vec<RowOfStep>, Fault> {
        let sql = "SELECT number, restarts, lines, step FROM tape WHERE run = ?1 AND number < ?3 AND number >= iif(?4, ifnull((
                       SELECT number FROM tape WHERE run = ?1 AND number <= ?2 AND restarts ORDER BY number DESC LIMIT 1), 0), ?2)
                   ORDER BY number";
        let parameters = (self.run(name)?.number, numbers.start, numbers.end, readable);
        self.map_rows(sql, parameters, |row| {
            let (number, restarts, lines, step) = row.try_into()?;
            Ok((
                RecordingRow {
                    number,
                    restarts,
                    lines,
                },
                step,
            ))
        })
    }
}
