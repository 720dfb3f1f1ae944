//! Requests cost no more as the store fills, though their plans were made while it was small.

use pocketflow_tests::postgres::{Database, Session};

use crate::fixtures::*;
use crate::orders::Shop;

const NO_AUTOVACUUM: &str = "
    SELECT format('ALTER TABLE pocketflow.%I SET (autovacuum_enabled = off);', tablename)
    FROM pg_tables WHERE schemaname = 'pocketflow'";

/// Copies the one stored run many times, as runs of the shop that wait for a signal or have finished.
/// A temporary table would bring a new schema, and with that every connection would plan afresh.
const FILL: &str = "
    SET LOCAL search_path = pocketflow;
    CREATE TABLE numbers AS SELECT n AS run, md5(n::text)::uuid AS key FROM generate_series(1000001, 1030000) n;
    CREATE TABLE copies AS
    SELECT copy.* FROM runs r, numbers n, jsonb_populate_record(r, jsonb_build_object(
        'run', n.run, 'name_key', n.key, 'flow_key', digest('orders'),
        'status', CASE WHEN n.run % 2 = 0 THEN 'paused' ELSE 'finished' END)) copy;
    ALTER TABLE copies DROP idle_since;
    INSERT INTO runs OVERRIDING SYSTEM VALUE TABLE copies;
    INSERT INTO steps SELECT copy.* FROM steps s, numbers n, jsonb_populate_record(s, jsonb_build_object('run', n.run)) copy;
    INSERT INTO tags SELECT run, 'kind', 'old', key FROM numbers;
    DROP TABLE numbers, copies";

/// The tables and indexes of which a use has read many rows or pages, on average. A total would
/// also count scans from while the tables were small, which a connection may report after the reset.
const WASTEFUL: &str = "
    SELECT indexrelname FROM pg_stat_user_indexes i
        JOIN pg_statio_user_indexes io USING (indexrelname) JOIN pg_stat_user_tables t ON t.relid = i.relid
    WHERE idx_tup_read > 100 * i.idx_scan
        OR idx_blks_hit + idx_blks_read > 10 * (i.idx_scan + n_tup_ins + n_tup_upd + 1)
    UNION ALL SELECT relname FROM pg_stat_user_tables WHERE seq_tup_read > 1000 * seq_scan";

/// Gives what is [`WASTEFUL`] once the store has grown from how `prepare` left it.
async fn waste_after(prepare: &str) -> Vec<String> {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    database.sql(&database.sql(NO_AUTOVACUUM));
    let start = runs.start("model", Trail::new()).tag("kind", "model");
    start.await.unwrap();
    drop(runs);
    database.sql(prepare);
    let mut shop = Shop::open(&database.url()).await;
    shop.serve(10).await;
    let session = fill(&database).await;
    shop.serve(10).await;
    drop(shop);
    until_alone(&session).await;
    let scans = "SELECT idx_scan > 100 FROM pg_stat_user_tables WHERE relname = 'runs'";
    assert_eq!(session.query(scans).unwrap(), ["t"]);
    session.query(WASTEFUL).unwrap()
}

/// The statistics then begin afresh, which takes a superuser.
async fn fill(database: &Database) -> Session {
    let promote = format!("ALTER ROLE {} SUPERUSER", database.name());
    database.server().superuser_sql(&promote);
    let filler = database.sql(&format!("{FILL}; SELECT pg_backend_pid()"));
    let session = Session::open(&database.url());
    let filler = format!("SELECT pid FROM pg_stat_activity WHERE pid = {filler}");
    let has_closed = async || session.query(&filler).unwrap().is_empty();
    until("the filler has closed", has_closed).await;
    session.query("SELECT pg_stat_reset()").unwrap();
    session
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_request_reads_through_other_runs_whatever_the_planner_last_saw() {
    for prepare in ["SELECT", "VACUUM ANALYZE"] {
        assert_eq!(waste_after(prepare).await, [""; 0], "after {prepare}");
    }
}
