//! What the page needs of a store or a recording.

use std::ops::Range;

use pocketflow::__private::inspect::{Entry, Inspector};
use pocketflow::Recording;
use serde_json::Value;

use crate::graph::Graph;
use crate::problem::Problem;

#[derive(Clone, PartialEq)]
pub struct RunName {
    pub flow: String,
    pub id: String,
}

/// A step that was saved, or the one that a run stands at. Times are the seconds since 1970.
#[derive(Clone)]
pub struct Step {
    pub number: u64,
    pub path: String,
    pub action: Option<String>,
    /// When the step before it was saved. A run's first row has none: it is where the run began.
    pub since: Option<f64>,
    pub saved: Option<f64>,
    pub entries: Vec<Entry>,
}

/// When an entry ended, or else began.
pub fn end(entry: &Entry) -> f64 {
    entry.began + entry.took.unwrap_or_default()
}

pub trait Source: Send + Sync {
    fn name(&self) -> String;

    /// Only a store has lists of runs and states, and can be changed.
    fn store(&self) -> Option<&Inspector>;

    fn flows(&self) -> Result<Vec<String>, Problem>;

    fn graph(&self, flow: &str) -> Result<Graph, Problem>;

    /// What [`describe`](super::describe) gives, with `recorded` and the number of its `last` step,
    /// which may be the one that it stands at.
    fn run(&self, run: &RunName) -> Result<Value, Problem>;

    /// The saved steps with these numbers, perhaps without entries.
    fn history(&self, run: &RunName, numbers: Range<u64>) -> Result<Vec<Step>, Problem>;

    /// The steps with these numbers, and their entries.
    fn steps(&self, run: &RunName, numbers: Range<u64>) -> Result<Vec<Step>, Problem>;

    fn recording(&self, run: &RunName) -> Result<Recording, Problem>;
}
