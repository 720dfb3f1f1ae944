//! The rows that `checkpoint` work leaves in the file.

use pocketflow::Store;
use pocketflow::prelude::*;
use rusqlite::Connection;
use tempfile::TempDir;

fn add(n: &mut u32) {
    *n += 1;
}

fn fail(_: &mut u32) -> Result<(), &'static str> {
    Err("offline")
}

struct Deepest;

#[node(checkpoint)]
impl Deepest {
    fn prep(n: &u32) -> u32 {
        *n
    }
    fn exec(n: &u32) -> u32 {
        n + 1
    }
    fn post(_: &mut u32, _: u32) -> Result<(), &'static str> {
        Err("offline")
    }
}

struct Inner;

#[node(checkpoint)]
impl Inner {
    fn prep(n: &u32) -> u32 {
        *n
    }
    fn flow(&self) -> impl Node<u32> {
        flow! { add >> Deepest }
    }
    fn post(_: &mut u32, _: u32) {}
}

struct Outer;

#[node(batch, checkpoint, keep_going)]
impl Outer {
    fn prep(n: &u32) -> [u32; 1] {
        [*n]
    }
    fn flow(&self) -> impl Node<u32> {
        flow! { add >> Inner }
    }
    fn post(n: &mut u32, _: Vec<Result<u32, pocketflow::Error>>) -> Result<(), &'static str> {
        fail(n)
    }
}

#[tokio::test]
async fn saving_a_piece_removes_what_it_owns_at_any_depth() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("runs.db");
    let runs = Outer.durable(Store::open(&path).unwrap(), "runs");
    runs.start("a", 0).await.unwrap_err();
    let sql = "SELECT group_concat(path) FROM pieces";
    let db = Connection::open(path).unwrap();
    let paths: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
    // The first holds the inputs of the batch.
    assert_eq!(paths, "Outer,Outer[0]");
}
