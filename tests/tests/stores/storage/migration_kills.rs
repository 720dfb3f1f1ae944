//! Killing the process that migrates a file of format version 1, at each write.
//!
//! A limit on the size of files does it: the system kills a process that writes past the limit.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use pocketflow::Store;
use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;

use crate::storage::format_1::finish_runs;
use crate::storage::migration::{schema, text, version_1_file};

/// A block of `ulimit` is 512 or 1,024 bytes, so this strikes in each page of 4,096.
const BLOCKS_PER_TRY: usize = 4;

/// Has another process open and close the store. Gives false if the limit has killed it.
fn survives(path: &Path, blocks: usize) -> bool {
    let script = format!(r#"ulimit -c 0 && ulimit -f {blocks} && exec "$0" orders "$1""#);
    let mut child = Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_child")])
        .arg(path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(child.stdin.as_mut().unwrap(), "status none").unwrap();
    let output = child.wait_with_output().unwrap();
    let is_done = String::from_utf8_lossy(&output.stdout).contains("NotFound");
    let is_killed = output.status.signal().is_some();
    assert!(is_done || is_killed, "{output:?}");
    !is_killed
}

/// A connection that leaves the log as it finds it.
fn bystander(path: &Path) -> Connection {
    let db = Connection::open(path).unwrap();
    db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .unwrap();
    db
}

/// The schemas before and after a migration.
fn schemas() -> (String, String) {
    let (_folder, path) = version_1_file();
    let before = schema(&bystander(&path));
    Store::open(&path).unwrap();
    (before, schema(&bystander(&path)))
}

async fn check_whole(path: &Path, migrated: &str, blocks: usize) {
    finish_runs(path).await;
    let db = Connection::open(path).unwrap();
    assert_eq!(text(&db, "PRAGMA integrity_check"), "ok", "{blocks} blocks");
    assert_eq!(schema(&db), migrated, "{blocks} blocks");
}

#[tokio::test]
async fn a_migration_killed_at_any_write_to_the_log_is_done_again() {
    let ((before, after), mut kills) = (schemas(), 0);
    for blocks in (0..).step_by(BLOCKS_PER_TRY) {
        let (_folder, path) = version_1_file();
        // This keeps the log's index open, or the smaller limits would all strike as it is made.
        let db = bystander(&path);
        assert_eq!(schema(&db), before);
        let has_survived = survives(&path, blocks);
        let found = schema(&db);
        drop(db);
        check_whole(&path, &after, blocks).await;
        if found == after {
            break;
        }
        assert_eq!(
            (found, has_survived),
            (before.clone(), false),
            "{blocks} blocks"
        );
        kills += 1;
    }
    assert!(kills >= 10, "{kills}");
}

#[tokio::test]
async fn a_migration_killed_at_any_write_from_the_log_to_the_file_is_kept() {
    let ((_, after), mut torn_files) = (schemas(), 0);
    for blocks in (0..).step_by(BLOCKS_PER_TRY) {
        let (_folder, path) = version_1_file();
        let old_bytes = fs::read(&path).unwrap();
        // While this is open, the store that migrates cannot fold its log into the file.
        let db = bystander(&path);
        schema(&db);
        Store::open(&path).unwrap();
        drop(db);
        assert!(fs::read(&path).unwrap() == old_bytes);

        let has_survived = survives(&path, blocks);
        let new_bytes = fs::read(&path).unwrap();
        assert_eq!(schema(&bystander(&path)), after, "{blocks} blocks");
        if new_bytes != old_bytes {
            check_whole(&path, &after, blocks).await;
            torn_files += usize::from(!has_survived);
        }
        if has_survived {
            break;
        }
    }
    assert!(torn_files >= 10, "{torn_files}");
}
