//! The file of a recording as a source. It has one run and no states.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use pocketflow::__private::inspect::{Entry, Inspector, contents};
use pocketflow::Recording;
use serde_json::{Value, json};

use super::interface::{RunName, Source, Step, end};
use crate::graph::Graph;
use crate::paths::outer_paths;
use crate::problem::{Problem, shortened};

pub(super) struct RecordingFile {
    path: PathBuf,
    recording: Recording,
    graph: Graph,
    steps: Vec<Step>,
    spent: BTreeMap<String, u64>,
}

impl RecordingFile {
    pub(super) fn load(path: &Path) -> Result<Self, String> {
        let recording = Recording::load(path).map_err(|error| error.to_string())?;
        let (graph, entries) = contents(&recording);
        let graph = Graph::parse(graph.as_deref());
        let mut spent = BTreeMap::<String, u64>::new();
        for (name, amount) in entries.iter().flat_map(|entry| &entry.spent) {
            let total = spent.entry(name.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
        let (path, steps) = (path.to_owned(), into_steps(entries, &graph));
        Ok(Self {
            path,
            recording,
            graph,
            steps,
            spent,
        })
    }
}

/// Makes the steps that a store would have. An entry begins one, unless it is a later try, is inside
/// another, or is of the fan-out that is under way.
fn into_steps(entries: Vec<Entry>, graph: &Graph) -> Vec<Step> {
    let fan_outs = HashMap::<_, _>::from_iter(graph.branches());
    let (mut steps, mut latest) = (Vec::<Step>::new(), HashMap::<String, usize>::new());
    for entry in entries {
        let own = entry.path.as_str();
        let fan_out = outer_paths(own)
            .chain([own])
            .find_map(|path| fan_outs.get(path));
        let path = fan_out.map_or(own, String::as_str);
        let under_way = steps.last().filter(|last| last.path == path);
        let is_fan_out = fan_out.is_some() || fan_outs.values().any(|it| it == own);
        let goes_on = (entry.attempt > 1 || (is_fan_out && under_way.is_some())).then_some(path);
        let at = outer_paths(path)
            .chain(goes_on)
            .find_map(|path| latest.get(path).copied());
        let at = at.unwrap_or_else(|| {
            latest.insert(path.to_owned(), steps.len());
            steps.push(Step {
                number: steps.len() as u64 + 1,
                path: path.to_owned(),
                action: None,
                since: Some(entry.began),
                saved: None,
                entries: Vec::new(),
            });
            steps.len() - 1
        });
        steps[at].entries.push(entry);
    }
    for step in &mut steps {
        let own = step.entries.iter().rfind(|entry| entry.path == step.path);
        // A fan-out has an entry of its own only if it leaves by another edge than the usual one.
        step.action = match own {
            Some(own) => own.action.clone(),
            None => is_whole(step).then(|| "default".into()),
        };
        let ends = step.entries.iter().map(end);
        step.saved = ends.reduce(f64::max);
    }
    if let Some(last) = steps.last_mut().filter(|last| last.action.is_none()) {
        last.saved = None;
    }
    steps
}

/// Whether all the work in a step has come to an end, and none of it has failed the step.
fn is_whole(step: &Step) -> bool {
    let has_ended = |entry: &Entry| entry.took.is_some() && entry.status.is_none();
    step.entries.iter().all(has_ended) && failure(step).is_none()
}

/// The innermost failure in a step that was neither tried again nor kept by the work around it.
fn failure(step: &Step) -> Option<&Entry> {
    let last_tries =
        HashMap::<_, _>::from_iter(step.entries.iter().map(|it| (it.path.as_str(), it)));
    let has_ended = |path: &str| last_tries.get(path).is_some_and(|it| it.action.is_some());
    let failed = last_tries.values().filter(|it| {
        it.error.is_some()
            && it.status.is_none()
            && !outer_paths(&it.path).chain([&*it.path]).any(has_ended)
    });
    // Other work may be between two tries as the run fails, and its error is older.
    let last = failed.clone().max_by(|a, b| end(a).total_cmp(&end(b)))?;
    let inside = failed.filter(|it| outer_paths(&it.path).any(|outer| outer == last.path));
    inside
        .max_by(|a, b| end(a).total_cmp(&end(b)))
        .or(Some(last))
        .copied()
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

    fn graph(&self, _: &str) -> Result<Graph, Problem> {
        Ok(Graph(self.graph.0.clone()))
    }

    fn run(&self, _: &RunName) -> Result<Value, Problem> {
        let (first, last) = (self.steps.first(), self.steps.last());
        let unended = last.filter(|step| step.action.is_none());
        let trouble = unended.and_then(failure).map(
            |entry| json!({ "path": entry.path, "message": entry.error.as_deref().map(shortened) }),
        );
        let ends = last.into_iter().flat_map(|step| &step.entries);
        Ok(json!({
            "id": self.path.file_name().unwrap_or_default().to_string_lossy(),
            "status": { "kind": "recording" },
            "node": unended.map_or("", |step| &step.path),
            "questions": [],
            "inbox": [],
            "steps": self.steps.len() - usize::from(unended.is_some()),
            "last": self.steps.len(),
            "created": first.and_then(|step| step.since),
            "updated": ends.map(end).reduce(f64::max),
            "tags": {},
            "spent": self.spent,
            "budget": {},
            "trouble": trouble,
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

    fn recording(&self, _: &RunName) -> Result<Recording, Problem> {
        Ok(self.recording.clone())
    }
}
