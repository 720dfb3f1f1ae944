//! Turning a schema of version 1 into today's.

use pocketflow_tests::postgres::{Database, Server, Session};

use crate::fixtures::*;
use crate::format_1::restored;
use crate::process::Process;
use crate::schema::{assert_refused, assert_works, catalogue, guest_of};
use crate::stored_runs::finish_runs;

const WAITING: &str = "SELECT pid FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event_type = 'Lock'";

/// Until it rolls back, a migration stops at its last change to the tables.
fn hold_up_migrations(database: &Database) -> Session {
    let session = Session::open(&database.url());
    let lock = "BEGIN; SELECT version FROM pocketflow.format FOR UPDATE";
    assert_eq!(session.query(lock).unwrap(), ["1"]);
    session
}

async fn until_waiting(database: &Database, count: usize) {
    let are_waiting = async || database.sql(WAITING).lines().count() == count;
    until("they wait for a lock", are_waiting).await;
}

async fn migrating_process(database: &Database) -> Process {
    let mut process = Process::start(&database.url(), "worker", 0).await;
    process.connect();
    process
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_released_schema_ends_up_like_a_new_one_which_has_few_functions() {
    let shape = "
        SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, is_identity)
        FROM information_schema.columns WHERE table_schema = 'pocketflow'
        UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'pocketflow'
        UNION SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'pocketflow'::regnamespace
        ORDER BY 1";
    let new = Server::start().database();
    connect(new.url()).await;
    // Today's version is not migrated, so it differs if the schema changes without a new version.
    for dump in ["postgres-1.sql", "stopped-runs-2/postgres.sql"] {
        let old = new.server().restore(dump);
        connect(old.url()).await;
        assert_eq!(old.sql(shape), new.sql(shape), "{dump}");
    }
    let functions = "SELECT proname FROM pg_proc WHERE pronamespace = 'pocketflow'::regnamespace";
    let functions = new.sql(functions);
    assert!(functions.lines().count() <= 16, "{functions}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_that_is_killed_halfway_changes_nothing() {
    let database = restored();
    let (before, holder) = (catalogue(&database), hold_up_migrations(&database));
    let process = migrating_process(&database).await;
    until_waiting(&database, 1).await;
    drop(process);
    let kill = format!("SELECT pg_terminate_backend(pid) FROM ({WAITING}) waiting");
    assert_eq!(database.sql(&kill), "t");
    until_waiting(&database, 0).await;
    holder.query("ROLLBACK").unwrap();
    assert_eq!(catalogue(&database), before);
    assert_eq!(database.sql("TABLE pocketflow.format"), "1");
    finish_runs(&database.url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_processes_that_migrate_at_once_both_go_on() {
    let database = restored();
    let holder = hold_up_migrations(&database);
    let processes = [
        migrating_process(&database).await,
        migrating_process(&database).await,
    ];
    until_waiting(&database, 2).await;
    holder.query("ROLLBACK").unwrap();
    for process in processes {
        process.log.until("connected").await;
        process.quit();
    }
    let log = database.server().log();
    assert!(!log.contains("ERROR"), "{log:.2000}");
    finish_runs(&database.url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_that_may_not_migrate_is_told_so_and_keeps_its_rights_once_the_owner_has() {
    let database = restored();
    let (guest, url) = guest_of(&database);
    database.sql(&format!(
        "GRANT USAGE ON SCHEMA pocketflow TO {guest};
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA pocketflow TO {guest}"
    ));
    assert_refused(&database, &url, "must first be migrated to version 2").await;
    assert_refused(&database, &url, "connect once as the role that owns").await;
    connect(database.url()).await;
    finish_runs(&url).await;
    assert_works(&url).await;
}

/// The statements with which the release that wrote version 1 writes, or begins to drive a run.
fn old_calls(database: &Database) -> [String; 4] {
    let run = database.sql(
        "SELECT jsonb_build_object('flow', flow, 'id', id, 'op', 'cancel', 'new_token', 1, 'wants', '[]'::jsonb)
         FROM pocketflow.runs WHERE status = 'paused' ORDER BY run LIMIT 1",
    );
    [
        format!("CALL pocketflow.write_batch(1, 1, $$[{run}]$$::jsonb, '{{}}', false, NULL)"),
        format!("SELECT * FROM pocketflow.read_run($${run}$$::jsonb, NULL)"),
        "CALL pocketflow.renew_lease(1, 20000)".to_owned(),
        "CALL pocketflow.tidy_up(1, '{1}')".to_owned(),
    ]
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_process_of_the_old_release_fails_and_writes_nothing_even_in_the_midst_of_a_call() {
    let unmigrated = restored();
    for call in old_calls(&unmigrated) {
        unmigrated.sql(&call);
    }

    let database = restored();
    let calls = old_calls(&database);
    let runs = "SELECT id, status, lease_token FROM pocketflow.runs ORDER BY run";
    let (before, holder) = (database.sql(runs), hold_up_migrations(&database));
    let process = migrating_process(&database).await;
    until_waiting(&database, 1).await;
    let (old, write) = (database.clone(), calls[0].clone());
    let in_flight = std::thread::spawn(move || old.try_sql(&write));
    until_waiting(&database, 2).await;
    holder.query("ROLLBACK").unwrap();
    process.log.until("connected").await;

    let later = calls.iter().map(|call| database.try_sql(call));
    for result in [in_flight.join().unwrap()].into_iter().chain(later) {
        let error = result.unwrap_err();
        assert!(error.contains("does not exist"), "{error}");
    }
    assert_eq!(database.sql(runs), before);
    finish_runs(&database.url()).await;
}
