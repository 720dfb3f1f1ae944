//! What a follower reads of a run.

use std::time::Duration;

use serde_json::Value;
use tokio_postgres::types::Type;

use super::client::{Client, Length};
use super::connection::PATIENCE;
use super::fields::{Fields, escaped, parse};
use super::rows::{name_to_json, standing_of};
use super::runs::IS_NAMED;
use super::watch::story_revision;
use crate::backend::{StoryPage, StoryRow, StoryStep};
use crate::rules::RunName;
use crate::rules::time::to_time;
use crate::saved::EventRow;
use crate::store::fault::Fault;
use crate::store::refusals;

impl Client {
    pub(super) async fn story(
        &self,
        run: &RunName,
        after_step: i64,
        from_row: i64,
    ) -> Result<StoryPage, Fault> {
        let (max_steps, max_rows) = (StoryPage::STEPS, StoryPage::ROWS);
        // One statement, so that it is one snapshot. The run and its steps are the first row.
        let sql = format!(
            "SELECT found.* FROM (SELECT * FROM pocketflow.runs WHERE {IS_NAMED} OFFSET 0) r, LATERAL (
                 SELECT 0::bigint AS number, 0::bigint AS step, NULL::bytea AS lines, json_build_object(
                     'key', key, 'status', status, 'message', message, 'failure', failure, 'updated', updated,
                     'lease', CASE WHEN driver IS NOT NULL THEN lease_token END, 'last_step', last_step, 'revision', revision,
                     'is_driven', (SELECT expires > clock_timestamp() FROM pocketflow.drivers WHERE driver = r.driver),
                     'steps', (SELECT json_agg(s ORDER BY number) FROM (
                         SELECT number, path, action, time, took FROM pocketflow.steps
                         WHERE run = r.run AND number > $2 ORDER BY number LIMIT {max_steps}) s))::text
                 UNION ALL (
                     SELECT number, step, lines, NULL FROM pocketflow.events
                     WHERE run = r.run AND number >= $3 AND step > $2 ORDER BY number LIMIT {max_rows})
             ) found ORDER BY number"
        );
        let name = escaped(name_to_json(run)).to_string();
        let parameters = [
            (&name as _, Type::TEXT),
            (&after_step as _, Type::INT8),
            (&from_row as _, Type::INT8),
        ];
        let found = self
            .query(Length::Long, &sql, &parameters, PATIENCE)
            .await?;
        let (first, rows) = found
            .split_first()
            .ok_or_else(|| refusals::not_found(run))?;
        let fields = parse(first.try_get(3)?)?;
        let row = |row: &tokio_postgres::Row| {
            Ok(StoryRow {
                number: row.try_get(0)?,
                step: row.try_get(1)?,
                row: EventRow(row.try_get::<_, &[u8]>(2)?.into()),
            })
        };
        let is_driven = fields["is_driven"] == true;
        Ok(StoryPage {
            key: fields.key("key")?,
            standing: standing_of(&fields)?,
            updated: to_time(fields.number("updated")?),
            lease: fields["lease"].as_i64(),
            is_driven,
            last_step: fields.number("last_step")?,
            steps: (fields.list("steps").iter().map(step)).collect::<Result<_, _>>()?,
            rows: rows.iter().map(row).collect::<Result<_, Fault>>()?,
            revision: story_revision(fields.number("revision")?, is_driven),
        })
    }
}

fn step(fields: &Value) -> Result<StoryStep, Fault> {
    Ok(StoryStep {
        number: fields.number("number")?,
        path: fields.text("path")?.to_owned(),
        action: fields.text("action")?.to_owned(),
        time: to_time(fields.number("time")?),
        took: fields["took"].as_u64().map(Duration::from_micros),
    })
}
