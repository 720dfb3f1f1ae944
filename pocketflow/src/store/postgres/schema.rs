//! Making the schema on first use, and refusing one that this release cannot read.

use tokio_postgres::Client;

use crate::store::fault::Fault;

const VERSION: i32 = 1;

/// It is one message, and so one transaction. The lock's number is "PkFl" in ASCII.
const CREATE: &str = concat!(
    "SELECT pg_advisory_xact_lock(1349207660);
     DO $$ BEGIN IF to_regnamespace('pocketflow') IS NULL THEN CREATE SCHEMA pocketflow; END IF; END $$;
     SET LOCAL search_path = pocketflow, pg_temp;",
    include_str!("sql/tables.sql"),
    include_str!("sql/common.sql"),
    include_str!("sql/reads.sql"),
    include_str!("sql/find.sql"),
    include_str!("sql/work.sql"),
    include_str!("sql/writes.sql"),
);

pub(super) async fn prepare(client: &Client) -> Result<(), Fault> {
    if is_there(client).await? {
        return Ok(());
    }
    match client.batch_execute(CREATE).await {
        // Another process may have been quicker.
        Err(error) if !is_there(client).await? => Err(error.into()),
        _ => Ok(()),
    }
}

async fn is_there(client: &Client) -> Result<bool, Fault> {
    let sql =
        "SELECT current_setting('server_version_num')::integer, current_setting('server_encoding'),
                      to_regclass('pocketflow.format') IS NOT NULL";
    let server = client.query_typed_one(sql, &[]).await?;
    if server.try_get::<_, i32>(0)? < 120_000 {
        return Err(Fault::broken("it needs PostgreSQL 12 or later"));
    }
    let encoding: &str = server.try_get(1)?;
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(Fault::broken(format!(
            "the database's encoding is {encoding}, which cannot hold all text; use UTF8"
        )));
    }
    if !server.try_get::<_, bool>(2)? {
        return Ok(false);
    }
    let format = client.query_typed_one("SELECT max(version) FROM pocketflow.format", &[]);
    match format.await?.try_get(0)? {
        Some(VERSION) => Ok(true),
        Some(version) if version > VERSION => Err(Fault::broken(format!(
            "its schema has format version {version}, and this pocketflow reads up to version {VERSION}; use a newer one"
        ))),
        _ => Err(Fault::broken(
            "the schema `pocketflow` is not a pocketflow store",
        )),
    }
}
