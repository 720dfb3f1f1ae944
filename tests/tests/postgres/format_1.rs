//! The runs of `storage/format_2_runs.rs` in Postgres.

use pocketflow_tests::postgres::{Database, Server};

use crate::stored_runs::{finish_runs, write_runs};

/// A database as the release that wrote version 1 left it.
pub fn restored() -> Database {
    Server::start().restore("postgres-1.sql")
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_runs_in_a_version_1_schema_finish_without_repeating_work() {
    let database = restored();
    finish_runs(&database.url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_same_runs_written_today_finish_the_same_way() {
    let database = Server::start().database();
    write_runs(&database.url()).await;
    finish_runs(&database.url()).await;
}
