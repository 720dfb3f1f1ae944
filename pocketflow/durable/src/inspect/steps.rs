//! Pages of a run's history, and its states.

use std::ops::Range;

use pocketflow_core::base::{Error, ErrorKind, Key, saved_names};

use super::handle::{Inspector, name};
use crate::saved::{SavedStep, Stage};

/// A saved step. A run's first is its start, or the step that it was forked from.
pub struct Step {
    pub saved: SavedStep,
    run_key: Key,
    stage: Stage,
}

impl Step {
    /// The keys that the next step's entries have as their `unit`, unless its node was renamed.
    pub fn next_units(&self) -> Vec<u128> {
        let Stage::Before(position, _) = &self.stage else {
            return Vec::new();
        };
        let Some(((last, visit), outer)) = position.split_last() else {
            return Vec::new();
        };
        let inside =
            |flow: Key, (name, visit): &(String, u64)| flow.derive(name.as_bytes(), *visit);
        let flow = outer.iter().fold(self.run_key.derive(b"", 0), inside);
        let names = saved_names(last).chain([last.as_str()]);
        let keys = names.map(|name| flow.derive(name.as_bytes(), *visit));
        keys.map(|key| u128::from_be_bytes(key.to_bytes()))
            .collect()
    }
}

impl Inspector {
    /// Those of the steps with these numbers that the run has, oldest first.
    pub fn steps(&self, flow: &str, id: &str, numbers: Range<u64>) -> Result<Vec<Step>, Error> {
        let run_key = self.wait(self.viewer.details(name(flow, id)))?.key;
        let run_key = run_key.expect("only a list lacks it");
        let [start, end] = [numbers.start, numbers.end].map(|n| n.try_into().unwrap_or(i64::MAX));
        let steps = self.wait(self.viewer.steps(name(flow, id), start..end))?;
        let step = |(saved, stage)| Step {
            saved,
            run_key,
            stage,
        };
        Ok(steps.into_iter().map(step).collect())
    }

    /// The state after a step, as JSON.
    pub fn state(&self, flow: &str, id: &str, step: u64) -> Result<String, Error> {
        let run = name(flow, id);
        let state = self.wait(self.viewer.state(run.clone(), step))?;
        String::from_utf8(state.bytes).map_err(|cause| {
            run.error(ErrorKind::Store, "has a damaged state")
                .because(cause)
        })
    }
}
