//! Opening a file of format version 1.

use std::fs;
use std::path::PathBuf;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Sqlite};
use rusqlite::Connection;
use rusqlite::types::Null;
use tempfile::TempDir;

fn version_1_file() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    fs::write(&path, include_bytes!("../../fixtures/format-1.db")).unwrap();
    (folder, path)
}

fn text(db: &Connection, sql: &str) -> String {
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

fn schema(db: &Connection) -> String {
    let sql = "SELECT concat(user_version, group_concat(sql ORDER BY name))
               FROM sqlite_schema, pragma_user_version";
    text(db, sql)
}

fn nothing(_: &mut ()) {}

#[tokio::test]
async fn migrated_runs_keep_their_key_scheme_and_new_runs_and_forks_get_the_next() {
    let (_folder, path) = version_1_file();
    let orders = flow! { nothing }.durable(Sqlite::open(&path).unwrap(), "orders");
    orders.start("new", ()).await.unwrap();
    orders.fork("finished", 1, "fork").await.unwrap();
    let sql = "SELECT group_concat(key_scheme, '' ORDER BY run) FROM runs";
    assert_eq!(text(&Connection::open(path).unwrap(), sql), "111111122");
}

#[test]
fn a_file_that_many_open_at_once_ends_up_like_a_new_one() {
    let (folder, path) = version_1_file();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| Sqlite::open(&path).unwrap());
        }
    });
    let new = folder.path().join("new.db");
    Sqlite::open(&new).unwrap();
    let [migrated, new] = [path, new].map(|path| schema(&Connection::open(path).unwrap()));
    assert!(migrated.starts_with("2CREATE"), "{migrated}");
    assert_eq!(migrated, new);
}

#[test]
fn a_migration_that_fails_part_way_changes_nothing() {
    let (_folder, path) = version_1_file();
    let db = Connection::open(&path).unwrap();
    db.execute_batch("ALTER TABLE runs ADD COLUMN key_scheme ANY")
        .unwrap();
    let before = schema(&db);
    assert_eq!(Sqlite::open(&path).unwrap_err().kind(), ErrorKind::Store);
    assert_eq!(schema(&db), before);
}

/// Each request of the release that wrote version 1 begins with one of these statements.
const OLDER_RELEASE: [&str; 7] = [
    "SELECT run, id, key, status, message, last_step, driver, lease FROM runs WHERE flow = ? AND id = ?",
    "SELECT run, id, key, status, message, last_step, driver, lease FROM runs WHERE flow = ? ORDER BY run",
    "SELECT 1 FROM runs WHERE run = ? AND lease = ?",
    "UPDATE runs SET driver = NULL, lease = ? WHERE run = ? AND lease = ?",
    "UPDATE runs SET status = 'ready', message = NULL, driver = ?, lease = ? WHERE run = ? AND lease = ?",
    "UPDATE runs SET driver = NULL WHERE run = ? AND lease = ?",
    "INSERT INTO runs (flow, id, key, status, last_step, driver, lease) VALUES (?, ?, ?, 'ready', ?, ?, ?)",
];

#[test]
fn the_older_release_can_neither_claim_nor_write_once_its_file_is_migrated() {
    let (_folder, path) = version_1_file();
    let older = Connection::open(&path).unwrap();
    let statements = OLDER_RELEASE.map(|sql| older.prepare(sql).unwrap());
    let _store = Sqlite::open(&path).unwrap();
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
