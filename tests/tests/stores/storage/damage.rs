//! One damaged run among sound ones.

use std::fs;
use std::path::Path;

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Status, Store};
use rusqlite::Connection;
use tempfile::TempDir;

fn draft(text: &mut String) {
    text.push('?');
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(text: &String) -> String {
        format!("Approve {text}")
    }
    fn post(_: &mut String, _: bool) {}
}

fn desk(path: &Path) -> Durable<String> {
    flow! { draft >> Approve }.durable(Store::open(path).unwrap(), "desk")
}

/// A store with the paused runs `bad` and `good`, opened again after `damage` is done to its file.
async fn damaged(damage: impl FnOnce(&Path)) -> (TempDir, Durable<String>) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    for id in ["bad", "good"] {
        desk(&path).start(id, id.to_owned()).await.unwrap();
    }
    damage(&path);
    (folder, desk(&path))
}

fn flip_a_bit(path: &Path, in_first: &[u8], bit: u8) {
    let mut bytes = fs::read(path).unwrap();
    let mut windows = bytes.windows(in_first.len());
    let at = windows.position(|window| window == in_first).unwrap();
    bytes[at] ^= 1 << bit;
    fs::write(path, bytes).unwrap();
}

async fn delete_bad_and_finish_good(desk: &Durable<String>) {
    assert_eq!(desk.list().await.unwrap().len(), 2);
    desk.delete("bad").await.unwrap();
    let runs = desk.list().await.unwrap();
    assert!(matches!(&runs[..], [(id, Status::Paused { .. })] if id == "good"));
    let yes = |_| async { true };
    desk.resume("good").answer_with(yes).await.unwrap();
    assert_eq!(desk.history("good").await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_run_with_a_damaged_question_lists_as_failed_and_can_be_deleted() {
    // The top bit also makes the text invalid UTF-8.
    for bit in [0, 7] {
        let (_folder, desk) = damaged(|path| flip_a_bit(path, b"Approve bad?", bit)).await;
        let (_, status) = desk.list().await.unwrap().remove(0);
        assert!(
            matches!(&status, Status::Failed { message, .. } if message.contains("damaged")),
            "{status:?}"
        );
        assert_eq!(desk.status("bad").await.unwrap(), status);
        let error = desk.resume("bad").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Store);
        delete_bad_and_finish_good(&desk).await;
    }
}

#[tokio::test]
async fn a_run_can_be_deleted_whichever_of_its_rows_is_damaged() {
    for sql in [
        "UPDATE runs SET status = 'pauced' WHERE run = 1",
        "UPDATE runs SET status = CAST(x'ff' AS TEXT) WHERE run = 1",
        "UPDATE runs SET key = x'00' WHERE run = 1",
        "UPDATE runs SET key_scheme = 66 WHERE run = 1",
        "UPDATE runs SET last_step = 66 WHERE run = 1",
        "UPDATE steps SET path = CAST(x'ff' AS TEXT) WHERE step = 2",
        "UPDATE steps SET previous = 4 WHERE step = 2",
        "UPDATE steps SET previous = 2 WHERE step = 2",
        "DELETE FROM steps WHERE step = 1",
    ] {
        let damage = |path: &Path| Connection::open(path).unwrap().execute_batch(sql).unwrap();
        let (_folder, desk) = damaged(damage).await;
        delete_bad_and_finish_good(&desk).await;
    }
}

#[tokio::test]
async fn a_run_whose_row_no_longer_matches_its_index_can_be_deleted() {
    let (_folder, desk) = damaged(|path| {
        let sql = "SELECT key FROM gates WHERE run = 1";
        let db = Connection::open(path).unwrap();
        let key: Vec<u8> = db.query_row(sql, [], |row| row.get(0)).unwrap();
        drop(db);
        flip_a_bit(path, &key, 0);
    })
    .await;
    delete_bad_and_finish_good(&desk).await;
}
