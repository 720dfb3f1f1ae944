//! Making the schema on first use, migrating an older one, and refusing one that this release
//! cannot read.

use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::Client;

use super::session::Session;
use super::trouble::{Failed, Trouble};

const VERSION: i32 = 2;

const INSPECTION_TIMEOUT: Duration = Duration::from_secs(30);

/// How long it may take to make or migrate the schema, or to wait for another process that does.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(600);

/// It is one message, and so one transaction. Whoever gets the lock second finds the work done.
/// The lock's number is "PkFl" in ASCII. A new schema goes through every migration too, so that
/// all schemas of one version are alike.
const UPGRADE: &str = concat!(
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
     SET LOCAL lock_timeout = 0;
     SET LOCAL search_path = pocketflow, pg_temp;
     SELECT pg_advisory_xact_lock(1349207660);
     DO $upgrade$ DECLARE
         schema_ oid := (SELECT oid FROM pg_namespace WHERE nspname = 'pocketflow');
     BEGIN
         IF NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = schema_) THEN
             IF schema_ IS NULL THEN CREATE SCHEMA pocketflow; END IF;
             EXECUTE $contents$",
    include_str!("sql/format_1.sql"),
    "$contents$;
         END IF;
         IF (SELECT max(version) FROM pocketflow.format) = 1 THEN
             EXECUTE $contents$",
    include_str!("sql/format_2.sql"),
    include_str!("sql/common.sql"),
    include_str!("sql/find.sql"),
    include_str!("sql/reads.sql"),
    include_str!("sql/queue.sql"),
    include_str!("sql/writes.sql"),
    include_str!("sql/leases.sql"),
    include_str!("sql/submit.sql"),
    "$contents$;
         END IF;
     END $upgrade$",
);

/// One statement has one snapshot, so it sees all of a schema that is being made or none of it.
const INSPECT: &str = "
    WITH schema AS (SELECT oid FROM pg_namespace WHERE nspname = 'pocketflow'),
        tables AS (SELECT oid, relname FROM pg_class WHERE relnamespace = (TABLE schema))
    SELECT current_setting('server_version_num')::integer AS release,
        current_setting('server_encoding') AS encoding,
        EXISTS (TABLE tables) OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = (TABLE schema)) AS is_used,
        EXISTS (SELECT FROM tables JOIN pg_attribute ON attrelid = oid
                WHERE relname = 'format' AND attname = 'version' AND atttypid = 'integer'::regtype) AS has_version,
        EXISTS (SELECT FROM tables WHERE relname = 'receipts') AS has_receipts";

/// Unless it `upgrades`, it changes nothing.
pub(super) async fn prepare(session: &Session, upgrades: bool) -> Result<(), Failed> {
    let client = &session.client;
    let found = in_time(session, INSPECTION_TIMEOUT, version(client)).await?;
    let is_old = |old| {
        format!(
            "its schema has format version {old}, and must first be migrated to version {VERSION}"
        )
    };
    match (found, upgrades) {
        (Some(VERSION), _) => return Ok(()),
        (None, false) => {
            return Err(refusal(
                "the database has no schema `pocketflow`, so no run was ever saved in it",
            ));
        }
        (Some(old), false) => {
            let advice = "which any program of this release does when it connects";
            return Err(refusal(format!("{}, {advice}", is_old(old))));
        }
        (_, true) => {}
    }
    let upgrade = async { Ok(client.batch_execute(UPGRADE).await?) };
    if let Err(mut failed) = in_time(session, MIGRATION_TIMEOUT, upgrade).await {
        if let Some(old) = found {
            let advice = match failed.trouble {
                Trouble::Store => "; connect once as the role that owns its tables and functions",
                _ => "",
            };
            failed.message = format!("{}, which failed: {}{advice}", is_old(old), failed.message);
        }
        return Err(failed);
    }
    // The process that was quicker may be of another release.
    match in_time(session, INSPECTION_TIMEOUT, version(client)).await? {
        Some(VERSION) => Ok(()),
        _ => Err(foreign()),
    }
}

async fn in_time<T>(
    session: &Session,
    limit: Duration,
    work: impl Future<Output = Result<T, Failed>>,
) -> Result<T, Failed> {
    let Ok(done) = timeout(limit, work).await else {
        session.cancel().await;
        return Err(Failed::outage("it does not answer"));
    };
    done
}

fn refusal(message: impl Into<String>) -> Failed {
    Failed {
        trouble: Trouble::Store,
        message: message.into(),
    }
}

fn foreign() -> Failed {
    refusal("the schema `pocketflow` is not a pocketflow store")
}

/// Gives `None` if the schema is missing or empty.
async fn version(client: &Client) -> Result<Option<i32>, Failed> {
    let found = client.query_typed_one(INSPECT, &[]).await?;
    if found.try_get::<_, i32>("release")? < 120_000 {
        return Err(refusal("it needs PostgreSQL 12 or later"));
    }
    let encoding: &str = found.try_get("encoding")?;
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(refusal(format!(
            "the database's encoding is {encoding}, which cannot hold all text; use UTF8"
        )));
    }
    if !found.try_get::<_, bool>("is_used")? {
        return Ok(None);
    }
    if !found.try_get::<_, bool>("has_version")? {
        return Err(foreign());
    }
    let format = client.query_typed_one("SELECT max(version) FROM pocketflow.format", &[]);
    match format.await?.try_get(0)? {
        Some(version @ 1..=VERSION) if found.try_get("has_receipts")? => Ok(Some(version)),
        Some(version) if version > VERSION => Err(refusal(format!(
            "its schema has format version {version}, and this pocketflow reads up to version {VERSION}; use a newer one"
        ))),
        _ => Err(foreign()),
    }
}
