use std::fs;
use std::path::{Path, PathBuf};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Store};
use pocketflow_tests::Random;
use rusqlite::Connection;
use tempfile::TempDir;

fn grow(text: &mut String) {
    text.extend((0..3000).map(|number| format!("{number} ")));
}

fn desk(path: &Path) -> Result<Durable<String>, pocketflow::Error> {
    Ok(flow! { grow }.durable(Store::open(path)?, "desk"))
}

/// A closed store with one finished run, and that run's state.
fn store() -> (TempDir, PathBuf, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    let desk = desk(&path).unwrap();
    desk.start("run", String::new()).blocking().unwrap();
    let mut state = String::new();
    grow(&mut state);
    (folder, path, state)
}

fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect();
    files.sort();
    files
}

#[track_caller]
fn assert_refused_untouched(path: &Path, cause: &str) {
    let before = contents(path.parent().unwrap());
    let error = Store::open(path).unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(
        message.contains(cause) && message.contains("runs.db"),
        "{message}"
    );
    assert!(
        contents(path.parent().unwrap()) == before,
        "the folder has changed"
    );
}

#[test]
fn a_file_of_another_kind_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    for bytes in [&b"x"[..], b"a shopping list\n", &[7; 9000]] {
        fs::write(&path, bytes).unwrap();
        assert_refused_untouched(&path, "not a pocketflow store");
    }
}

#[test]
fn another_programs_database_is_refused() {
    for setup in ["", "PRAGMA journal_mode = WAL;", "PRAGMA user_version = 1;"] {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("runs.db");
        let sql = format!("{setup} CREATE TABLE runs (name); INSERT INTO runs VALUES ('theirs');");
        Connection::open(&path)
            .unwrap()
            .execute_batch(&sql)
            .unwrap();
        assert_refused_untouched(&path, "not a pocketflow store");
    }
}

#[test]
fn a_newer_format_is_refused() {
    let (_folder, path, _) = store();
    Connection::open(&path)
        .unwrap()
        .pragma_update(None, "user_version", 4)
        .unwrap();
    assert_refused_untouched(&path, "format version 4");
}

#[test]
fn a_read_only_file_is_refused() {
    let (_folder, path, _) = store();
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    assert_refused_untouched(&path, "read-only");
}

#[test]
fn a_truncated_file_is_refused() {
    let (_folder, path, _) = store();
    let whole = fs::read(&path).unwrap();
    for length in [
        50,
        100,
        5000,
        whole.len() / 2,
        whole.len() - 4096,
        whole.len() - 1,
    ] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_refused_untouched(&path, if length < 100 { "" } else { "damaged" });
    }
}

#[test]
fn a_folder_or_a_missing_parent_gives_a_clear_error() {
    let folder = TempDir::new().unwrap();
    assert!(
        Store::open(folder.path())
            .unwrap_err()
            .to_string()
            .ends_with("it is not a file")
    );
    let error = Store::open(folder.path().join("absent/runs.db")).unwrap_err();
    assert_eq!(
        error.downcast_ref::<std::io::Error>().unwrap().kind(),
        std::io::ErrorKind::NotFound
    );
}

#[tokio::test]
async fn a_flipped_bit_never_gives_a_wrong_state() {
    let (_folder, path, state) = tokio::task::spawn_blocking(store).await.unwrap();
    let whole = fs::read(&path).unwrap();
    let used: Vec<usize> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
    let (mut random, mut noticed) = (Random::new(1), 0);
    for _ in 0..300 {
        let mut damaged = whole.clone();
        damaged[used[random.below(used.len())]] ^= 1 << random.below(8);
        fs::write(&path, &damaged).unwrap();
        match async { desk(&path)?.state("run").await }.await {
            Ok(loaded) => assert!(loaded == state),
            Err(error) => {
                assert!(
                    matches!(error.kind(), ErrorKind::Store | ErrorKind::NotFound),
                    "{error}"
                );
                assert!(fs::read(&path).unwrap() == damaged, "{error}");
                noticed += 1;
            }
        }
    }
    assert!(noticed > 150, "{noticed}");
}

#[cfg(unix)]
#[test]
fn a_new_store_is_readable_by_its_owner_only() {
    use std::os::unix::fs::PermissionsExt;

    let folder = TempDir::new().unwrap();
    let desk = desk(&folder.path().join("runs.db")).unwrap();
    desk.start("run", String::new()).blocking().unwrap();
    for name in ["runs.db", "runs.db-wal", "runs.db-shm"] {
        let mode = fs::metadata(folder.path().join(name))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}

#[test]
fn a_closed_store_is_one_file_in_write_ahead_mode() {
    let (folder, path, _) = store();
    assert_eq!(contents(folder.path()).len(), 1);
    let mode: String = Connection::open(path)
        .unwrap()
        .pragma_query_value(None, "journal_mode", |row| row.get(0))
        .unwrap();
    assert_eq!(mode, "wal");
}

#[test]
fn a_database_address_is_refused_without_showing_it() {
    for address in [
        "postgres://app:hunter2@db/orders",
        "postgresql://db/orders?password=hunter2",
        "host=db user=app password=hunter2",
        "sslmode=require password = hunter2",
        "host=/run/postgresql password=hunter2",
    ] {
        let error = Store::open(address).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert_eq!(error.kind(), ErrorKind::Store);
        assert!(
            shown.contains("`Store::connect`") && !shown.contains("hunter2"),
            "{shown}"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    Store::open(folder.path().join("runs of user=5.db")).unwrap();
}
