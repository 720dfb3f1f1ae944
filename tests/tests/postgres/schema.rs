//! Making the schema, and refusing one that is not this release's.

use pocketflow::{ErrorKind, Store};
use pocketflow_tests::postgres::{Database, Server};

use crate::fixtures::*;
use crate::process::{Process, signed};

/// Every table and function of the schema, with the transaction that last changed it.
pub fn catalogue(database: &Database) -> String {
    database.sql(
        "SELECT relname, xmin::text FROM pg_class WHERE relnamespace = to_regnamespace('pocketflow')
         UNION SELECT proname, xmin::text FROM pg_proc WHERE pronamespace = to_regnamespace('pocketflow')
         ORDER BY 1",
    )
}

pub async fn assert_refused(database: &Database, url: &str, words: &str) {
    let before = catalogue(database);
    let error = Store::connect(url).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store, "{error}");
    assert!(error.to_string().contains(words), "{error}");
    assert!(!format!("{error} {error:?}").contains(Database::PASSWORD));
    assert_eq!(catalogue(database), before);
}

pub async fn assert_works(url: &str) {
    let runs = signed(connect(url).await);
    finished(runs.start("a", Trail::new())).await;
    assert_eq!(steps(&runs, "a").await.len(), 3);
    assert_eq!(runs.find().delete().await.unwrap(), 1);
}

/// Makes a role with no rights of its own, and gives its name and URL.
pub fn guest_of(database: &Database) -> (String, String) {
    let (owner, password) = (database.name(), Database::PASSWORD);
    let guest = format!("{owner}_guest");
    let create = format!("CREATE ROLE {guest} LOGIN PASSWORD '{password}'");
    database.server().superuser_sql(&create);
    let url = database.url().replacen(owner, &guest, 1);
    (guest, url)
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn many_processes_that_start_at_once_make_one_schema_without_an_error() {
    let server = Server::start();
    let [plain, strict, pooled] = [(); 3].map(|()| server.database());
    strict.sql("ALTER ROLE CURRENT_USER SET default_transaction_isolation = serializable");
    let bouncer = pooled.bouncer();
    for (database, url) in [
        (&plain, plain.url()),
        (&strict, strict.url()),
        (&pooled, bouncer.url()),
    ] {
        let mut processes = Vec::new();
        for _ in 0..8 {
            processes.push(Process::start(&url, "worker", 0).await);
        }
        processes.iter_mut().for_each(Process::connect);
        processes.into_iter().for_each(Process::quit);
        assert_eq!(database.sql("TABLE pocketflow.format"), "2");
        assert_eq!(database.sql("SELECT extname FROM pg_extension"), "plpgsql");
        assert_works(&url).await;
    }
    let log = server.log();
    assert!(!log.contains("ERROR"), "{log:.2000}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_newer_schema_is_refused_untouched() {
    let database = database();
    assert_works(&database.url()).await;
    database.sql("UPDATE pocketflow.format SET version = 99; DROP TABLE pocketflow.receipts");
    assert_refused(&database, &database.url(), "format version 99").await;
    assert_eq!(database.sql("TABLE pocketflow.format"), "99");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_schema_of_the_same_name_that_holds_something_else_is_refused_untouched() {
    let database = database();
    for contents in [
        "CREATE TABLE pocketflow.customers (name text)",
        "CREATE TABLE pocketflow.runs (miles integer)",
        "CREATE TABLE pocketflow.format (paper text)",
        "CREATE TABLE pocketflow.format AS SELECT 'A4' AS version",
        "CREATE TABLE pocketflow.format AS SELECT 1 AS version",
        "CREATE FUNCTION pocketflow.one() RETURNS integer LANGUAGE sql AS 'SELECT 1'",
    ] {
        println!("{contents}");
        database.sql(&format!("CREATE SCHEMA pocketflow; {contents}"));
        assert_refused(&database, &database.url(), "is not a pocketflow store").await;
        database.sql("DROP SCHEMA pocketflow CASCADE");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_that_may_not_create_is_told_so_and_can_fill_an_empty_schema() {
    let database = database();
    let (guest, url) = guest_of(&database);
    assert_refused(&database, &url, "permission denied for database").await;
    database.sql("CREATE SCHEMA pocketflow");
    assert_refused(&database, &url, "permission denied for schema").await;
    database.sql(&format!("GRANT USAGE ON SCHEMA pocketflow TO {guest}"));
    assert_refused(&database, &url, "permission denied for schema").await;
    database.sql(&format!("GRANT CREATE ON SCHEMA pocketflow TO {guest}"));
    assert_works(&url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_that_may_only_read_and_write_rows_can_use_a_store_that_another_made() {
    let database = database();
    let (guest, url) = guest_of(&database);
    connect(database.url()).await;
    assert_refused(&database, &url, "permission denied").await;
    database.sql(&format!(
        "GRANT USAGE ON SCHEMA pocketflow TO {guest};
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA pocketflow TO {guest}"
    ));
    assert_works(&url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_cannot_hold_all_text_is_refused() {
    let database = database();
    let name = database.name();
    database.server().superuser_sql(&format!(
        "CREATE DATABASE {name}_latin OWNER {name} ENCODING LATIN1 TEMPLATE template0"
    ));
    assert_refused(&database, &(database.url() + "_latin"), "use UTF8").await;
}
