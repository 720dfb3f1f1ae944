//! Whether a run that a query has found still matches it.

use super::run::{Condition, Run};

pub(crate) struct Filter {
    /// A run must be in one of these.
    pub(crate) conditions: Vec<Condition>,
    /// A run must have all of these.
    pub(crate) tags: Vec<(String, String)>,
    /// An empty name stands for the runs that have no group.
    pub(crate) group: Option<String>,
    pub(crate) updated_before: Option<i64>,
}

impl Filter {
    pub(super) fn matches(&self, run: &Run, now: i64) -> bool {
        let condition = run.header.standing_at(now).condition(run.is_driven());
        self.conditions.contains(&condition)
            && (self.tags.iter()).all(|(key, value)| run.tags.get(key) == Some(value))
            && (self.group.as_ref()).is_none_or(|group| *group == run.group)
            && (self.updated_before).is_none_or(|time| run.header.updated < time)
    }
}
