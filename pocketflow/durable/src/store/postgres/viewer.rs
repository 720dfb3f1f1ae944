//! A Postgres store as the inspector sees it. Its own reads are plain statements, so that they
//! are no part of the schema.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use pocketflow_core::base::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::client::{Length, Settings};
use super::fields::{Fields, escaped, parse};
use super::find::{STATUS, info_of, query_to_json};
use super::handle::PostgresStore;
use super::rows::{amounts_of, header_of, standing_of};
use super::runs::IS_NAMED;
use crate::backend::viewer::{Act, Details, GroupQueue, IdOrder, RowOfStep, Viewer};
use crate::backend::{Backend, Query, Reply, StoryPage, StoryRow, Versioned};
use crate::rules::time::to_time;
use crate::rules::{RunName, Standing};
use crate::saved::{EventRow, RecordingRow, RunInfo, SavedStep, Stage};
use crate::store::fault::Fault;
use crate::store::refusals;
use crate::store::stage::stage_from_text;

/// Someone is looking at the page, and would rather hear that the database is away.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct PostgresViewer(PostgresStore);

impl PostgresViewer {
    pub(crate) async fn connect(url: &str) -> Result<Self, Error> {
        let settings = Settings {
            clock: None,
            // It drives no run.
            lease: Duration::ZERO,
            creates: false,
        };
        PostgresStore::connect(url, settings).await.map(Self)
    }

    /// `sql` has `texts` as JSON in `$1`, and `numbers` as `$2` and `$3`.
    fn query<T: Send + 'static>(
        &self,
        sql: String,
        texts: impl Serialize,
        numbers: [i64; 2],
        read: impl Fn(&Row) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<Vec<T>> {
        let (client, texts) = (
            Arc::clone(&self.0.client),
            escaped(json!(texts)).to_string(),
        );
        self.0.client.spawn("read", async move {
            let parameters = [
                (&texts as _, Type::TEXT),
                (&numbers[0] as _, Type::INT8),
                (&numbers[1] as _, Type::INT8),
            ];
            let rows = client
                .query(Length::Long, &sql, &parameters, PATIENCE)
                .await?;
            rows.iter().map(read).collect()
        })
    }
}

fn json(row: &Row) -> Result<Value, Fault> {
    parse(row.try_get(0)?)
}

fn read<T: DeserializeOwned>(row: &Row) -> Result<T, Fault> {
    serde_json::from_value(json(row)?).map_err(|_| Fault::damaged("a row cannot be read"))
}

fn details(row: &Value) -> Result<Details, Fault> {
    let header = header_of(row, standing_of(row)?)?;
    Ok(Details {
        flow: row.text("flow")?.to_owned(),
        key: Some(row.key("key")?),
        lease: header.driver.map(|_| header.lease),
        trouble: match header.standing {
            Standing::Failed(failure) => Some(failure),
            _ => header.refusal,
        },
        budget: amounts_of(row, "budget")?,
        first_step: row.number("first_step").unwrap_or_default(),
        forked_from: row["forked_from"].as_str().map(str::to_owned),
    })
}

fn step(row: &Row) -> Result<(SavedStep, Stage), Fault> {
    let row = json(row)?;
    let step = SavedStep {
        number: row.number("number")?,
        path: row.text("path")?.to_owned(),
        action: row.text("action")?.to_owned(),
        time: to_time(row.number("time")?),
    };
    Ok((step, stage_from_text(row.text("stage")?)?))
}

impl Viewer for PostgresViewer {
    fn name(&self) -> String {
        self.0.client.address.to_string()
    }

    fn frozen(&self) -> Option<&'static str> {
        None
    }

    fn flows(&self) -> Reply<Vec<String>> {
        // It hops through the index from one flow to the next. A run that `submit` made has no graph.
        let sql = "WITH RECURSIVE hop AS (
                       (SELECT flow_key, flow FROM pocketflow.runs ORDER BY flow_key, status, run + 0 LIMIT 1)
                       UNION ALL SELECT later.* FROM hop, LATERAL (
                           SELECT flow_key, flow FROM pocketflow.runs WHERE flow_key > hop.flow_key
                           ORDER BY flow_key, status, run + 0 LIMIT 1) later)
                   SELECT to_json(flow)::text FROM (SELECT flow FROM hop UNION SELECT flow FROM pocketflow.flows) names ORDER BY flow";
        self.query(sql.into(), (), [0, 0], read)
    }

    fn graph(&self, flow: Arc<str>) -> Reply<Option<String>> {
        let sql = "SELECT to_json(graph)::text FROM pocketflow.flows WHERE flow_key = pocketflow.digest($1::jsonb->>0)";
        let found = self.query(sql.into(), [&*flow], [0, 0], read);
        Box::pin(found.map_ok(|mut found| found.pop()))
    }

    fn matching(&self, flows: Vec<String>, query: Query) -> Reply<Vec<i64>> {
        let sql = "SELECT run::text FROM jsonb_array_elements($1::jsonb->0) flow,
                       LATERAL pocketflow.matching(jsonb_set($1::jsonb->1, '{flow}', flow), pocketflow.time_now(NULL)) run
                   ORDER BY run + 0 DESC LIMIT ($1::jsonb->1->>'limit')::bigint";
        self.query(sql.into(), (flows, query_to_json(&query)), [0, 0], read)
    }

    fn listed(
        &self,
        flows: Vec<String>,
        query: Query,
        among: Vec<i64>,
    ) -> Reply<Vec<(RunInfo, Details)>> {
        let client = Arc::clone(&self.0.client);
        let query = json!({ "find": query_to_json(&query), "flows": flows, "among": among, "wants": STATUS });
        self.0.client.spawn("read", async move {
            let reading = client.read_runs(Length::Long, query).await?;
            let listed = reading.runs.iter().flatten().map(|found| {
                let flow = found.row().text("flow")?.to_owned();
                let details = details(found.row()).unwrap_or(Details {
                    flow,
                    ..Details::default()
                });
                Ok((info_of(found, reading.now)?, details))
            });
            listed.collect()
        })
    }

    fn ids(&self, order: IdOrder, limit: i64) -> Reply<Vec<(String, i64)>> {
        let (id, run, rest) = match order {
            IdOrder::ById(id, run) => (
                id,
                run,
                r#"(left(id, 400) COLLATE "C", run | 0) > (left($1::jsonb->>0, 400), $2) ORDER BY left(id, 400) COLLATE "C", run | 0"#,
            ),
            IdOrder::NewestFirst(run) => (String::new(), run, "run < $2 ORDER BY run DESC"),
        };
        let sql = format!(
            "SELECT coalesce(json_agg(json_build_array(id, run)), '[]')::text FROM (SELECT id, run FROM pocketflow.runs WHERE {rest} LIMIT $3) ids"
        );
        let found = self.query(sql, [id], [run, limit], read);
        Box::pin(found.map_ok(|mut found| found.pop().unwrap_or_default()))
    }

    fn queues(&self, places: Range<i64>) -> Reply<Vec<GroupQueue>> {
        let sql = r#"SELECT json_build_array(flow, group_name, count(*), count(*) FILTER (WHERE failure LIKE '["incompatible"%'), min(ready_at))::text
                     FROM pocketflow.runs WHERE ready_at IS NOT NULL AND driver IS NULL
                         AND (status = 'ready' OR ready_at <= (SELECT pocketflow.time_now(NULL)))
                     GROUP BY flow, group_name ORDER BY count(*) DESC, flow, group_name LIMIT $3 - $2 OFFSET $2"#;
        self.query(sql.into(), (), [places.start, places.end], |row| {
            let (flow, group, runs, misfits, since) = read(row)?;
            Ok(GroupQueue {
                flow,
                group,
                runs,
                misfits,
                since,
            })
        })
    }

    fn limits(&self, places: Range<i64>) -> Reply<Vec<(String, String, i64)>> {
        let sql = "SELECT json_build_array(name, state, pocketflow.time_now(NULL))::text
                   FROM pocketflow.limits ORDER BY name LIMIT $3 - $2 OFFSET $2";
        self.query(sql.into(), (), [places.start, places.end], read)
    }

    fn info(&self, run: RunName) -> Reply<RunInfo> {
        self.0.info(run)
    }

    fn details(&self, run: RunName) -> Reply<Details> {
        let sql = format!("SELECT to_json(r)::text FROM pocketflow.runs r WHERE {IS_NAMED}");
        let found = self.query(sql, [&*run.flow, &*run.id], [0, 0], |row| {
            details(&json(row)?)
        });
        self.0.client.reply("read", async move {
            found.await?.pop().ok_or_else(|| refusals::not_found(&run))
        })
    }

    fn recording_end(&self, run: RunName) -> Reply<i64> {
        let sql = format!(
            "SELECT (number + 1)::text FROM pocketflow.tape WHERE run = (SELECT run FROM pocketflow.runs WHERE {IS_NAMED})
             ORDER BY number DESC LIMIT 1"
        );
        let found = self.query(sql, [&*run.flow, &*run.id], [0, 0], read);
        Box::pin(found.map_ok(|mut found| found.pop().unwrap_or(0)))
    }

    fn steps(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<(SavedStep, Stage)>> {
        let sql = format!(
            "SELECT json_build_object('number', number, 'path', path, 'action', action, 'time', time, 'stage', stage)::text
             FROM pocketflow.steps WHERE run = (SELECT run FROM pocketflow.runs WHERE {IS_NAMED}) AND number >= $2 AND number < $3 ORDER BY number"
        );
        self.query(
            sql,
            [&*run.flow, &*run.id],
            [numbers.start, numbers.end],
            step,
        )
    }

    fn state(&self, run: RunName, step: u64) -> Reply<Versioned> {
        self.0.state(run, Some(step))
    }

    fn recording_rows(
        &self,
        run: RunName,
        numbers: Range<i64>,
        readable: bool,
    ) -> Reply<Vec<RowOfStep>> {
        let first = match readable {
            true => "coalesce((SELECT number FROM pocketflow.tape WHERE run = (TABLE wanted) AND number <= $2 AND restarts
                               ORDER BY number DESC LIMIT 1), 0)",
            false => "$2",
        };
        let sql = format!(
            "WITH wanted AS (SELECT run FROM pocketflow.runs WHERE {IS_NAMED}) SELECT number, restarts, lines, step FROM pocketflow.tape
             WHERE run = (TABLE wanted) AND number >= {first} AND number < $3 ORDER BY number"
        );
        self.query(
            sql,
            [&*run.flow, &*run.id],
            [numbers.start, numbers.end],
            |row| {
                let recorded = RecordingRow {
                    number: row.try_get(0)?,
                    restarts: row.try_get(1)?,
                    lines: row.try_get(2)?,
                };
                Ok((recorded, row.try_get(3)?))
            },
        )
    }

    fn event_rows(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<StoryRow>> {
        let sql = format!(
            "SELECT number, step, lines FROM pocketflow.events WHERE run = (SELECT run FROM pocketflow.runs WHERE {IS_NAMED})
             AND number >= $2 AND number < $3 ORDER BY number LIMIT {}",
            StoryPage::ROWS
        );
        self.query(
            sql,
            [&*run.flow, &*run.id],
            [numbers.start, numbers.end],
            |row| {
                Ok(StoryRow {
                    number: row.try_get(0)?,
                    step: row.try_get(1)?,
                    row: EventRow(row.try_get::<_, &[u8]>(2)?.into()),
                })
            },
        )
    }

    fn with_backend(&self, act: Act<'_>) -> Result<(), Error> {
        act(&self.0)
    }
}
