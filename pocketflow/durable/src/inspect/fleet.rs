//! What runs wait for in common: each group's queue, and each shared limit.

use std::ops::Range;

use pocketflow_core::base::Error;
use serde_json::{Value, json};

use super::handle::Inspector;
use crate::rules::shared_limit::usage;

impl Inspector {
    /// These places among the groups that have ready runs, longest queue first.
    pub fn queues(&self, places: Range<i64>) -> Result<Vec<Value>, Error> {
        let queues = self.wait(self.viewer.queues(places))?.into_iter().map(|queue| {
            let since = queue.since as f64 / 1e9;
            json!({ "flow": queue.flow, "group": queue.group, "runs": queue.runs, "misfits": queue.misfits, "since": since })
        });
        Ok(queues.collect())
    }

    /// These places among the limits that are in use, by name. A damaged one has no `usage`.
    pub fn limits(&self, places: Range<i64>) -> Result<Vec<Value>, Error> {
        let limits = self
            .wait(self.viewer.limits(places))?
            .into_iter()
            .map(|(row, state, now)| {
                // A row is named by a list of the limit's name and, under `per_group`, the group.
                let names = serde_json::from_str(&row).unwrap_or_else(|_| vec![Some(row.clone())]);
                let group = names.get(1).map(|group| group.clone().unwrap_or_default());
                json!({ "name": names.first(), "group": group, "usage": usage(&state, now) })
            });
        Ok(limits.collect())
    }
}
