//! Requests about many runs: queries and purges.

use std::sync::Arc;

use pocketflow_core::base::Key;
use serde_json::{Value, json};
use tokio_postgres::types::Type;

use super::client::{Client, Length, News};
use super::connection::PATIENCE;
use super::fields::{Fields, escaped};
use super::job::{Action, Done, Job};
use super::rows::{Found, amounts_of, by_names, header_of, name_to_json, standing_of};
use crate::backend::Query;
use crate::rules::time::{to_nanos, to_time};
use crate::rules::{Condition, RunName, Standing};
use crate::saved::{INBOX_LENGTH, RunInfo, Status, Waits};
use crate::store::fault::Fault;
use crate::store::refusals;
use crate::store::search::{Source, ways};
use crate::store::stage::stage_from_text;

const RUNS_PER_PURGE: usize = 512;

/// What a `RunInfo` needs of a run.
pub(super) const GLANCE: &[&str] = &["stage", "open_gates", "inbox"];

/// What its `status` needs.
pub(super) const STATUS: &[&str] = &["stage", "open_gates"];

const CONDITIONS: [(Condition, &str); 6] = [
    (Condition::Running, "running"),
    (Condition::Ready, "ready"),
    (Condition::Paused, "paused"),
    (Condition::Finished, "finished"),
    (Condition::Failed, "failed"),
    (Condition::Cancelled, "cancelled"),
];

/// Each with the number of its way.
fn sources_of(query: &Query) -> Value {
    let to_json = |way: usize, source: Source| {
        let (kind, status, tag) = match source {
            Source::Driven => ("driven", None, None),
            Source::Status(status) => ("status", Some(status), None),
            Source::Untimed => ("untimed", None, None),
            Source::Due => ("due", None, None),
            Source::NotDue => ("not_due", None, None),
            Source::Old(status) => ("old", Some(status), None),
            Source::Group => ("group", None, None),
            Source::Tag(tag) => ("tag", None, Some(tag)),
        };
        json!({ "way": way, "kind": kind, "status": status, "tag": tag, "is_in_order": source.is_in_order() })
    };
    let ways = ways(query).into_iter().enumerate();
    (ways.flat_map(|(way, sources)| sources.into_iter().map(move |source| to_json(way, source))))
        .collect()
}

pub(super) fn query_to_json(query: &Query) -> Value {
    let wanted = CONDITIONS
        .iter()
        .filter(|(condition, _)| query.wants(*condition));
    let tags = (query.tags.iter()).map(|(key, value)| json!({ "key": key, "value": value }));
    json!({
        "flow": *query.flow,
        "conditions": Value::from_iter(wanted.map(|(_, name)| *name)),
        "tags": Value::from_iter(tags),
        "sources": sources_of(query),
        "group": query.group,
        "before": query.updated_before.map(to_nanos),
        "limit": query.limit.map(|limit| limit.min(i64::MAX as usize)),
        "after": query.after,
        "newest_first": query.newest_first,
    })
}

/// A damaged run is `Failed`, with as much as can be read.
pub(super) fn info_of(found: &Found, now: i64) -> Result<RunInfo, Fault> {
    let row = found.row();
    let mut info = RunInfo {
        id: row.text("id")?.to_owned(),
        status: Status::Running,
        node: String::new(),
        questions: Vec::new(),
        inbox: Vec::new(),
        stamp: Default::default(),
        steps: row.number("last_step").unwrap_or_default(),
        created: to_time(row.number("created")?),
        updated: to_time(row.number("updated")?),
        group: found.group(),
        tags: found.tags(),
        spent: amounts_of(row, "spent").unwrap_or_default(),
        cursor: row["run"].to_string(),
    };
    if let Err(damage) = add_standing(&mut info, found, now) {
        let message = damage.to_string();
        info.status = Status::Failed { message };
    }
    Ok(info)
}

fn add_standing(info: &mut RunInfo, found: &Found, now: i64) -> Result<(), Fault> {
    info.node = stage_from_text(found.fields.text("stage")?)?.next_node();
    let header = header_of(found.row(), standing_of(found.row())?)?;
    (info.stamp, info.inbox) = (header.stamp(info.steps.cast_signed()), found.inbox()?);
    let standing = header.standing_at(now);
    let has_ended = matches!(standing, Standing::Finished | Standing::Cancelled { .. });
    let gates = found.gates().filter(|_| !has_ended);
    let mut gates: Vec<_> = (gates.map(|found| Ok(found?.gate))).collect::<Result<_, Fault>>()?;
    gates.retain(|gate| !gate.is_due(to_time(now)));
    let waits = Waits::at(gates);
    info.questions.clone_from(&waits.questions);
    info.status = match standing {
        Standing::Ready if found.is_driven() => Status::Running,
        standing => standing.into_status(|| Ok::<_, Fault>(waits))?,
    };
    Ok(())
}

impl Client {
    pub(super) async fn info(&self, run: &RunName, wants: &[&str]) -> Result<RunInfo, Fault> {
        let query = by_names(vec![name_to_json(run)], wants);
        let mut reading = self.read_runs(Length::Short, query).await?;
        let found = reading.runs.pop().flatten();
        info_of(&found.ok_or_else(|| refusals::not_found(run))?, reading.now)
    }

    pub(super) async fn find(&self, query: &Query, wants: &[&str]) -> Result<Vec<RunInfo>, Fault> {
        let query =
            json!({ "find": query_to_json(query), "wants": wants, "inbox_length": INBOX_LENGTH });
        let reading = self.read_runs(Length::Long, query).await?;
        let found = reading.runs.into_iter().flatten();
        found.map(|found| info_of(&found, reading.now)).collect()
    }

    pub(super) async fn count(&self, query: &Query) -> Result<usize, Fault> {
        let sql = "SELECT count(*) FROM pocketflow.matching($1::jsonb, pocketflow.time_now($2))";
        let (query, now) = (escaped(query_to_json(query)).to_string(), self.own_time());
        let parameters = [(&query as _, Type::TEXT), (&now as _, Type::INT8)];
        let rows = self.query(Length::Long, sql, &parameters, PATIENCE).await?;
        let counts = rows
            .iter()
            .map(|row| Ok(row.try_get::<_, i64>(0)? as usize));
        counts.sum()
    }

    pub(super) async fn delete_found(self: Arc<Self>, mut query: Query) -> Result<usize, Fault> {
        // Jobs are queued by their run, and this name is no run's.
        let (flow, id) = (Arc::clone(&query.flow), Key::random().to_string().into());
        let no_run = RunName { flow, id };
        let (mut left, mut deleted) = (query.limit.unwrap_or(usize::MAX), 0);
        while left > 0 {
            query.limit = Some(left.min(RUNS_PER_PURGE));
            let job = Job::new(Action::Purge(query_to_json(&query)));
            let Done::Purged {
                seen,
                last: Some(last),
                deleted: of_page,
            } = self.queue(&no_run, job, None, News::None).await?
            else {
                break;
            };
            query.after = Some(last);
            (left, deleted) = (left.saturating_sub(seen), deleted + of_page);
        }
        Ok(deleted)
    }
}
