//! The file of a recording as a source. It has one run and no states.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use pocketflow::__private::inspect::{Entry, Inspector, contents};
use pocketflow::Recording;
use serde_json::{Value, json};

use super::interface::{RunName, Source, Step};
use crate::paths::outer_paths;
use crate::problem::Problem;

pub(super) struct RecordingFile {
    path: PathBuf,
    graph: Option<String>,
    steps: Vec<Step>,
    spent: BTreeMap<String, u64>,
}

impl RecordingFile {
    pub(super) fn load(path: &Path) -> Result<Self, String> {
        let (graph, entries) = contents(&Recording::load(path).map_err(|error| error.to_string())?);
        let mut spent = BTreeMap::<String, u64>::new();
        for (name, amount) in entries.iter().flat_map(|entry| &entry.spent) {
            let total = spent.entry(name.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
        let (path, steps) = (path.to_owned(), into_steps(entries));
        Ok(Self {
            path,
            graph,
            steps,
            spent,
        })
    }
}

/// An entry begins a step, unless it is a later try or is inside another.
fn into_steps(entries: Vec<Entry>) -> Vec<Step> {
    let (mut steps, mut latest) = (Vec::<Step>::new(), HashMap::<String, usize>::new());
    for entry in entries {
        let outer = outer_paths(&entry.path);
        let retried = (entry.attempt > 1).then_some(entry.path.as_str());
        let at = outer
            .chain(retried)
            .find_map(|path| latest.get(path).copied());
        let at = at.unwrap_or_else(|| {
            latest.insert(entry.path.clone(), steps.len());
            steps.push(Step {
                number: steps.len() as u64 + 1,
                path: entry.path.clone(),
                action: None,
                since: Some(entry.began),
                saved: None,
                entries: Vec::new(),
            });
            steps.len() - 1
        });
        let step = &mut steps[at];
        if entry.path == step.path {
            step.action.clone_from(&entry.action);
            step.saved = Some(entry.began + entry.took.unwrap_or_default());
        }
        step.entries.push(entry);
    }
    steps
}

impl Source for RecordingFile {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn store(&self) -> Option<&Inspector> {
        None
    }

    fn flows(&self) -> Result<Vec<String>, Problem> {
        Ok(Vec::new())
    }

    fn graph(&self, _: &str) -> Result<Option<String>, Problem> {
        Ok(self.graph.clone())
    }

    fn run(&self, _: &RunName) -> Result<Value, Problem> {
        let (first, last) = (self.steps.first(), self.steps.last());
        let unended = last.filter(|step| step.action.is_none());
        let failed =
            unended.and_then(|step| step.entries.iter().rfind(|entry| entry.error.is_some()));
        Ok(json!({
            "id": self.path.file_name().unwrap_or_default().to_string_lossy(),
            "status": { "kind": "recording" },
            "node": unended.map_or("", |step| &step.path),
            "questions": [],
            "steps": self.steps.len(),
            "last": self.steps.len(),
            "created": first.and_then(|step| step.since),
            "updated": last.and_then(|step| step.saved),
            "tags": {},
            "spent": self.spent,
            "budget": {},
            "trouble": failed.map(|entry| json!({ "path": entry.path, "message": entry.error })),
            "recorded": 1,
        }))
    }

    fn history(&self, run: &RunName, numbers: Range<u64>) -> Result<Vec<Step>, Problem> {
        self.steps(run, numbers)
    }

    fn steps(&self, _: &RunName, numbers: Range<u64>) -> Result<Vec<Step>, Problem> {
        let steps = self
            .steps
            .iter()
            .filter(|step| numbers.contains(&step.number));
        Ok(steps.cloned().collect())
    }

    fn recording(&self, _: &RunName) -> Result<String, Problem> {
        std::fs::read_to_string(&self.path)
            .map_err(|cause| Problem::missing(format!("cannot read {}: {cause}", self.name())))
    }
}
