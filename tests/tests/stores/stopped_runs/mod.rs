//! Runs that the release at commit b5639d6 stopped in every kind of place. Every later release must
//! finish them, with the same keys for the work that had begun, and without repeating saved work.
//!
//! `fixtures/stopped-runs` has them in SQLite's format 2 and in Postgres's format 1. A JSON file
//! beside each store lists every run's calls and questions, with their keys. The writer's process
//! was killed at the end. The times of its Postgres lease and receipts were then set back to the
//! time on the store's clock, so that the lease has run out in any year.
//!
//! A run's id says where it stands:
//!
//! | Id | What the store holds |
//! |---|---|
//! | `in a plain …` | The keys of a batch's items, but none of the results that had arrived |
//! | `in a checkpoint batch` | One of two equal items, and a kept failure |
//! | `in a checkpoint batch of sub-flows` | One at its start, and one in its nested flow |
//! | `in branches` | One of two `checkpoint` branches. A plain branch had finished too |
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

mod finish;
mod flow;
mod work;

use pocketflow_tests::Disk;

use self::finish::{Driver, finish_all};
use self::work::Services;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/stopped-runs");

async fn finish_on_sqlite(driver: Driver, services: Services) {
    let disk = Disk::sqlite();
    std::fs::copy(format!("{FIXTURES}/sqlite.db"), disk.path()).unwrap();
    let stopped = std::fs::read_to_string(format!("{FIXTURES}/sqlite.json")).unwrap();
    finish_all(disk.location(), &stopped, driver, services).await;
}

#[tokio::test]
async fn a_caller_finishes_them_on_sqlite() {
    finish_on_sqlite(Driver::Caller, Services::default()).await;
}

#[tokio::test]
async fn a_worker_finishes_them_on_sqlite_with_the_items_in_another_order() {
    finish_on_sqlite(Driver::Worker, Services::reversing_items()).await;
}

#[cfg(feature = "postgres")]
async fn finish_on_postgres(driver: Driver, services: Services) {
    use pocketflow_tests::postgres::{Server, psql};

    let database = Server::start().database();
    let (url, dump) = (database.url(), format!("{FIXTURES}/postgres.sql"));
    let restored = psql().args([&url, "--file", &dump]).output().unwrap();
    assert!(restored.status.success(), "{restored:?}");
    let stopped = std::fs::read_to_string(format!("{FIXTURES}/postgres.json")).unwrap();
    finish_all(&url, &stopped, driver, services).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_caller_finishes_them_on_postgres_with_the_items_in_another_order() {
    finish_on_postgres(Driver::Caller, Services::reversing_items()).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_worker_finishes_them_on_postgres() {
    finish_on_postgres(Driver::Worker, Services::default()).await;
}
