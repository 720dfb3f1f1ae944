//! A Postgres store as the inspector sees it. Its own reads are plain statements, so that they
//! are no part of the schema.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use pocketflow_core::base::Error;
use serde_json::{Value, json};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::client::{Length, Settings};
use super::fields::{Fields, escaped, parse};
use super::handle::PostgresStore;
use super::rows::{amounts_of, header_of, standing_of};
use super::runs::IS_NAMED;
use crate::backend::viewer::{Act, Details, SEARCHED_RUNS, Viewer};
use crate::backend::{Backend, Query, Reply, Versioned};
use crate::rules::time::to_time;
use crate::rules::{RunName, Standing};
use crate::saved::{RecordingRow, RunInfo, SavedStep, Stage};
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

    /// `sql` has `texts` as the JSON array `$1`, and `numbers` as `$2` and `$3`.
    fn query<T: Send + 'static>(
        &self,
        sql: String,
        texts: [&str; 2],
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

fn text(row: &Row) -> Result<String, Fault> {
    Ok(json(row)?.as_str().unwrap_or_default().to_owned())
}

fn details(row: &Row) -> Result<Details, Fault> {
    let row = json(row)?;
    Ok(Details {
        key: row.key("key")?,
        trouble: match standing_of(&row)? {
            Standing::Failed(failure) => Some(failure),
            standing => header_of(&row, standing)?.refusal,
        },
        budget: amounts_of(&row, "budget")?,
        recording_end: row.number("tape_end").unwrap_or_default(),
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
        let sql = "SELECT to_json(flow)::text FROM pocketflow.flows ORDER BY flow";
        self.query(sql.into(), ["", ""], [0, 0], text)
    }

    fn graph(&self, flow: Arc<str>) -> Reply<Option<String>> {
        let sql = "SELECT to_json(graph)::text FROM pocketflow.flows WHERE flow_key = pocketflow.digest($1::jsonb->>0)";
        let found = self.query(sql.into(), [&flow, ""], [0, 0], text);
        Box::pin(found.map_ok(|mut found| found.pop()))
    }

    fn find(&self, query: Query) -> Reply<Vec<RunInfo>> {
        self.0.find(query)
    }

    fn count(&self, query: Query) -> Reply<usize> {
        self.0.count(query)
    }

    fn search(&self, flow: Arc<str>, part: String, limit: i64) -> Reply<Vec<String>> {
        let sql = "SELECT to_json(id)::text FROM (SELECT run, flow, id FROM pocketflow.runs ORDER BY run DESC LIMIT $2) newest
                   WHERE flow = $1::jsonb->>0 AND strpos(id, $1::jsonb->>1) > 0 ORDER BY run DESC LIMIT $3";
        self.query(sql.into(), [&flow, &part], [SEARCHED_RUNS, limit], text)
    }

    fn info(&self, run: RunName) -> Reply<RunInfo> {
        self.0.info(run)
    }

    fn details(&self, run: RunName) -> Reply<Details> {
        let sql = format!(
            "SELECT (to_jsonb(r) || jsonb_build_object('tape_end',
                 (SELECT number + 1 FROM pocketflow.tape WHERE run = r.run ORDER BY number DESC LIMIT 1)))::text
             FROM pocketflow.runs r WHERE {IS_NAMED}"
        );
        let found = self.query(sql, [&run.flow, &run.id], [0, 0], details);
        self.0.client.reply("read", async move {
            found.await?.pop().ok_or_else(|| refusals::not_found(&run))
        })
    }

    fn steps(&self, run: RunName, numbers: Range<i64>) -> Reply<Vec<(SavedStep, Stage)>> {
        let sql = format!(
            "SELECT json_build_object('number', number, 'path', path, 'action', action, 'time', time, 'stage', stage)::text
             FROM pocketflow.steps WHERE run = (SELECT run FROM pocketflow.runs WHERE {IS_NAMED}) AND number >= $2 AND number < $3 ORDER BY number"
        );
        self.query(
            sql,
            [&run.flow, &run.id],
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
    ) -> Reply<Vec<RecordingRow>> {
        let first = match readable {
            true => "coalesce((SELECT number FROM pocketflow.tape WHERE run = (TABLE wanted) AND number <= $2 AND restarts
                               ORDER BY number DESC LIMIT 1), 0)",
            false => "$2",
        };
        let sql = format!(
            "WITH wanted AS (SELECT run FROM pocketflow.runs WHERE {IS_NAMED}) SELECT number, restarts, lines FROM pocketflow.tape
             WHERE run = (TABLE wanted) AND number >= {first} AND number < $3 ORDER BY number"
        );
        self.query(
            sql,
            [&run.flow, &run.id],
            [numbers.start, numbers.end],
            |row| {
                Ok(RecordingRow {
                    number: row.try_get(0)?,
                    restarts: row.try_get(1)?,
                    lines: row.try_get(2)?,
                })
            },
        )
    }

    fn with_backend(&self, act: Act<'_>) -> Result<(), Error> {
        act(&self.0)
    }
}
