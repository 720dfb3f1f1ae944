//! How often a run has visited each node and taken each way. It takes a run's whole history, so
//! it is made a part at a time and kept for the runs that were last looked at.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use crate::http::Request;
use crate::paths::{EDIT, takes_part};
use crate::problem::Problem;
use crate::source::{RunName, Source, Step};

const KEPT_RUNS: usize = 8;
const STEPS_PER_REQUEST: u64 = 10_000;
const VISITS_AROUND: usize = 6;

#[derive(Default)]
pub(super) struct Tallies(Mutex<VecDeque<Tally>>);

struct Tally {
    run: RunName,
    /// It tells a run from a deleted one with the same id.
    created: Value,
    next_step: u64,
    is_complete: bool,
    last_path: Option<String>,
    nodes: BTreeMap<String, Visits>,
}

#[derive(Default)]
struct Visits {
    steps: Vec<u64>,
    actions: BTreeMap<String, u64>,
    followers: BTreeMap<String, u64>,
}

impl Tally {
    fn add(&mut self, step: Step) {
        if step.number == 0 || step.path == EDIT {
            return;
        }
        let before = self.last_path.replace(step.path.clone());
        if let Some(before) = before.and_then(|path| self.nodes.get_mut(&path)) {
            *before.followers.entry(step.path.clone()).or_default() += 1;
        }
        let visits = self.nodes.entry(step.path).or_default();
        visits.steps.push(step.number);
        if let Some(action) = step.action {
            *visits.actions.entry(action).or_default() += 1;
        }
    }
}

impl Tallies {
    /// Brings a run's tally nearer to its last step, and reads it.
    fn with(
        &self,
        source: &dyn Source,
        run: &RunName,
        read: impl FnOnce(&Tally) -> Value,
    ) -> Result<Value, Problem> {
        let mut info = source.run(run)?;
        let (created, end) = (
            info["created"].take(),
            info["steps"].as_u64().unwrap_or_default() + 1,
        );
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let at = kept
            .iter()
            .position(|tally| tally.run == *run && tally.created == created);
        let mut tally = at.and_then(|at| kept.remove(at)).unwrap_or_else(|| Tally {
            run: run.clone(),
            created,
            next_step: info["first_step"].as_u64().unwrap_or_default(),
            is_complete: false,
            last_path: None,
            nodes: BTreeMap::new(),
        });
        let numbers = tally.next_step..end.min(tally.next_step + STEPS_PER_REQUEST);
        if !numbers.is_empty() {
            tally.next_step = numbers.end;
            source
                .history(run, numbers)?
                .into_iter()
                .for_each(|step| tally.add(step));
        }
        tally.is_complete = tally.next_step >= end;
        let value = read(&tally);
        kept.push_front(tally);
        kept.truncate(KEPT_RUNS);
        Ok(value)
    }

    pub(super) fn totals(&self, source: &dyn Source, run: &RunName) -> Result<Value, Problem> {
        self.with(source, run, |tally| {
            let nodes = tally.nodes.iter().map(|(path, visits)| {
                json!({ "path": path, "count": visits.steps.len(), "actions": visits.actions, "followers": visits.followers })
            });
            json!({ "nodes": Value::from_iter(nodes), "last_path": tally.last_path, "is_complete": tally.is_complete })
        })
    }

    /// The steps of one `node`: how many there are, and those `near` a step or else the last.
    pub(super) fn visits(
        &self,
        source: &dyn Source,
        run: &RunName,
        request: &Request,
    ) -> Result<Value, Problem> {
        let node: String = request.required("node")?;
        let near = request.optional("near")?.unwrap_or(u64::MAX);
        self.with(source, run, |tally| {
            let own = tally
                .nodes
                .iter()
                .filter(|(path, _)| takes_part(&node, path));
            let mut steps =
                Vec::from_iter(own.flat_map(|(_, visits)| visits.steps.iter().copied()));
            steps.sort_unstable();
            let at = steps.partition_point(|step| *step < near);
            let around =
                &steps[at.saturating_sub(VISITS_AROUND)..steps.len().min(at + VISITS_AROUND + 1)];
            json!({
                "count": steps.len(),
                "first": steps.first(),
                "last": steps.last(),
                "around": around,
                "is_complete": tally.is_complete,
            })
        })
    }
}
