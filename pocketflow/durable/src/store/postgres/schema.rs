//! Making the schema on first use, and refusing one that this release cannot read.

use tokio_postgres::Client;

use crate::store::fault::Fault;

const VERSION: i32 = 1;

/// It is one message, and so one transaction. Whoever gets the lock second finds the work done.
/// The lock's number is "PkFl" in ASCII.
const CREATE: &str = concat!(
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
     SET LOCAL lock_timeout = 0;
     SET LOCAL search_path = pocketflow, pg_temp;
     SELECT pg_advisory_xact_lock(1349207660);
     DO $create$ DECLARE
         schema_ oid := (SELECT oid FROM pg_namespace WHERE nspname = 'pocketflow');
     BEGIN
         IF EXISTS (SELECT FROM pg_class WHERE relnamespace = schema_) THEN RETURN; END IF;
         IF schema_ IS NULL THEN CREATE SCHEMA pocketflow; END IF;
         EXECUTE $contents$",
    include_str!("sql/tables.sql"),
    include_str!("sql/common.sql"),
    include_str!("sql/reads.sql"),
    include_str!("sql/find.sql"),
    include_str!("sql/work.sql"),
    include_str!("sql/writes.sql"),
    include_str!("sql/batches.sql"),
    include_str!("sql/procedures.sql"),
    "$contents$; END $create$",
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

pub(super) async fn prepare(client: &Client, creates: bool) -> Result<(), Fault> {
    if is_there(client).await? {
        return Ok(());
    }
    if !creates {
        return Err(Fault::broken(
            "the database has no schema `pocketflow`, so no run was ever saved in it",
        ));
    }
    client.batch_execute(CREATE).await?;
    // The process that was quicker may be of another release.
    is_there(client).await?.then_some(()).ok_or_else(foreign)
}

fn foreign() -> Fault {
    Fault::broken("the schema `pocketflow` is not a pocketflow store")
}

/// Gives false if the schema is missing or empty.
async fn is_there(client: &Client) -> Result<bool, Fault> {
    let found = client.query_typed_one(INSPECT, &[]).await?;
    if found.try_get::<_, i32>("release")? < 120_000 {
        return Err(Fault::broken("it needs PostgreSQL 12 or later"));
    }
    let encoding: &str = found.try_get("encoding")?;
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(Fault::broken(format!(
            "the database's encoding is {encoding}, which cannot hold all text; use UTF8"
        )));
    }
    if !found.try_get::<_, bool>("is_used")? {
        return Ok(false);
    }
    if !found.try_get::<_, bool>("has_version")? {
        return Err(foreign());
    }
    let format = client.query_typed_one("SELECT max(version) FROM pocketflow.format", &[]);
    match format.await?.try_get(0)? {
        Some(VERSION) if found.try_get("has_receipts")? => Ok(true),
        Some(version) if version > VERSION => Err(Fault::broken(format!(
            "its schema has format version {version}, and this pocketflow reads up to version {VERSION}; use a newer one"
        ))),
        _ => Err(foreign()),
    }
}
