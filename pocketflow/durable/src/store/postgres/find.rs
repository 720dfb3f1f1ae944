//! Requests about many runs: queries and purges.

use std::sync::Arc;

use serde_json::{Value, json};

use super::client::{Client, Length, News, PATIENCE};
use super::fields::Fields;
use super::rows::{amounts_of, gates_of, tags_of};
use super::runs::{name_to_json, standing_of};
use crate::backend::{Condition, Query, RunName, Standing};
use crate::saved::{RunInfo, Status, Waits};
use crate::store::clock::{to_nanos, to_time};
use crate::store::fault::Fault;
use crate::store::refusals;
use crate::store::stage::stage_from_text;

const RUNS_PER_PURGE: usize = 512;

const CONDITIONS: [(Condition, &str); 6] = [
    (Condition::Running, "running"),
    (Condition::Ready, "ready"),
    (Condition::Paused, "paused"),
    (Condition::Finished, "finished"),
    (Condition::Failed, "failed"),
    (Condition::Cancelled, "cancelled"),
];

fn query_to_json(query: &Query) -> Value {
    let wanted = CONDITIONS
        .iter()
        .filter(|(condition, _)| query.wants(*condition));
    json!({
        "flow": *query.flow,
        "conditions": Value::from_iter(wanted.map(|(_, name)| *name)),
        "tags": query.tags,
        "before": query.updated_before.map(to_nanos),
        "limit": query.limit.map(|limit| limit.min(i64::MAX as usize)),
        "after": query.after,
        "newest_first": query.newest_first,
    })
}

/// `row` is from `pocketflow.glance`. A damaged run is `Failed`, with as much as can be read.
fn info_of(row: &Value) -> Result<RunInfo, Fault> {
    let mut info = RunInfo {
        id: row.text("id")?.to_owned(),
        status: Status::Running,
        node: String::new(),
        questions: Vec::new(),
        steps: row.number("last_step").unwrap_or_default(),
        created: to_time(row.number("created")?),
        updated: to_time(row.number("updated")?),
        tags: tags_of(row),
        spent: amounts_of(row, "spent").unwrap_or_default(),
        cursor: row["run"].to_string(),
    };
    if let Err(damage) = add_standing(&mut info, row) {
        let message = damage.to_string();
        info.status = Status::Failed { message };
    }
    Ok(info)
}

fn add_standing(info: &mut RunInfo, row: &Value) -> Result<(), Fault> {
    info.node = stage_from_text(row.text("stage")?)?.next_node();
    let (mut gates, now) = (gates_of(row)?, to_time(row.number("now")?));
    gates.retain(|gate| !gate.is_due(now));
    let waits = Waits::at(gates);
    info.questions.clone_from(&waits.questions);
    info.status = match standing_of(row)? {
        Standing::Ready if row["is_driven"] == true => Status::Running,
        standing => standing.into_status(|| Ok::<_, Fault>(waits))?,
    };
    Ok(())
}

impl Client {
    pub(super) async fn info(&self, run: &RunName) -> Result<RunInfo, Fault> {
        let found = self
            .values(Length::Short, "info", name_to_json(run), PATIENCE)
            .await?;
        info_of(found.first().ok_or_else(|| refusals::not_found(run))?)
    }

    pub(super) async fn find(&self, query: &Query) -> Result<Vec<RunInfo>, Fault> {
        let found = self
            .values(Length::Long, "find", query_to_json(query), PATIENCE)
            .await?;
        found.iter().map(info_of).collect()
    }

    pub(super) async fn count(&self, query: &Query) -> Result<usize, Fault> {
        let found = self
            .values(Length::Long, "count_runs", query_to_json(query), PATIENCE)
            .await?;
        found.iter().map(|row| row.number::<usize>("count")).sum()
    }

    pub(super) async fn delete_found(self: Arc<Self>, mut query: Query) -> Result<usize, Fault> {
        let (flow, id) = (Arc::clone(&query.flow), "".into());
        let any_run = RunName { flow, id };
        let (mut left, mut deleted) = (query.limit.unwrap_or(usize::MAX), 0);
        while left > 0 {
            query.limit = Some(left.min(RUNS_PER_PURGE));
            let mut call = query_to_json(&query);
            call["op"] = "purge".into();
            let page = self
                .write(Length::Long, &any_run, call, Vec::new(), News::None)
                .await?;
            let Some(last) = page["last"].as_i64() else {
                break;
            };
            query.after = Some(last);
            left = left.saturating_sub(page.number("seen")?);
            deleted += page.number::<usize>("deleted")?;
        }
        Ok(deleted)
    }
}
