//! A store as a source.

use std::ops::Range;
use std::time::SystemTime;

use pocketflow::__private::inspect::Inspector;
use pocketflow::{ErrorKind, SavedStep, Status};
use serde_json::{Value, json};

use super::interface::{RunName, Source, Step};
use super::matching::share_out;
use crate::problem::Problem;

fn seconds(time: SystemTime) -> f64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64()
}

fn step(saved: &SavedStep, before: Option<&SavedStep>) -> Step {
    Step {
        number: saved.number,
        path: saved.path.clone(),
        action: Some(saved.action.clone()),
        since: before.map(|before| seconds(before.time)),
        saved: Some(seconds(saved.time)),
        entries: Vec::new(),
    }
}

/// The path of the step that an unfinished run stands at. A node with no flow around it has none.
fn pending(status: &Status, node: &str) -> Option<String> {
    (*status != Status::Finished).then(|| node.to_owned())
}

impl Source for Inspector {
    fn name(&self) -> String {
        self.name()
    }

    fn store(&self) -> Option<&Inspector> {
        Some(self)
    }

    fn flows(&self) -> Result<Vec<String>, Problem> {
        Ok(self.flows()?)
    }

    fn graph(&self, flow: &str) -> Result<Option<String>, Problem> {
        Ok(self.graph(flow)?)
    }

    fn run(&self, RunName { flow, id }: &RunName) -> Result<Value, Problem> {
        let info = self.info(flow, id)?;
        let details = match (self.details(flow, id), &info.status) {
            // A damaged run reads as failed, and its message tells of the damage.
            (Err(error), Status::Failed { .. }) if error.kind() == ErrorKind::Store => {
                Default::default()
            }
            (details, _) => details?,
        };
        let mut run = json!(info);
        run["last"] = (info.steps + u64::from(pending(&info.status, &info.node).is_some())).into();
        run["trouble"] = json!(
            details
                .trouble
                .map(|(path, message)| json!({ "path": path, "message": message }))
        );
        (run["budget"], run["recorded"]) = (json!(details.budget), details.recorded.into());
        Ok(run)
    }

    fn history(&self, run: &RunName, numbers: Range<u64>) -> Result<Vec<Step>, Problem> {
        let rows = self.steps(&run.flow, &run.id, numbers)?;
        Ok(rows.iter().map(|row| step(&row.saved, None)).collect())
    }

    fn steps(
        &self,
        RunName { flow, id }: &RunName,
        numbers: Range<u64>,
    ) -> Result<Vec<Step>, Problem> {
        let info = self.info(flow, id)?;
        // The row before a step has its beginning and its keys. Rows saved since `info` are left out.
        let wanted = numbers.start.saturating_sub(1)..numbers.end.min(info.steps + 1);
        let rows = self.steps(flow, id, wanted)?;
        let (mut steps, mut units) = (Vec::new(), Vec::new());
        for (at, row) in rows
            .iter()
            .enumerate()
            .filter(|(_, row)| numbers.contains(&row.saved.number))
        {
            let before = at.checked_sub(1).map(|before| &rows[before]);
            steps.push(step(&row.saved, before.map(|before| &before.saved)));
            units.push(before.map(|before| before.next_units()).unwrap_or_default());
        }
        if let (Some(path), Some(last)) = (pending(&info.status, &info.node), rows.last())
            && numbers.contains(&(info.steps + 1))
        {
            steps.push(Step {
                number: info.steps + 1,
                path,
                action: None,
                since: Some(seconds(last.saved.time)),
                saved: None,
                entries: Vec::new(),
            });
            units.push(last.next_units());
        }
        if let (Some(first), Some(last)) = (steps.first(), steps.last()) {
            let since = first.since.filter(|_| first.number > 1);
            let until = last.saved.filter(|_| last.number < info.steps);
            share_out(self.entries(flow, id, since, until)?, &mut steps, &units);
        }
        Ok(steps)
    }

    fn recording(&self, run: &RunName) -> Result<String, Problem> {
        Ok(self.recording(&run.flow, &run.id)?)
    }
}
