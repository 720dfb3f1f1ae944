//! The rows of shared limits. One statement reads them, and one writes those that are still as
//! they were read, so no lock is held while this process thinks, or hangs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pocketflow_core::base::Key;
use serde_json::{Value, json};
use tokio_postgres::types::Type;

use super::client::{Client, Length};
use super::presence::Term;
use crate::rules::shared_limit::{
    Allowance, LimitRow, REVIEWED_AT_ONCE, Report, Surroundings, settle,
};
use crate::store::fault::Fault;

/// A failover may lose the write that gave a permit back. A store that really holds one writes
/// far more often than this.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(300);

/// After so many lost races, a writer takes the next turn, so that nearer ones cannot shut it out.
const TAKES_TURN_AFTER: u32 = 2;

/// After so many, the permits that it has won of other limits must not wait any longer.
const MAX_RACES: u32 = 8;

const PAUSE_AFTER_A_RACE: Duration = Duration::from_millis(2);

/// The first row has the time and the live drivers. The others are limits.
const READ: &str = "
    SELECT NULL AS name, NULL AS state, pocketflow.time_now($2) AS time, NULL::bigint AS revision,
        ARRAY(SELECT driver FROM pocketflow.drivers WHERE expires > clock_timestamp()) AS drivers
    UNION ALL
    SELECT found.*, NULL FROM unnest($1) wanted, LATERAL (
        SELECT name, state, review_at, revision FROM pocketflow.limits
        WHERE name_key = pocketflow.digest(wanted) OFFSET 0) found
    UNION ALL (
        SELECT name, state, review_at, revision, NULL FROM pocketflow.limits
        WHERE review_at <= (SELECT pocketflow.time_now($2)) ORDER BY review_at LIMIT $3)";

/// Gives the names of the rows that it has written, or wrote before its reply was lost. New rows go
/// in before any other is locked, and both in the order of their keys, so writers cannot deadlock.
const WRITE: &str = "
    WITH lease AS (
        INSERT INTO pocketflow.drivers SELECT $2, clock_timestamp() + $3 * interval '1 ms'
        WHERE NOT EXISTS (SELECT FROM pocketflow.drivers WHERE driver = $2) ON CONFLICT DO NOTHING
    ), changes AS (
        SELECT pocketflow.digest(name) AS name_key, *
        FROM json_to_recordset($1::json) AS c (name text, read bigint, review_at bigint, state text)
    ), added AS (
        INSERT INTO pocketflow.limits (name_key, name, review_at, revision, state)
        SELECT name_key, name, review_at, $4, state FROM changes WHERE read IS NULL ORDER BY name_key
        ON CONFLICT DO NOTHING RETURNING name
    ), locked AS (
        SELECT c.*, l.* FROM (SELECT * FROM changes WHERE read IS NOT NULL ORDER BY name_key OFFSET 0) c, LATERAL (
            SELECT revision = c.read AS is_current,
                coalesce(turn_of = $2 OR turn_ends < clock_timestamp(), true) AND revision <> $4 AS may_write
            FROM pocketflow.limits WHERE name_key = c.name_key FOR UPDATE) l
    ), changed AS (
        UPDATE pocketflow.limits l
        SET review_at = c.review_at, revision = $4, state = c.state, turn_of = NULL, turn_ends = NULL
        FROM locked c WHERE l.name_key = c.name_key AND is_current AND may_write AND c.state IS NOT NULL
        RETURNING l.name
    ), removed AS (
        DELETE FROM pocketflow.limits l
        USING locked c WHERE l.name_key = c.name_key AND is_current AND may_write AND c.state IS NULL
        RETURNING l.name
    ), turns AS (
        UPDATE pocketflow.limits l SET turn_of = $2, turn_ends = clock_timestamp() + interval '500 ms'
        FROM locked c WHERE l.name_key = c.name_key AND NOT is_current AND may_write AND $5
    )
    TABLE added UNION ALL TABLE changed UNION ALL TABLE removed
    UNION ALL SELECT name FROM changes c
        WHERE (SELECT revision FROM pocketflow.limits WHERE name_key = c.name_key) = $4";

#[derive(Default)]
struct Reading {
    now: i64,
    live_drivers: Vec<i64>,
    /// Each with its revision.
    rows: HashMap<String, (LimitRow, i64)>,
}

impl Client {
    pub(super) async fn settle_limits(
        self: Arc<Self>,
        reports: Vec<Report>,
    ) -> Result<Vec<Allowance>, Fault> {
        let term = self.term();
        let mut allowances: Vec<_> = reports.iter().map(|_| Allowance::Unsettled).collect();
        let mut open: Vec<_> = reports.iter().zip(&mut allowances).collect();
        for lost_races in 0..MAX_RACES {
            let names: Vec<_> = open.iter().map(|(report, _)| &*report.name).collect();
            let mut reading = self.read_limits(&names).await?;
            // A test's clock says nothing of how long a store has been silent.
            let is_forgotten = |silence| silence > FORGOTTEN_AFTER && self.own_time().is_none();
            let mut changes = Vec::new();
            let mut decide = |name: &str, found: Option<(LimitRow, i64)>, report| {
                let around = Surroundings {
                    now: reading.now,
                    driver: term.driver,
                    is_alive: &|driver, silence| {
                        reading.live_drivers.contains(&driver) && !is_forgotten(silence)
                    },
                };
                let (row, read) = found.unzip();
                let (new_row, allowance) = settle(row.as_ref(), report, &around);
                // Only a write gives back a turn that it may have taken.
                let has_changed =
                    new_row != row || (lost_races > TAKES_TURN_AFTER && row.is_some());
                let (state, review_at) = new_row.map(|row| (row.state, row.review_at)).unzip();
                changes.extend(has_changed.then(
                    || json!({ "name": name, "read": read, "review_at": review_at, "state": state }),
                ));
                (allowance, has_changed)
            };
            open.retain_mut(|(report, allowance)| {
                let found = reading.rows.remove(&*report.name);
                let (decided, needs_write) = decide(&report.name, found, Some(*report));
                **allowance = decided;
                needs_write
            });
            // A review that loses its race is left to whoever has won it.
            for (name, found) in reading.rows.into_iter().filter(|_| lost_races == 0) {
                decide(&name, Some(found), None);
            }
            if !changes.is_empty() {
                let takes_turn = lost_races >= TAKES_TURN_AFTER;
                let written = self.write_limits(changes, &term, takes_turn).await?;
                open.retain(|(report, _)| !written.contains(&*report.name));
            }
            if open.is_empty() {
                break;
            }
            tokio::time::sleep(PAUSE_AFTER_A_RACE * lost_races).await;
        }
        for (_, allowance) in open {
            *allowance = Allowance::Unsettled;
        }
        // Others may already have been given these permits.
        match term.is_over() {
            true => Err(Fault::broken("it could not renew its lease in time")),
            false => Ok(allowances),
        }
    }

    async fn read_limits(&self, names: &[&str]) -> Result<Reading, Fault> {
        let (clock, most) = (self.own_time(), (REVIEWED_AT_ONCE + names.len()) as i64);
        let parameters = [
            (&names as _, Type::TEXT_ARRAY),
            (&clock as _, Type::INT8),
            (&most as _, Type::INT8),
        ];
        let mut reading = Reading::default();
        for row in (self.query(Length::Short, READ, &parameters, Duration::ZERO)).await? {
            let time = row.try_get("time")?;
            let Some(name) = row.try_get("name")? else {
                (reading.now, reading.live_drivers) = (time, row.try_get("drivers")?);
                continue;
            };
            let limit = LimitRow {
                state: row.try_get("state")?,
                review_at: time,
            };
            reading.rows.insert(name, (limit, row.try_get("revision")?));
        }
        Ok(reading)
    }

    async fn write_limits(
        &self,
        changes: Vec<Value>,
        term: &Term,
        takes_turn: bool,
    ) -> Result<HashSet<String>, Fault> {
        let changes = Value::Array(changes).to_string();
        let (milliseconds, revision) = (term.milliseconds(), Key::random().short());
        let parameters = [
            (&changes as _, Type::TEXT),
            (&term.driver as _, Type::INT8),
            (&milliseconds as _, Type::INT8),
            (&revision as _, Type::INT8),
            (&takes_turn as _, Type::BOOL),
        ];
        let written = (self.query(Length::Short, WRITE, &parameters, Duration::ZERO)).await?;
        written.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }
}
