//! Asking a store about many runs.

use std::sync::Arc;
use std::time::SystemTime;

use crate::rules::time::to_nanos;
use crate::rules::{Condition, Filter};

#[derive(Clone, Default)]
pub(crate) struct Query {
    pub(crate) flow: Arc<str>,
    /// A run must be in one of these, unless there are none.
    pub(crate) conditions: Vec<Condition>,
    /// A run must have all of these.
    pub(crate) tags: Vec<(String, String)>,
    /// An empty name stands for the runs that have no group.
    pub(crate) group: Option<String>,
    pub(crate) updated_before: Option<SystemTime>,
    pub(crate) limit: Option<usize>,
    /// A run's number. Runs are numbered as they are made, and no number is used twice.
    pub(crate) after: Option<i64>,
    pub(crate) newest_first: bool,
}

impl Query {
    /// The parts of it that a run may cease to match. It must name its `conditions`.
    pub(crate) fn filter(&self) -> Filter {
        Filter {
            conditions: self.conditions.clone(),
            tags: self.tags.clone(),
            group: self.group.clone(),
            updated_before: self.updated_before.map(to_nanos),
        }
    }

    pub(crate) fn wants(&self, condition: Condition) -> bool {
        self.conditions.is_empty() || self.conditions.contains(&condition)
    }
}
