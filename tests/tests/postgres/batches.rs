//! Writes that share a commit do not share a failure.

use pocketflow::{Durable, Error, ErrorKind};
use pocketflow_tests::postgres::{Database, Fate, Session};
use tokio::task::JoinSet;

use crate::fixtures::*;

/// Each of these runs gets one more signal, which keeps a lane busy.
const BLOCKERS: [&str; 2] = ["good-0", "good-1"];

fn ids() -> Vec<String> {
    let good = |number| format!("good-{number}");
    let ids = (0..10).map(good).chain(["bad".to_owned()]);
    ids.chain((10..20).map(good)).collect()
}

/// Sends a signal to each run, so that the one to "bad" shares its batch, and gives that one's error.
async fn send_to_all(database: &Database) -> Error {
    let (proxy, shared) = (database.proxy(), Log::default());
    let runs = inbox(connect(proxy.url()).await);
    // The second round of signals queues up behind the first.
    proxy.stall(&[WRITE]);
    let send = |id: String| {
        let sent = runs.send(&id, "parcel", &id).into_future();
        async move { (id, sent.await) }
    };
    let mut first = JoinSet::new();
    for id in BLOCKERS {
        first.spawn(send(id.to_owned()));
        until("a lane hangs", async || proxy.delayed() >= first.len()).await;
    }
    let second = JoinSet::from_iter(ids().into_iter().map(send));
    tokio::task::yield_now().await;
    let log = shared.clone();
    proxy.mend_and_judge(move |sent| {
        if sent.contains(WRITE) && sent.contains(r#""bad""#) && sent.contains("good-") {
            log.add("shared".to_owned());
        }
        Fate::Pass
    });
    let mut results = in_time(first.join_all()).await;
    results.extend(in_time(second.join_all()).await);
    assert!(!shared.lines().is_empty());
    results.retain(|(_, result)| result.is_err());
    let [(id, result)] = results.try_into().unwrap();
    assert_eq!(id, "bad");
    result.unwrap_err()
}

async fn start_all(database: &Database) -> Durable<Trail> {
    let runs = inbox(connect(database.url()).await);
    for id in ids() {
        runs.start(id, Trail::new()).await.unwrap();
    }
    runs
}

async fn assert_only_the_bad_run_has_no_signals(runs: &Durable<Trail>) {
    for id in ids() {
        let count = usize::from(id != "bad") + usize::from(BLOCKERS.contains(&&*id));
        assert_eq!(received(runs, &id).await, vec![id; count]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_the_database_refuses_fails_no_other() {
    let database = database();
    let runs = start_all(&database).await;
    database
        .sql(r#"ALTER TABLE pocketflow.signals ADD CONSTRAINT no_bad CHECK (value <> '"bad"')"#);
    let error = send_to_all(&database).await;
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(error.to_string().contains("no_bad"), "{error}");
    assert_only_the_bad_run_has_no_signals(&runs).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_that_someone_keeps_locked_fails_no_other() {
    let database = database();
    let runs = start_all(&database).await;
    let operator = Session::open(&database.url());
    let lock = "BEGIN; SELECT id FROM pocketflow.runs WHERE id = 'bad' FOR UPDATE";
    assert_eq!(operator.query(lock).unwrap(), ["bad"]);
    database.sql("ALTER ROLE CURRENT_USER SET lock_timeout = '1s'");
    let error = send_to_all(&database).await;
    assert!(error.to_string().contains("lock timeout"), "{error}");
    operator.query("ROLLBACK").unwrap();
    assert_only_the_bad_run_has_no_signals(&runs).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_meets_the_statement_timeout_fails_no_other() {
    let database = database();
    let runs = start_all(&database).await;
    database.sql(
        r#"CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep(3600); RETURN NULL; END';
           CREATE TRIGGER hang AFTER INSERT ON pocketflow.signals FOR EACH ROW
           WHEN (new.value = '"bad"') EXECUTE FUNCTION hang();
           ALTER ROLE CURRENT_USER SET statement_timeout = '6s'"#,
    );
    let error = send_to_all(&database).await;
    assert!(error.to_string().contains("statement timeout"), "{error}");
    assert_only_the_bad_run_has_no_signals(&runs).await;
}
