//! The queue of `Ready` runs, from which workers take their work.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::client::{Client, Length};
use super::fields::{Fields, escaped, parse};
use super::lookout::POLL;
use crate::backend::{GroupHeads, QueuePlace, QueueSum, ReadyRun};
use crate::rules::time::between;
use crate::store::fault::Fault;
use crate::store::likeness::{LastStep, STAGE_LENGTH};

/// The shared look wakes an idle worker, so this only keeps its timer in range.
const LONGEST_IDLING: Duration = Duration::from_secs(3600);

/// A worker does its own waiting for a database that is away, and tells its observers.
const WORKER_PATIENCE: Duration = Duration::from_secs(1);

fn ready_run(row: &Row) -> Result<ReadyRun, Fault> {
    let run = parse(row.try_get(0)?)?;
    let step = LastStep {
        version: row.try_get(2).unwrap_or_default(),
        path: row.try_get(3).unwrap_or_default(),
        action: row.try_get(4).unwrap_or_default(),
        stage: row.try_get(5).unwrap_or_default(),
        state: row.try_get(6).unwrap_or_default(),
    };
    Ok(ReadyRun {
        id: run.text("id")?.into(),
        group: run.text("group_name")?.into(),
        place: QueuePlace {
            ready_at: run.number("ready_at")?,
            number: run.number("place")?,
        },
        revision: (run.number("run")?, run.number("last_step")?),
        deaths: run.number("deaths").unwrap_or_default(),
        likeness: step.likeness(),
    })
}

/// The query of the runs that `function` gives. If it gives none, there is one row with no run.
fn select_runs(function: &str) -> String {
    // The limits make each step a lookup by its key.
    format!(
        "SELECT entry::text, (page->>'next_due_in')::bigint, step.*
         FROM (SELECT page::jsonb FROM pocketflow.{function}($1::jsonb, $2) page LIMIT 1) found
         LEFT JOIN jsonb_array_elements(nullif(page->'runs', 'null')) WITH ORDINALITY runs (entry, place) ON true
         LEFT JOIN LATERAL (
             SELECT version, path, action, left(stage, {STAGE_LENGTH}), CASE WHEN depth = 0 THEN root END
             FROM pocketflow.steps
             WHERE run = (entry->>'run')::bigint AND number = (entry->>'last_step')::bigint LIMIT 1) step ON true
         ORDER BY place"
    )
}

fn has_run(row: &&Row) -> bool {
    row.try_get::<_, &str>(0).is_ok()
}

impl Client {
    /// Does what [`Backend::ready_runs`](crate::backend::Backend::ready_runs) describes. It stops
    /// waiting once `unwanted` finishes.
    pub(super) async fn ready_runs(
        &self,
        flow: &Arc<str>,
        after: Option<QueuePlace>,
        limit: usize,
        patience: Duration,
        mut unwanted: oneshot::Receiver<()>,
    ) -> Result<Vec<ReadyRun>, Fault> {
        let (began, mut changes) = (Instant::now(), self.lookout.changes(flow));
        let place = after.map(|place| [place.ready_at, place.number]);
        let query = json!({ "flow": **flow, "after": place, "limit": limit });
        loop {
            let rows = (self.query_queue(&select_runs("ready_runs"), query.clone())).await?;
            let Some(no_run) = rows.first().filter(|row| !has_run(row)) else {
                return rows.iter().map(ready_run).collect();
            };
            if began.elapsed() >= patience {
                return Ok(Vec::new());
            }
            let idle = (patience == Duration::MAX).then(|| self.lookout.idle());
            let longest = idle.as_ref().map_or(POLL, |_| LONGEST_IDLING);
            let next_due = no_run.try_get(1).map_or(longest, |wait| between(0, wait));
            let changed = pin!(timeout(next_due.min(longest), changes.changed()));
            if let Either::Right(_) = select(changed, &mut unwanted).await {
                return Ok(Vec::new());
            }
        }
    }

    /// Does what [`Backend::group_heads`](crate::backend::Backend::group_heads) describes.
    pub(super) async fn group_heads(
        &self,
        flow: &str,
        heads: GroupHeads,
    ) -> Result<Vec<ReadyRun>, Fault> {
        let query = json!({ "flow": flow, "from": heads.from, "groups": heads.groups, "runs_each": heads.runs_each });
        let rows = self.query_queue(&select_runs("group_heads"), query).await?;
        rows.iter().filter(has_run).map(ready_run).collect()
    }

    /// Does what [`Backend::queue_sum`](crate::backend::Backend::queue_sum) describes.
    pub(super) async fn queue_sum(
        &self,
        flow: &str,
        through: QueuePlace,
        last: Option<QueueSum>,
    ) -> Result<QueueSum, Fault> {
        // The snapshot changes with every write on the server. One that a failover has brought
        // back would hide a change only until the next write.
        let sql = format!(
            "WITH asked AS (
                 SELECT pocketflow.digest($1::jsonb->>'flow') AS flow_key, pocketflow.time_now($2) AS now)
             SELECT stamp, CASE WHEN stamp IS DISTINCT FROM $1::jsonb->>'stamp' THEN (
                 SELECT coalesce(sum({}), 0)::bigint FROM pocketflow.runs
                 WHERE flow_key = asked.flow_key AND status IN ('ready', 'paused') AND driver IS NULL
                     AND ready_at BETWEEN 0 AND ($1::jsonb->>'ready_at')::bigint
                     AND (ready_at < ($1::jsonb->>'ready_at')::bigint OR run <= ($1::jsonb->>'number')::bigint)
                     AND (status = 'ready' OR ready_at <= now)) END
             FROM asked, concat(txid_current_snapshot(), ' ', (
                 SELECT ready_at FROM pocketflow.runs
                 WHERE flow_key = asked.flow_key AND status = 'paused' AND ready_at > now
                 ORDER BY ready_at, run LIMIT 1)) stamp",
            QueueSum::TERM
        );
        let QueuePlace { ready_at, number } = through;
        let stamp = last.as_ref().map(|last| &last.stamp);
        let query = json!({ "flow": flow, "ready_at": ready_at, "number": number, "stamp": stamp });
        let rows = self.query_queue(&sql, query).await?;
        let unreadable = || Fault::damaged("a reply cannot be read");
        let row = rows.first().ok_or_else(unreadable)?;
        match row.try_get(1)? {
            Some(sum) => Ok(QueueSum {
                through,
                sum,
                stamp: row.try_get(0)?,
            }),
            None => last.ok_or_else(unreadable),
        }
    }

    async fn query_queue(&self, sql: &str, query: Value) -> Result<Vec<Row>, Fault> {
        let (query, now) = (escaped(query).to_string(), self.own_time());
        let parameters = [(&query as _, Type::TEXT), (&now as _, Type::INT8)];
        self.query(Length::Short, sql, &parameters, WORKER_PATIENCE)
            .await
    }
}
