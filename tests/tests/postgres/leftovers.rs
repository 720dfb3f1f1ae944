//! What a store leaves behind.

use pocketflow_tests::postgres::Database;

use crate::fixtures::*;

fn drivers_and_receipts(database: &Database) -> String {
    database
        .sql("SELECT (SELECT count(*) FROM pocketflow.drivers), count(*) FROM pocketflow.receipts")
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_store_removes_what_dead_ones_left_long_ago_and_its_own_rows_when_it_closes() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    database.sql(
        "INSERT INTO pocketflow.drivers VALUES (1, now() - interval '2 days'), (2, now() - interval '1 hour');
         INSERT INTO pocketflow.receipts SELECT driver, 1, '[]', expires FROM pocketflow.drivers",
    );
    runs.start("a", Trail::new()).await.unwrap();
    let is_tidy = async || drivers_and_receipts(&database) == "2|2";
    until("the old rows are gone", is_tidy).await;
    drop(runs);
    assert_eq!(drivers_and_receipts(&database), "1|1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_closing_store_frees_a_dropped_run_that_it_could_not_free_before() {
    let (database, log) = (database(), Log::default());
    let runs = Hold::new("one", &log).on(connect(database.url()).await);
    let drive = tokio::spawn(runs.start("a", Trail::new()));
    log.until("one begins a").await;
    // Every batch of writes now fails.
    database.sql("ALTER TABLE pocketflow.receipts ADD CHECK (false) NOT VALID");
    drive.abort();
    assert!(drive.await.unwrap_err().is_cancelled());
    let is_marked = || database.sql("SELECT driver IS NOT NULL FROM pocketflow.runs");
    runs.status("a").await.unwrap();
    assert_eq!(is_marked(), "t");
    drop(runs);
    // The next worker would count a death for a run that is still marked.
    assert_eq!(is_marked(), "f");
}
