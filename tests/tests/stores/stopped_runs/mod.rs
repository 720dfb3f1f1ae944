//! Runs that a release stopped in every kind of place. Every later release must finish them, with
//! the same keys for the work that had begun, and without repeating saved work.
//!
//! | Folder in `fixtures` | SQLite's format | Postgres's format | Runs |
//! |---|---|---|---|
//! | `stopped-runs`, from commit b5639d6 | 2 | 1 | Orders |
//! | `stopped-runs-2` | 3 | 2 | Orders and [`chats`] |
//!
//! A JSON file beside each store lists every order's calls and questions, with their keys. The
//! writer's process was killed at the end. The times of its Postgres lease and receipts were then
//! set back to the time on the store's clock, so that the lease has run out in any year.
//!
//! An order's id says where it stands:
//!
//! | Id | What the store holds |
//! |---|---|
//! | `in a plain …` | The inputs and the results that had arrived. In `stopped-runs`, only the keys of a batch's items |
//! | `in a checkpoint batch` | One of two equal items, and a kept failure |
//! | `in a checkpoint batch of sub-flows` | One at its start, and one in its nested flow |
//! | `in branches` | One of two `checkpoint` branches. A plain branch had finished too, which only `stopped-runs-2` has saved |
//! | `between tries …` | A failed try that a worker saved, of a step or of a plain batch's item |
//! | `on an …` | The edge's data or error, in a nested flow |
//! | `at a …` | A wait that is still open. In the sub-flow, another item has been answered |
//! | `with a… queued …` | A message that no driver has seen. The deadline of `in time` has since passed |
//! | `past a …` | A wait whose time has come, which no driver has seen |
//! | `queued`, `finished` | No step, and every step |
//! | `failed …`, `cancelled …` | The cause, with the work and the questions of that step |
//! | `forked …` | A fork of `finished`, whose first step had begun |
//! | `recorded, …` | The same with a recording, under a flow name of their own |
//! | `held by a dead driver` | A lease, and part of a `checkpoint` batch |
//!
//! Many also have signals with `once` keys, queued or taken.
//!
//! The tests of `pocketflow-temporal` include `flow.rs` and `work.rs` by their paths.

mod chat_flow;
mod chats;
mod finish;
mod flow;
mod work;

use pocketflow_tests::Disk;

use self::finish::{Driver, finish_all};
use self::work::Services;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const FOLDERS: [&str; 2] = ["stopped-runs", "stopped-runs-2"];

fn read(folder: &str, file: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{folder}/{file}")).unwrap()
}

fn copy_sqlite(folder: &str) -> Disk {
    // A test that fails shows this.
    println!("{folder}");
    let disk = Disk::sqlite();
    std::fs::copy(format!("{FIXTURES}/{folder}/sqlite.db"), disk.path()).unwrap();
    disk
}

async fn finish_on_sqlite(driver: Driver, services: fn() -> Services) {
    for folder in FOLDERS {
        let (disk, stopped) = (copy_sqlite(folder), read(folder, "sqlite.json"));
        finish_all(disk.location(), &stopped, driver, services()).await;
    }
}

#[tokio::test]
async fn a_caller_finishes_them_on_sqlite() {
    finish_on_sqlite(Driver::Caller, Services::default).await;
}

#[tokio::test]
async fn a_worker_finishes_them_on_sqlite_with_the_items_in_another_order() {
    finish_on_sqlite(Driver::Worker, Services::reversing_items).await;
}

#[tokio::test]
async fn the_chats_finish_on_sqlite() {
    let folder = "stopped-runs-2";
    let disk = copy_sqlite(folder);
    chats::finish_all(disk.location(), &read(folder, "sqlite-chats.json")).await;
}

#[cfg(feature = "postgres")]
mod on_postgres {
    use pocketflow_tests::postgres::{Database, Server};

    use super::*;

    fn restore(server: &Server, folder: &str) -> Database {
        // A test that fails shows this.
        println!("{folder}");
        server.restore(&format!("{folder}/postgres.sql"))
    }

    async fn finish(driver: Driver, services: fn() -> Services) {
        let server = Server::start();
        for folder in FOLDERS {
            let (database, stopped) = (restore(&server, folder), read(folder, "postgres.json"));
            finish_all(&database.url(), &stopped, driver, services()).await;
        }
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_caller_finishes_them_with_the_items_in_another_order() {
        finish(Driver::Caller, Services::reversing_items).await;
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_worker_finishes_them() {
        finish(Driver::Worker, Services::default).await;
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn the_chats_finish_and_a_stored_request_starts_another() {
        let folder = "stopped-runs-2";
        let database = restore(&Server::start(), folder);
        chats::finish_all(&database.url(), &read(folder, "postgres-chats.json")).await;

        // The store has connected by now, so this is the latest version of the function.
        let request = read(folder, "postgres-request.txt");
        let submit = format!("SELECT pocketflow.submit('{}')", request.trim_end());
        assert_eq!(database.sql(&submit), "started");
        assert_eq!(database.sql(&submit), "repeated");
        chats::finish_submitted(&database.url()).await;
    }
}
