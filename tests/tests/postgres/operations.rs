//! What happens to a database in service: locks, restores, a standby that is away, and huge runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Outcome};
use pocketflow_tests::postgres::{Database, Fate, Server, Session};

use crate::fixtures::*;

fn lock_run(database: &Database, id: &str) -> Session {
    let operator = Session::open(&database.url());
    let lock = format!("BEGIN; SELECT id FROM pocketflow.runs WHERE id = '{id}' FOR UPDATE");
    assert_eq!(operator.query(&lock).unwrap(), [id]);
    operator
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_locked_run_at_the_front_of_the_queue_holds_up_no_other_even_with_one_slot() {
    for lock_timeout in ["200ms", "0"] {
        let (database, log) = (database(), Log::default());
        database.sql(&format!(
            "ALTER ROLE CURRENT_USER SET lock_timeout = '{lock_timeout}'"
        ));
        let hold = Hold::new("one", &log);
        hold.release_all();
        let runs = hold.on(connect(database.url()).await);
        for id in ["first", "second"] {
            runs.start(id, Trail::new()).enqueue().await.unwrap();
        }
        let operator = lock_run(&database, "first");
        let worker = tokio::spawn(runs.worker().slots(1).run());
        assert_eq!(finished(runs.wait("second")).await, ["one"]);
        operator.query("ROLLBACK").unwrap();
        assert_eq!(finished(runs.wait("first")).await, ["one"]);
        worker.abort();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_to_a_locked_run_waits_by_itself() {
    let database = database();
    database.sql("ALTER ROLE CURRENT_USER SET lock_timeout = '1h'");
    let runs = inbox(connect(database.url()).await);
    runs.start("locked", Trail::new()).await.unwrap();
    let operator = lock_run(&database, "locked");
    let sent = tokio::spawn(runs.send("locked", "parcel", "box").into_future());
    for id in (0..8).map(|number| number.to_string()) {
        in_time(runs.start(&id, Trail::new())).await.unwrap();
        in_time(runs.send(&id, "parcel", "bag")).await.unwrap();
    }
    assert_eq!(in_time(runs.find().count()).await.unwrap(), 9);
    assert!(!sent.is_finished());
    operator.query("ROLLBACK").unwrap();
    in_time(sent).await.unwrap().unwrap();
    assert_eq!(received(&runs, "locked").await, ["box"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn sequences_that_lag_behind_the_rows_lose_no_run_and_reorder_no_signal() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    for id in (0..10).map(|number| number.to_string()) {
        runs.start(&id, Trail::new()).await.unwrap();
        runs.send(&id, "parcel", "one").await.unwrap();
    }
    database.sql(
        "SELECT setval(oid, 1, false) FROM pg_class
         WHERE relkind = 'S' AND relnamespace = 'pocketflow'::regnamespace",
    );
    runs.start("new", Trail::new()).await.unwrap();
    assert_eq!(runs.find().await.unwrap()[10].id, "new");
    runs.send("9", "parcel", "two").await.unwrap();
    assert_eq!(received(&runs, "9").await, ["one", "two"]);
    let error = runs.start("3", Trail::new()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AlreadyExists);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_that_no_synchronous_standby_has_confirmed_is_not_acknowledged() {
    for statement_timeout in ["0", "1min"] {
        let settings = "synchronous_standby_names = 'away'\nsynchronous_commit = local";
        let database = Server::start_with(settings).database();
        let (server, reader) = (database.server(), inbox(connect(database.url()).await));
        reader.start("a", Trail::new()).await.unwrap();
        let options = format!(
            "-c%20synchronous_commit%3Don%20-c%20client_min_messages%3Derror%20-c%20statement_timeout%3D{statement_timeout}"
        );
        let runs = inbox(connect(format!("{}?options={options}", database.url())).await);
        let sent = tokio::spawn(runs.send("a", "parcel", "box").into_future());
        // Whatever ends the wait, the repeat must wait too, though it finds the work done.
        let mut ended = vec![String::new()];
        for end in ["pg_cancel_backend", "pg_terminate_backend", ""] {
            let waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
            let mut pid = String::new();
            until("a commit waits", async || {
                pid = server.superuser_sql(waiting);
                !ended.contains(&pid) || sent.is_finished()
            })
            .await;
            if !end.is_empty() && !pid.is_empty() {
                server.superuser_sql(&format!("SELECT {end}({pid})"));
            }
            ended.push(pid);
        }
        // On a slow machine, the call may have run out of patience.
        if sent.is_finished() {
            assert_eq!(sent.await.unwrap().unwrap_err().kind(), ErrorKind::Store);
            continue;
        }
        server.superuser_sql("ALTER SYSTEM SET synchronous_standby_names = ''");
        server.superuser_sql("SELECT pg_reload_conf()");
        if let Err(error) = in_time(sent).await.unwrap() {
            assert!(error.to_string().contains("standby"), "{error}");
        }
        assert_eq!(received(&reader, "a").await, ["box"]);
    }
}

#[derive(Action)]
enum Turn {
    Again,
    Done,
}

fn count_down(left: &mut u32) -> Turn {
    *left -= 1;
    match left {
        0 => Turn::Done,
        _ => Turn::Again,
    }
}

fn rest(_: &mut u32) {}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_step_is_one_round_trip() {
    const STEPS: u32 = 200;
    let database = database();
    let (proxy, trips) = (database.proxy(), Arc::new(AtomicUsize::new(0)));
    let flow = flow! { count_down - "again" >> count_down; count_down - "done" >> rest };
    let runs = flow.durable(connect(proxy.url()).await, "counted");
    let counter = Arc::clone(&trips);
    proxy.judge(move |sent| {
        let is_of_a_run = sent.contains(WRITE) || sent.contains("pocketflow.read_runs");
        counter.fetch_add(is_of_a_run.into(), SeqCst);
        Fate::Pass
    });
    runs.start("a", STEPS).await.unwrap();
    // The start and the last step are more, and a slow machine may have to ask for the time.
    let trips = trips.load(SeqCst) as u32;
    assert!((STEPS..STEPS + 20).contains(&trips), "{trips}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_that_saves_step_after_step_can_be_cancelled_from_another_store() {
    let database = database();
    let open = async || {
        let flow = flow! { count_down - "again" >> count_down; count_down - "done" >> rest };
        flow.durable(connect(database.url()).await, "counted")
    };
    let (runs, operator) = (open().await, open().await);
    // The driver holds its run's lock nearly all of the time, as with a slow disk.
    database.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NULL; END';
         CREATE TRIGGER dawdle AFTER INSERT OR UPDATE ON pocketflow.receipts FOR EACH ROW EXECUTE FUNCTION dawdle()",
    );
    let drive = tokio::spawn(runs.start("a", u32::MAX));
    let has_begun = async || operator.info("a").await.is_ok_and(|run| run.steps > 0);
    until("it has saved a step", has_begun).await;
    in_time(operator.cancel("a")).await.unwrap();
    let error = in_time(drive).await.unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled, "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_delete_comes_after_the_last_write_of_a_run_that_was_dropped() {
    let (database, log) = (database(), Log::default());
    let (proxy, hold) = (database.proxy(), Hold::new("one", &log));
    let runs = inbox(connect(proxy.url()).await);
    proxy.stall(&[r#""gates":"#]);
    let drive = tokio::spawn(runs.start("a", Trail::new()));
    until("its write hangs", async || proxy.delayed() > 0).await;
    drive.abort();
    assert!(drive.await.unwrap_err().is_cancelled());
    let deleted = tokio::spawn({
        let runs = runs.clone();
        async move { runs.delete("a").await }
    });
    tokio::task::yield_now().await;
    proxy.mend();
    in_time(deleted).await.unwrap().unwrap();
    let left = "SELECT run FROM pocketflow.runs UNION ALL SELECT run FROM pocketflow.gates";
    assert_eq!(database.sql(left), "");

    let held = hold.on(connect(database.url()).await);
    for id in (0..20).map(|number| number.to_string()) {
        let drive = tokio::spawn(held.start(&id, Trail::new()));
        log.until(&format!("one begins {id}")).await;
        drive.abort();
        assert!(drive.await.unwrap_err().is_cancelled());
        held.delete(&id).await.unwrap();
    }
}

struct Ask;

#[node(ask)]
impl Ask {
    fn prep(_: &Trail) -> &'static str {
        "Ship?"
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

/// One value of JSON can hold 256 MiB in the database.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_whose_questions_pass_256_mib_together_can_be_read_and_removed() {
    let database = database();
    let runs = flow! { Ask }.durable(connect(database.url()).await, "asks");
    for id in ["huge", "small"] {
        runs.start(id, Trail::new()).await.unwrap();
    }
    // Asking them one by one would take an unoptimised build minutes.
    database.sql(
        "INSERT INTO pocketflow.gates SELECT copy.*
         FROM pocketflow.gates g, to_json(repeat('x', 1000000)) large, generate_series(1, 270) n,
             jsonb_populate_record(g, jsonb_build_object(
                 'key', md5(n::text), 'question_id', n::text, 'question', large::text)) copy
         WHERE g.run = (SELECT run FROM pocketflow.runs WHERE id = 'huge')",
    );
    let page = runs.find().await.unwrap();
    let counts = Vec::from_iter(page.iter().map(|run| run.questions.len()));
    assert_eq!(counts, [271, 1]);
    drop(page);
    match runs.wait("huge").await.unwrap() {
        Outcome::Paused { questions, .. } => assert_eq!(questions.len(), 271),
        _ => panic!("it is not paused"),
    }
    runs.cancel("huge").await.unwrap();
    runs.delete("huge").await.unwrap();
}
