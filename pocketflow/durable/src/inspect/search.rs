//! Lists of runs over every flow, by status, tag, group and id, a page at a time.
//!
//! A search first gives the ids that begin with its text, from an index. No index has those that
//! only contain it, so it then reads all ids, newest first, a slice for each request.

use std::fmt;
use std::str::FromStr;

use pocketflow_core::base::Error;
use serde_json::{Value, json};

use super::handle::Inspector;
use super::runs::Details;
use crate::backend::Query;
use crate::backend::viewer::IdOrder;
use crate::rules::Condition;
use crate::saved::RunInfo;

/// How many ids one request reads in each order. All of the first kind may be looked up.
const IDS_BY_ID: i64 = 500;
const IDS_BY_AGE: i64 = 20_000;

/// See [`IdOrder::ById`].
const ORDERED_LETTERS: usize = 100;

/// The `kind` of each `Status`, as it is serialised.
pub const STATUSES: [&str; 6] = [
    "running",
    "ready",
    "paused",
    "failed",
    "finished",
    "cancelled",
];

const CONDITIONS: [Condition; 6] = [
    Condition::Running,
    Condition::Ready,
    Condition::Paused,
    Condition::Failed,
    Condition::Finished,
    Condition::Cancelled,
];

#[derive(Clone, Default)]
pub struct Filter {
    pub flow: Option<String>,
    /// One of `STATUSES`.
    pub status: Option<String>,
    pub tags: Vec<(String, String)>,
    /// An empty name stands for the runs that have no group.
    pub group: Option<String>,
    /// A part of an id.
    pub search: Option<String>,
    pub limit: usize,
}

/// The run after which a list goes on. It has an id while a search is among the ids that begin with its text.
pub struct Cursor(i64, Option<String>);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::fmt(&json!([self.0, self.1]), f)
    }
}

impl FromStr for Cursor {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text).map(|(run, id)| Self(run, id))
    }
}

pub struct Page {
    /// A search may give fewer than the limit, or none, though more are to come.
    pub runs: Vec<(RunInfo, Details)>,
    pub next: Option<Cursor>,
}

impl Filter {
    fn query(&self, after: Option<i64>, limit: usize) -> Query {
        let known = STATUSES.into_iter().zip(CONDITIONS);
        let wanted = known.filter(|(status, _)| self.status.as_deref() == Some(status));
        Query {
            conditions: wanted.map(|(_, condition)| condition).collect(),
            tags: self.tags.clone(),
            group: self.group.clone(),
            limit: Some(limit),
            after,
            newest_first: true,
            ..Query::default()
        }
    }
}

impl Inspector {
    pub fn find(&self, filter: &Filter, after: Option<Cursor>) -> Result<Page, Error> {
        let flows = self.flows_of(filter)?;
        let (candidates, next) = match &filter.search {
            Some(text) => self.candidates(text, after)?,
            None => {
                let query = filter.query(after.map(|cursor| cursor.0), filter.limit + 1);
                let mut runs = self.wait(self.viewer.matching(flows.clone(), query))?;
                let has_more = runs.len() > filter.limit;
                runs.truncate(filter.limit);
                let next = runs
                    .last()
                    .filter(|_| has_more)
                    .map(|run| Cursor(*run, None));
                (
                    Vec::from_iter(runs.into_iter().map(|run| Cursor(run, None))),
                    next,
                )
            }
        };
        let among = Vec::from_iter(candidates.iter().map(|run| run.0));
        let listed = self.wait(self.viewer.listed(
            flows,
            filter.query(None, filter.limit),
            among,
        ))?;
        // The candidates after a full page have not been looked at.
        let last = listed.last().filter(|_| listed.len() == filter.limit);
        let is_last = |run: &Cursor| last.is_some_and(|(info, _)| info.cursor == run.0.to_string());
        let next = candidates.into_iter().rev().skip(1).find(is_last).or(next);
        let runs = listed
            .into_iter()
            .map(|(info, details)| (info, Details::of(details)));
        Ok(Page {
            runs: runs.collect(),
            next,
        })
    }

    /// It leaves the search aside, and stops at the filter's limit.
    pub fn count(&self, filter: &Filter) -> Result<usize, Error> {
        let query = filter.query(None, filter.limit);
        Ok(self
            .wait(self.viewer.matching(self.flows_of(filter)?, query))?
            .len())
    }

    fn flows_of(&self, filter: &Filter) -> Result<Vec<String>, Error> {
        (filter.flow.clone()).map_or_else(|| self.flows(), |flow| Ok(vec![flow]))
    }

    /// The runs with `text` in their ids among the next slice, and where the slice after it begins.
    fn candidates(
        &self,
        text: &str,
        after: Option<Cursor>,
    ) -> Result<(Vec<Cursor>, Option<Cursor>), Error> {
        let start = String::from_iter(text.chars().take(ORDERED_LETTERS));
        match after.unwrap_or_else(|| Cursor(0, Some(start.clone()))) {
            Cursor(run, Some(id)) => {
                let mut ids = self.wait(self.viewer.ids(IdOrder::ById(id, run), IDS_BY_ID))?;
                ids.retain(|(id, _)| id.starts_with(&start));
                let next = match ids.get(IDS_BY_ID as usize - 1) {
                    Some((id, run)) => Cursor(*run, Some(id.clone())),
                    None => Cursor(i64::MAX, None),
                };
                let found = ids.into_iter().filter(|(id, _)| id.starts_with(text));
                Ok((
                    found.map(|(id, run)| Cursor(run, Some(id))).collect(),
                    Some(next),
                ))
            }
            Cursor(run, None) => {
                let ids = self.wait(self.viewer.ids(IdOrder::NewestFirst(run), IDS_BY_AGE))?;
                let next = ids
                    .get(IDS_BY_AGE as usize - 1)
                    .map(|(_, run)| Cursor(*run, None));
                let found = ids
                    .iter()
                    .filter(|(id, _)| id.contains(text) && !id.starts_with(text));
                Ok((found.map(|(_, run)| Cursor(*run, None)).collect(), next))
            }
        }
    }
}
