//! A store whose files are read or removed by other code while it is open.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Status, Store};
use tempfile::TempDir;

fn add(n: &mut u32) {
    *n += 1;
}

fn sums(folder: &Path) -> Durable<u32> {
    flow! { add }.durable(Store::open(folder.join("runs.db")).unwrap(), "sums")
}

/// Has another process open the store, read from it and close it. Gives what that printed.
fn visit(folder: &Path) -> String {
    let mut child = Command::new(env!("CARGO_BIN_EXE_child"))
        .arg("orders")
        .arg(folder.join("runs.db"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(child.stdin.take().unwrap(), "status none").unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

/// The finished runs that a crash at this moment would leave.
async fn survivors(folder: &Path) -> usize {
    let copy = TempDir::new().unwrap();
    for name in ["runs.db", "runs.db-wal"] {
        if folder.join(name).exists() {
            fs::copy(folder.join(name), copy.path().join(name)).unwrap();
        }
    }
    let runs = sums(copy.path()).list().await.unwrap();
    runs.iter().filter(|run| run.1 == Status::Finished).count()
}

#[tokio::test]
async fn reading_the_stores_folder_loses_no_run() {
    let folder = TempDir::new().unwrap();
    let sums = sums(folder.path());
    sums.start("first", 0).await.unwrap();
    for entry in fs::read_dir(folder.path()).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            fs::read(path).unwrap();
        }
    }
    assert!(visit(folder.path()).contains("NotFound"));

    let mut finished = 1;
    for id in 0..10 {
        match sums.start(id.to_string(), 0).await {
            Ok(_) => finished += 1,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Store),
        }
    }
    assert_eq!(survivors(folder.path()).await, finished);
    #[cfg(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    assert_eq!(finished, 11);
}

#[tokio::test]
async fn closing_a_store_leaves_the_locks_of_other_connections_alone() {
    let folder = TempDir::new().unwrap();
    let sums = sums(folder.path());
    let other = rusqlite::Connection::open(folder.path().join("runs.db")).unwrap();
    other.execute_batch("SELECT count(*) FROM runs").unwrap();
    drop(sums);
    visit(folder.path());
    assert!(folder.path().join("runs.db-wal").exists());
}

#[tokio::test]
async fn a_store_whose_log_is_removed_keeps_its_runs_and_refuses_more() {
    for names in [&["-wal"][..], &["-shm"], &["-wal", "-shm"]] {
        let folder = TempDir::new().unwrap();
        let sums = sums(folder.path());
        sums.start("first", 0).await.unwrap();
        for name in names {
            fs::remove_file(folder.path().join(format!("runs.db{name}"))).unwrap();
        }
        let error = sums.start("second", 0).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Store);
        assert!(error.to_string().contains("removed"), "{error}");
        assert_eq!(survivors(folder.path()).await, 1, "{names:?}");
    }
}

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#[tokio::test]
async fn no_second_log_is_begun_while_a_removed_one_is_in_use() {
    for names in [&["-wal"][..], &["-shm"], &["-wal", "-shm"]] {
        let folder = TempDir::new().unwrap();
        let first = sums(folder.path());
        first.start("first", 0).await.unwrap();
        for name in names {
            fs::remove_file(folder.path().join(format!("runs.db{name}"))).unwrap();
        }
        let reply = visit(folder.path());
        assert!(reply.contains("Store"), "{names:?}: {reply}");
        drop(first);
        assert_eq!(sums(folder.path()).state("first").await.unwrap(), 1);
    }
}

#[tokio::test]
async fn a_store_whose_file_is_moved_away_takes_its_runs_along_and_refuses_more() {
    let (folder, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let sums = sums(folder.path());
    sums.start("first", 0).await.unwrap();
    let [from, to] = [&folder, &elsewhere].map(|folder| folder.path().join("runs.db"));
    fs::rename(from, to).unwrap();
    let error = sums.start("second", 0).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert_eq!(survivors(elsewhere.path()).await, 1);
}

#[tokio::test]
async fn a_store_whose_file_is_removed_refuses_writes() {
    let folder = TempDir::new().unwrap();
    let sums = sums(folder.path());
    sums.start("first", 0).await.unwrap();
    fs::remove_file(folder.path().join("runs.db")).unwrap();
    let started = sums.start("second", 0).await.map(drop);
    for result in [started, sums.delete("first").await] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Store);
    }
}
