//! Finding runs, and reading how one stands.

use std::collections::BTreeMap;

use pocketflow_core::base::Error;

use super::handle::{Inspector, name};
use crate::backend::Query;
use crate::rules::Condition;
use crate::saved::RunInfo;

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

/// Some runs of one flow, newest first.
#[derive(Clone, Default)]
pub struct Filter {
    pub flow: String,
    /// One of `STATUSES`.
    pub status: Option<String>,
    pub tags: Vec<(String, String)>,
    /// The `cursor` of the run before the first.
    pub after: Option<i64>,
    pub limit: usize,
}

impl Filter {
    fn query(&self) -> Query {
        let known = STATUSES.into_iter().zip(CONDITIONS);
        let wanted = known.filter(|(status, _)| self.status.as_deref() == Some(status));
        Query {
            flow: self.flow.as_str().into(),
            conditions: wanted.map(|(_, condition)| condition).collect(),
            tags: self.tags.clone(),
            group: None,
            updated_before: None,
            limit: Some(self.limit),
            after: self.after,
            newest_first: true,
        }
    }
}

/// What `RunInfo` leaves out.
#[derive(Default)]
pub struct Details {
    /// The path and the message of its failure, or of the refusal of an answer or an edit.
    pub trouble: Option<(String, String)>,
    pub budget: BTreeMap<String, u64>,
    /// It grows whenever the run records something, and is 0 if the run has no recording.
    pub recorded: i64,
}

impl Inspector {
    pub fn find(&self, filter: &Filter) -> Result<Vec<RunInfo>, Error> {
        self.wait(self.viewer.find(filter.query()))
    }

    /// It stops at the filter's limit.
    pub fn count(&self, filter: &Filter) -> Result<usize, Error> {
        self.wait(self.viewer.count(filter.query()))
    }

    /// The ids that contain `part`, among the newest runs of the store.
    pub fn search(&self, flow: &str, part: &str, limit: u16) -> Result<Vec<String>, Error> {
        self.wait(self.viewer.search(flow.into(), part.into(), limit.into()))
    }

    pub fn info(&self, flow: &str, id: &str) -> Result<RunInfo, Error> {
        self.wait(self.viewer.info(name(flow, id)))
    }

    pub fn details(&self, flow: &str, id: &str) -> Result<Details, Error> {
        let details = self.wait(self.viewer.details(name(flow, id)))?;
        Ok(Details {
            trouble: details
                .trouble
                .map(|failure| (failure.path, failure.message)),
            budget: details.budget,
            recorded: details.recording_end,
        })
    }
}
