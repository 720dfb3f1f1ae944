//! Starting a run, or sending it a signal, in the caller's own transaction.

use std::time::{Duration, Instant};

use futures_util::future::{join, join_all, try_join_all};
use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Status, Store};
use pocketflow_tests::postgres::{Database, Session};

use crate::callers::{Caller, Route};
use crate::fixtures::*;
use crate::schema::guest_of;

const BEGINNINGS: [&str; 3] = [
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT 1",
    "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1",
    "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1",
];

fn start(runs: &Durable<Trail>, id: &str, word: &str) -> String {
    runs.start(id, vec![word.to_owned()]).to_request().unwrap()
}

fn parcel(runs: &Durable<Trail>, id: &str, word: &str) -> String {
    runs.send(id, "parcel", word).to_request().unwrap()
}

fn first_parcel(runs: &Durable<Trail>, id: &str, word: &str) -> String {
    let delivery = runs.send(id, "parcel", word).or_start(Trail::new());
    delivery.to_request().unwrap()
}

async fn until_one_waits_for_a_lock(database: &Database) {
    let waiting = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until("one waits", async || !database.sql(waiting).is_empty()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_run_and_a_signal_exist_once_the_transaction_commits_and_never_if_it_rolls_back() {
    for route in Route::all() {
        let runs = inbox(connect(route.database.url()).await);
        let mut caller = route.caller().await;
        let requests = [start(&runs, "a", "first"), parcel(&runs, "a", "box")];
        for end in ["ROLLBACK", "COMMIT"] {
            caller.run("BEGIN").await;
            assert_eq!(caller.submit(&requests[0]).await.unwrap(), "started");
            assert_eq!(caller.submit(&requests[1]).await.unwrap(), "sent");
            assert_eq!(runs.list().await.unwrap(), []);
            caller.run(end).await;
        }
        assert_eq!(runs.status("a").await.unwrap(), Status::Ready);
        assert_eq!(received(&runs, "a").await, ["first", "box"]);

        for end in ["ROLLBACK", "COMMIT"] {
            caller.run("BEGIN").await;
            caller.submit(&parcel(&runs, "a", end)).await.unwrap();
            assert_eq!(runs.find().paused().count().await.unwrap(), 1);
            caller.run(end).await;
        }
        // The store remembers the run as it was before that commit.
        runs.send("a", "parcel", "last").await.unwrap();
        assert_eq!(
            received(&runs, "a").await,
            ["first", "box", "COMMIT", "last"]
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_taken_id_leaves_the_run_and_the_transaction_whole_under_any_isolation() {
    for route in Route::all() {
        let runs = inbox(connect(route.database.url()).await);
        let mut caller = route.caller().await;
        caller.run("CREATE TABLE orders (number integer)").await;
        for (number, begin) in BEGINNINGS.into_iter().enumerate() {
            let [old, new] = ["old", "new"].map(|age| format!("{age} {number}"));
            runs.start(&old, Trail::new()).enqueue().await.unwrap();
            caller.run(begin).await;
            runs.start(&new, Trail::new()).enqueue().await.unwrap();
            for id in [&old, &new] {
                assert_eq!(
                    caller.submit(&start(&runs, id, "late")).await.unwrap(),
                    "exists"
                );
            }
            caller.run("INSERT INTO orders VALUES (1); COMMIT").await;
            assert!(runs.state(old).await.unwrap().is_empty());
            assert!(runs.state(new).await.unwrap().is_empty());
        }
        assert_eq!(route.database.sql("SELECT count(*) FROM orders"), "3");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn of_two_transactions_that_race_the_second_waits_for_the_end_of_the_first() {
    type Request = fn(&Durable<Trail>, &str, &str) -> String;
    let races: [(Request, _, _, &[&str]); 4] = [
        (start, "COMMIT", "exists", &["one"]),
        (start, "ROLLBACK", "started", &["two"]),
        (first_parcel, "COMMIT", "sent", &["one", "two"]),
        (first_parcel, "ROLLBACK", "started", &["two"]),
    ];
    for route in Route::all() {
        let runs = inbox(connect(route.database.url()).await);
        let (mut first, mut second) = (route.caller().await, route.caller().await);
        for (number, (request, end, outcome, trail)) in races.into_iter().enumerate() {
            let id = number.to_string();
            first.run("BEGIN").await;
            assert_eq!(
                first.submit(&request(&runs, &id, "one")).await.unwrap(),
                "started"
            );
            let end_first = async {
                until_one_waits_for_a_lock(&route.database).await;
                first.run(end).await;
            };
            let (late, ()) = join(second.commit(&request(&runs, &id, "two")), end_first).await;
            assert_eq!(late.unwrap(), outcome);
            assert_eq!(received(&runs, &id).await, trail);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_damaged_request_and_one_of_a_newer_library_are_errors() {
    for route in Route::all() {
        let runs = inbox(connect(route.database.url()).await);
        let (mut caller, whole) = (route.caller().await, start(&runs, "a", "first"));
        let mut damaged = vec![String::new(), "{}".to_owned(), format!("{whole}\n")];
        for at in (0..whole.len()).step_by(37) {
            let other = if &whole[at..=at] == "a" { "b" } else { "a" };
            damaged.push([&whole[..at], other, &whole[at + 1..]].concat());
            damaged.push(whole[..at].to_owned());
        }
        for request in damaged {
            let (code, message) = caller.commit(&request).await.unwrap_err();
            assert!(
                code == "22023" && message.contains("damaged"),
                "{code} {message}"
            );
        }
        let null = route.database.try_sql("SELECT pocketflow.submit(NULL)");
        assert!(null.unwrap_err().contains("damaged"));
        let newer = whole.replacen("pocketflow.1.", "pocketflow.2.", 1);
        let (code, message) = caller.commit(&newer).await.unwrap_err();
        assert!(
            code == "0A000" && message.contains("version 2"),
            "{code} {message}"
        );
        assert_eq!(runs.list().await.unwrap(), []);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_request_of_a_newer_flow_is_left_to_that_flow() {
    let database = database();
    let old = inbox(connect(database.url()).await);
    let new = old.migrate(2, |state| *state = serde_json::json!(["migrated"]));
    let mut caller = Caller::tokio(&database.url()).await;
    caller.commit(&start(&new, "new", "first")).await.unwrap();
    caller.commit(&start(&old, "old", "first")).await.unwrap();
    assert_eq!(
        old.resume("new").await.unwrap_err().kind(),
        ErrorKind::Incompatible
    );
    assert_eq!(received(&new, "new").await, ["first"]);
    assert_eq!(received(&new, "old").await, ["migrated"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn text_stays_text_and_the_callers_settings_neither_matter_nor_change() {
    let database = database();
    let text = "'); DROP TABLE runs; $$ $contents$ \"\\ %s \0 \u{1}0 é.🦀";
    let runs = flow! { Parcel - _ >> Parcel }.durable(connect(database.url()).await, text);
    let state = Vec::from_iter((0..2000).map(|number| format!("{number} {text}")));
    let start = runs.start(text, state.clone()).tag(text, text).group(text);
    let signal = runs.send(text, "parcel", text).once(text);
    let [start, signal] = [start.to_request(), signal.to_request()].map(Result::unwrap);

    let session = Session::open(&database.url());
    let odd = "CREATE TEMPORARY TABLE runs (); CREATE TEMPORARY TABLE signals (); BEGIN;
               SET LOCAL search_path = pg_temp; SET client_encoding = LATIN1; SET bytea_output = escape;
               SET standard_conforming_strings = off; SET lock_timeout = '77s'";
    session.query(odd).unwrap();
    // The language adds its own settings when it is first used.
    session.query("DO $$ BEGIN END $$").unwrap();
    let settings = || {
        session
            .query("SELECT name || setting FROM pg_settings")
            .unwrap()
    };
    let before = settings();
    for (request, outcome) in [
        (&start, "started"),
        (&signal, "sent"),
        (&signal, "repeated"),
    ] {
        let sql = format!("SELECT pocketflow.submit('{request}')");
        assert_eq!(session.query(&sql).unwrap(), [outcome]);
    }
    assert_eq!(settings(), before);
    session.query("COMMIT").unwrap();

    let found = runs.find().tag(text, text).group(text).await.unwrap();
    assert_eq!(
        (&*found[0].id, found[0].group.as_deref()),
        (text, Some(text))
    );
    runs.send(text, "parcel", "again").once(text).await.unwrap();
    assert_eq!(
        received(&runs, text).await,
        [state, vec![text.to_owned()]].concat()
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_submitted_run_is_stored_as_an_enqueued_one_but_has_its_own_keys_each_time() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    let start = |id| {
        let start = runs.start(id, Trail::new()).tag("x", "y").group("acme");
        start
            .budget("tokens", 5)
            .max_steps(7)
            .timeout(Duration::from_secs(9))
    };
    start("a").enqueue().await.unwrap();
    let (mut caller, request) = (
        Caller::tokio(&database.url()).await,
        start("b").to_request().unwrap(),
    );
    caller.commit(&request).await.unwrap();
    for table in ["runs", "steps", "tags"] {
        let shapes = format!(
            "SELECT count(*), count(DISTINCT to_jsonb(t)
                 - '{{run, id, name_key, key, lease_token, revision, ready_at, created, updated, idle_since, time}}'::text[])
             FROM pocketflow.{table} t"
        );
        assert_eq!(database.sql(&shapes), "2|1", "{table}");
    }
    let key = || database.sql("SELECT key FROM pocketflow.runs WHERE id = 'b'");
    let first = key();
    runs.delete("b").await.unwrap();
    caller.commit(&request).await.unwrap();
    assert_ne!(key(), first);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_cannot_be_submitted_is_refused_by_name() {
    let runs = inbox(connect(database().url()).await);
    let on_sqlite = inbox(Store::open(":memory:").unwrap());
    let start = || runs.start("a", Trail::new());
    let (send, long) = (|| runs.send("a", "parcel", "box"), "x".repeat(2000));
    for (request, kind, words) in [
        (
            start().or_resume().to_request(),
            ErrorKind::Failed,
            "`or_resume`",
        ),
        (
            start().observe(|_| {}).to_request(),
            ErrorKind::Failed,
            "`to_request` cannot save `observe`",
        ),
        (
            runs.resume("a").to_request(),
            ErrorKind::Failed,
            "can only follow `start`",
        ),
        (
            start().tag("x", &long).to_request(),
            ErrorKind::Store,
            "a tag's value",
        ),
        (start().group(&long).to_request(), ErrorKind::Store, "group"),
        (
            runs.renamed("a", "b").start("a", Trail::new()).to_request(),
            ErrorKind::Incompatible,
            "renamed",
        ),
        (
            send().once(&long).to_request(),
            ErrorKind::Store,
            "`once` key",
        ),
        (
            send().group("acme").to_request(),
            ErrorKind::Failed,
            "needs `or_start`",
        ),
        (
            send().or_start(7).to_request(),
            ErrorKind::Incompatible,
            "`or_start`",
        ),
        (
            runs.send("a", "letter", "").to_request(),
            ErrorKind::NotAsked,
            "letter",
        ),
        (
            runs.send("a", "parcel", 7).to_request(),
            ErrorKind::BadAnswer,
            "parcel",
        ),
        (
            on_sqlite.start("a", Trail::new()).to_request(),
            ErrorKind::Store,
            "needs a Postgres",
        ),
        (
            on_sqlite.send("a", "parcel", "").to_request(),
            ErrorKind::Store,
            "needs a Postgres",
        ),
    ] {
        let error = request.unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(words),
            "{error}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn under_a_stricter_isolation_a_signal_for_a_run_that_has_changed_asks_for_a_retry() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    let mut caller = Caller::tokio(&database.url()).await;
    for begin in &BEGINNINGS[1..] {
        let request = first_parcel(&runs, begin, "box");
        // The first time, the run is newer than the snapshot. Then only its signal is.
        for word in ["one", "two"] {
            caller.run(begin).await;
            runs.send(begin, "parcel", word)
                .or_start(Trail::new())
                .await
                .unwrap();
            assert_eq!(caller.submit(&request).await.unwrap_err().0, "40001");
            caller.run("ROLLBACK").await;
        }
        caller.run(begin).await;
        assert_eq!(caller.submit(&request).await.unwrap(), "sent");
        caller.run("COMMIT").await;
        assert_eq!(received(&runs, begin).await, ["one", "two", "box"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_driver_that_is_pausing_or_saving_misses_no_signal() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    let _worker = Working::on(&runs);
    let chat = async |id: &str| {
        let (mut caller, mut sent) = (Caller::tokio(&database.url()).await, Trail::new());
        for burst in 1..=8 {
            for _ in 0..burst {
                sent.push(sent.len().to_string());
                let request = first_parcel(&runs, id, &sent[sent.len() - 1]);
                caller.commit(&request).await.unwrap();
            }
            until("all are taken", async || {
                runs.state(id).await.unwrap() == sent
            })
            .await;
        }
    };
    join_all(["a", "b", "c"].map(chat)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_transaction_that_stays_open_holds_up_only_the_runs_that_it_has_named() {
    let (database, log) = (database(), Log::default());
    database.sql("ALTER ROLE CURRENT_USER SET lock_timeout = '1h'");
    let (hold, store) = (Hold::new("driver", &log), connect(database.url()).await);
    let step = hold.clone();
    let runs = flow! { step >> Parcel }.durable(store, "held");
    let _worker = Working::on(&runs);
    runs.start("driven", Trail::new()).enqueue().await.unwrap();
    log.until("driver begins driven").await;

    let mut caller = Caller::tokio(&database.url()).await;
    caller.run("BEGIN").await;
    caller
        .submit(&parcel(&runs, "driven", "box"))
        .await
        .unwrap();
    caller
        .submit(&first_parcel(&runs, "new", "box"))
        .await
        .unwrap();
    hold.release_all();
    let others = Vec::from_iter((0..10).map(|number| number.to_string()));
    let enqueue = |id| runs.start(id, Trail::new()).enqueue();
    let rest = async {
        try_join_all(others[1..].iter().map(|id| enqueue(&**id)))
            .await
            .unwrap();
        for id in &others[1..] {
            in_time(runs.wait(id)).await.unwrap();
        }
        caller.run("COMMIT").await;
    };
    let began = Instant::now();
    // The first keeps a connection busy, so that the taken id is likely to share a batch.
    let (first, (taken, ())) = join(enqueue(&others[0]), join(enqueue("new"), rest)).await;
    first.unwrap();
    let (error, may_have_given_up) = (taken.unwrap_err(), began.elapsed().as_secs() >= 30);
    assert!(
        error.kind() == ErrorKind::AlreadyExists || may_have_given_up,
        "{error}"
    );
    for id in ["driven", "new"] {
        assert_eq!(finished(runs.wait(id)).await, ["driver", "box"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_grants_in_the_manual_are_enough() {
    let database = database();
    let runs = inbox(connect(database.url()).await);
    let (guest, url) = guest_of(&database);
    let manual = include_str!("../../../docs/postgres.md").lines();
    let grants = String::from_iter(manual.filter(|line| line.starts_with("GRANT ")));
    database.sql(&grants.replace("TO shop", &format!("TO {guest}")));
    let mut caller = Caller::tokio(&url).await;
    let start = runs
        .start("a", vec!["x".repeat(99_999)])
        .tag("x", "y")
        .group("acme");
    caller.commit(&start.to_request().unwrap()).await.unwrap();
    received(&runs, "a").await;
    let signal = runs.send("a", "parcel", "box").once("1");
    caller.commit(&signal.to_request().unwrap()).await.unwrap();
    assert_eq!(received(&runs, "a").await[1], "box");
}
