//! Opening a file of an older format.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Outcome, Status, Store};
use rusqlite::Connection;
use rusqlite::types::Null;
use tempfile::TempDir;

use crate::storage::format_1::{Order, World, orders};

pub fn version_1_file() -> (TempDir, PathBuf) {
    file_with(include_bytes!("../../../fixtures/format-1.db"))
}

fn file_with(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

pub fn text(db: &Connection, sql: &str) -> String {
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

pub fn schema(db: &Connection) -> String {
    let sql = "SELECT concat(user_version, group_concat(sql ORDER BY name))
               FROM sqlite_schema, pragma_user_version";
    text(db, sql)
}

fn nothing(_: &mut ()) {}

#[tokio::test]
async fn migrated_runs_keep_their_key_scheme_and_new_runs_and_forks_get_the_next() {
    let (_folder, path) = version_1_file();
    let orders = flow! { nothing }.durable(Store::open(&path).unwrap(), "orders");
    orders.start("new", ()).await.unwrap();
    orders.fork("finished", 1, "fork").await.unwrap();
    let sql = "SELECT group_concat(key_scheme, '' ORDER BY run) FROM runs";
    assert_eq!(text(&Connection::open(path).unwrap(), sql), "111111133");
}

#[test]
fn a_file_that_many_open_at_once_ends_up_like_a_new_one() {
    let (folder, path) = version_1_file();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| Store::open(&path).unwrap());
        }
    });
    let new = folder.path().join("new.db");
    Store::open(&new).unwrap();
    let [migrated, new] = [path, new].map(|path| schema(&Connection::open(path).unwrap()));
    assert!(migrated.starts_with("3CREATE"), "{migrated}");
    assert_eq!(migrated, new);
}

#[test]
fn the_schema_changes_only_with_its_version() {
    let (folder, path) = file_with(include_bytes!("../../../fixtures/stopped-runs-2/sqlite.db"));
    let new = folder.path().join("new.db");
    let [released, new] = [path, new].map(|path| {
        Store::open(&path).unwrap();
        schema(&Connection::open(path).unwrap())
    });
    assert_eq!(released, new);
}

#[test]
fn a_migration_that_fails_part_way_changes_nothing() {
    let (_folder, path) = version_1_file();
    let db = Connection::open(&path).unwrap();
    db.execute_batch("ALTER TABLE runs ADD COLUMN key_scheme ANY")
        .unwrap();
    let before = schema(&db);
    assert_eq!(Store::open(&path).unwrap_err().kind(), ErrorKind::Store);
    assert_eq!(schema(&db), before);
}

/// Answers every question of a run, which something else must drive, until it has finished.
async fn answer_all(orders: &Durable<Order>, id: &str) {
    while let Outcome::Paused { questions, .. } = orders.wait(id).await.unwrap() {
        let answer = orders.answer(id, &questions[0].id, ": yes");
        answer.enqueue().await.unwrap();
    }
}

/// Lets a worker finish these runs.
async fn finish_by_worker(orders: &Durable<Order>, ids: &[&str]) {
    let all = async {
        for id in ids {
            answer_all(orders, id).await;
        }
    };
    let all = async {
        let finished = tokio::time::timeout(Duration::from_secs(120), all).await;
        finished.expect("the worker leaves a run undone");
    };
    orders.worker().run_until(all).await.unwrap();
}

#[tokio::test]
async fn a_worker_takes_the_migrated_runs_that_are_ready_and_no_others() {
    let ((_folder, path), world) = (version_1_file(), World::default());
    let orders = orders(&path, &world);
    let others = || orders.find().failed().cancelled();
    let (paused, stopped) = (
        orders.info("paused").await.unwrap(),
        others().await.unwrap(),
    );
    assert_eq!(stopped.len(), 2);

    let ready = ["enqueued", "answered", "half-finished"];
    finish_by_worker(&orders, &ready).await;
    let expected = orders.state("finished").await.unwrap();
    for id in ready {
        assert_eq!(orders.state(id).await.unwrap(), expected, "{id}");
    }
    // Four prices, three reads and a payment; a payment; and the first again, less three prices.
    assert_eq!(world.take_calls().0.len(), 8 + 1 + 5);
    assert_eq!(orders.info("paused").await.unwrap(), paused);
    assert_eq!(others().await.unwrap(), stopped);
}

#[tokio::test]
async fn a_worker_takes_over_a_run_whose_driver_died_before_the_migration() {
    let (_folder, path) = version_1_file();
    let sql = "UPDATE runs SET driver = 7 WHERE id = 'half-finished'";
    Connection::open(&path).unwrap().execute(sql, []).unwrap();
    let orders = orders(&path, &World::default());
    finish_by_worker(&orders, &["half-finished"]).await;
    assert_eq!(
        orders.status("half-finished").await.unwrap(),
        Status::Finished
    );
}

#[tokio::test]
async fn migrated_runs_were_created_at_their_first_step_and_updated_at_their_last() {
    let (_folder, path) = version_1_file();
    let orders = orders(&path, &World::default());
    let runs = orders.find().await.unwrap();
    assert_eq!(runs.len(), 7);
    for run in &runs {
        let history = orders.history(&run.id).await.unwrap();
        let last = history.last().map_or(run.created, |step| step.time);
        assert_eq!(
            (run.updated, run.steps),
            (last, history.len() as u64),
            "{run:?}"
        );
        // The start is a step too, which history leaves out.
        assert!(
            history.iter().all(|step| step.time > run.created),
            "{run:?}"
        );
        assert!(
            last.duration_since(run.created).unwrap().as_secs() < 60,
            "{run:?}"
        );
        assert!(run.created > SystemTime::UNIX_EPOCH, "{run:?}");
    }
    assert!(runs.is_sorted_by_key(|run| run.created));
    let older = orders.find().updated_before(runs[2].updated);
    assert_eq!(older.count().await.unwrap(), 2);
}

#[tokio::test]
async fn an_early_step_of_a_long_migrated_run_is_found_without_the_late_ones() {
    let (_folder, path) = version_1_file();
    let db = Connection::open(&path).unwrap();
    let add_step = "
        INSERT INTO steps SELECT NULL, step, number + 1, path, action, time, stage, root, depth, 0, 0, checksum
        FROM steps WHERE step = (SELECT last_step FROM runs WHERE id = 'finished');
        UPDATE runs SET last_step = last_insert_rowid() WHERE id = 'finished';";
    db.execute_batch(&add_step.repeat(200)).unwrap();
    let orders = orders(&path, &World::default());
    db.execute("DELETE FROM steps WHERE number = 150", [])
        .unwrap();
    for step in [1, 64, 100, 128, 160, 200] {
        orders.state_at("finished", step).await.unwrap();
    }
    let error = orders
        .state_at("finished", 149)
        .await
        .map(drop)
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
}

/// Each damages the run `answered`, whose last step is `LAST`.
const DAMAGE: [&str; 13] = [
    "DELETE FROM steps WHERE step = LAST",
    "DELETE FROM steps WHERE step = (SELECT previous FROM steps WHERE step = LAST)",
    "UPDATE steps SET previous = step WHERE step = LAST",
    "UPDATE steps SET number = -9223372036854775808, previous = step WHERE step = LAST",
    "UPDATE steps SET number = 9223372036854775807 WHERE step = LAST",
    "UPDATE steps SET time = 9223372036854775807 WHERE step = LAST",
    "UPDATE steps SET time = -9223372036854775808 WHERE step = LAST",
    "UPDATE steps SET stage = '?', checksum = 0 WHERE step = LAST",
    "UPDATE runs SET status = '?' WHERE last_step = LAST",
    "UPDATE runs SET status = 'pausfd' WHERE last_step = LAST",
    "UPDATE runs SET key = x'00' WHERE last_step = LAST",
    "UPDATE runs SET id = CAST(x'ff' AS TEXT) WHERE last_step = LAST",
    "UPDATE gates SET question = '{' WHERE run = (SELECT run FROM runs WHERE last_step = LAST)",
];

#[tokio::test]
async fn a_damaged_run_stops_neither_the_migration_nor_the_other_runs() {
    for damage in DAMAGE {
        let (_folder, path) = version_1_file();
        let sql = damage.replace("LAST", "(SELECT last_step FROM runs WHERE id = 'answered')");
        let changed = Connection::open(&path).unwrap().execute(&sql, []).unwrap();
        assert!(changed > 0, "{damage}");

        let orders = orders(&path, &World::default());
        finish_by_worker(&orders, &["enqueued", "half-finished", "paused"]).await;
        assert_eq!(orders.find().await.expect(damage).len(), 7, "{damage}");
        let misfits = orders.check().await.expect(damage);
        assert!(misfits.len() <= 1, "{damage}: {misfits:?}");
    }
}

/// Each request of the release that wrote version 1 begins with one of these statements.
const RELEASE_OF_VERSION_1: [&str; 7] = [
    "SELECT run, id, key, status, message, last_step, driver, lease FROM runs WHERE flow = ? AND id = ?",
    "SELECT run, id, key, status, message, last_step, driver, lease FROM runs WHERE flow = ? ORDER BY run",
    "SELECT 1 FROM runs WHERE run = ? AND lease = ?",
    "UPDATE runs SET driver = NULL, lease = ? WHERE run = ? AND lease = ?",
    "UPDATE runs SET status = 'ready', message = NULL, driver = ?, lease = ? WHERE run = ? AND lease = ?",
    "UPDATE runs SET driver = NULL WHERE run = ? AND lease = ?",
    "INSERT INTO runs (flow, id, key, status, last_step, driver, lease) VALUES (?, ?, ?, 'ready', ?, ?, ?)",
];

/// The same for the release that wrote version 2, which also frees a dropped run with the last.
const RELEASE_OF_VERSION_2: [&str; 6] = [
    "SELECT id, run, key, status, message, last_step, driver, lease_token FROM runs WHERE flow = ? AND id = ?",
    "SELECT status = 'cancelled' FROM runs WHERE run = ? AND lease_token = ?",
    "UPDATE runs SET status = 'ready', driver = ?, lease_token = ? WHERE run = ? AND lease_token = ?",
    "INSERT INTO runs (flow, id, key, status, last_step, driver, lease_token) VALUES (?, ?, ?, 'ready', ?, ?, ?)",
    "SELECT run, ifnull(CAST(lease_token AS INTEGER), 0) FROM runs WHERE flow = ? AND id = ?",
    "UPDATE runs SET driver = NULL WHERE run = ? AND lease_token = ? AND driver IS NOT NULL",
];

#[test]
fn an_older_release_can_neither_claim_nor_write_once_its_file_is_migrated() {
    let version_2 = file_with(include_bytes!("../../../fixtures/format-2.db"));
    for ((_folder, path), release) in [
        (version_1_file(), &RELEASE_OF_VERSION_1[..]),
        (version_2, &RELEASE_OF_VERSION_2[..]),
    ] {
        let older = Connection::open(&path).unwrap();
        let statements = Vec::from_iter(release.iter().map(|sql| older.prepare(sql).unwrap()));
        let _store = Store::open(&path).unwrap();
        for mut statement in statements {
            let nulls = vec![Null; statement.parameter_count()];
            let mut rows = statement.query(rusqlite::params_from_iter(nulls)).unwrap();
            let error = rows.next().map(drop).unwrap_err().to_string();
            assert!(
                error.contains("column") && error.contains("lease"),
                "{error}"
            );
        }
    }
}
