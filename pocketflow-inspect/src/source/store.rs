//! A store as a source.

use std::ops::Range;
use std::time::SystemTime;

use pocketflow::__private::inspect::{Details, Inspector, Mark, seen};
use pocketflow::{ErrorKind, Recording, RunInfo, SavedStep, Status};
use serde_json::{Value, json};

use super::interface::{RunName, Source, Step};
use super::matching::share_out;
use crate::graph::Graph;
use crate::problem::{Problem, shortened};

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

/// A run as both the list and its own view show it.
pub fn describe(info: &RunInfo, details: &Details) -> Value {
    let mut run = json!(info);
    if let Status::Failed { message, .. } = &info.status {
        run["status"]["message"] = shortened(message).into();
    }
    let trouble = details.trouble.as_ref().map(|trouble| {
        json!({ "path": trouble.path, "message": shortened(&trouble.message), "is_misfit": trouble.is_misfit })
    });
    (run["flow"], run["seen"], run["trouble"]) =
        (json!(details.flow), seen(info).into(), json!(trouble));
    (run["budget"], run["first_step"]) = (json!(details.budget), details.first_step.into());
    run["forked_from"] = json!(details.forked_from);
    run["has_lost_driver"] = json!(details.names_driver && info.status == Status::Ready);
    run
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

    fn graph(&self, flow: &str) -> Result<Graph, Problem> {
        Ok(Graph::parse(self.graph(flow)?.as_deref()))
    }

    fn run(&self, RunName { flow, id }: &RunName) -> Result<Value, Problem> {
        let info = self.info(flow, id)?;
        let read =
            || Ok::<_, pocketflow::Error>((self.details(flow, id)?, self.recorded(flow, id)?));
        let (details, recorded) = match (read(), &info.status) {
            // A damaged run reads as failed, and its message tells of the damage.
            (Err(error), Status::Failed { .. }) if error.kind() == ErrorKind::Store => {
                Default::default()
            }
            (read, _) => read?,
        };
        let mut run = describe(&info, &details);
        run["last"] = (info.steps + u64::from(pending(&info.status, &info.node).is_some())).into();
        run["recorded"] = recorded.into();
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
            let mark = |step, time: Option<f64>| Some(Mark { step, time: time? });
            let after =
                mark(first.number.saturating_sub(1), first.since).filter(|_| first.number > 1);
            let until = mark(last.number, last.saved).filter(|_| last.number < info.steps);
            share_out(self.entries(flow, id, after, until)?, &mut steps, &units);
        }
        Ok(steps)
    }

    fn recording(&self, run: &RunName) -> Result<Recording, Problem> {
        Ok(self.recording(&run.flow, &run.id)?)
    }
}
