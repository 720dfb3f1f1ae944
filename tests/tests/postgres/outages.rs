//! A database that stops and starts again.

use std::time::Duration;

use pocketflow::{ErrorKind, Status};
use pocketflow_tests::postgres::{Server, Shutdown};

use crate::fixtures::*;
use crate::orders::Shop;

async fn serve_through_restarts(server: &Server, url: &str) {
    let mut shop = Shop::open(url).await;
    for shutdown in [Shutdown::Immediate, Shutdown::Fast] {
        let server = server.clone();
        let restart = tokio::task::spawn_blocking(move || {
            std::thread::sleep(Duration::from_millis(150));
            server.restart(shutdown);
        });
        while !restart.is_finished() {
            shop.serve(20).await;
        }
        restart.await.unwrap();
    }
    shop.serve(1).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_restart_or_a_crash_of_the_database_fails_no_request_and_loses_nothing() {
    let database = Server::start().database();
    serve_through_restarts(database.server(), &database.url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_restart_behind_pgbouncer_fails_no_request_and_loses_nothing() {
    let database = Server::start().database();
    let bouncer = database.bouncer();
    serve_through_restarts(database.server(), &bouncer.url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_outage_that_outlasts_the_lease_stops_the_work_and_a_worker_takes_it_up_again() {
    let (database, log) = (Server::start().database(), Log::default());
    let hold = Hold::new("one", &log);
    let runs = hold.on(connect_with_short_lease(&database.url()).await);
    let called = tokio::spawn(runs.start("called", Trail::new()));
    log.until("one begins called").await;
    let _worker = Working::on(&runs);
    runs.start("queued", Trail::new()).enqueue().await.unwrap();
    log.until("one begins queued").await;

    database.server().stop(Shutdown::Immediate);
    let error = in_time(called).await.unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store, "{error}");
    assert!(error.to_string().contains("renew its lease"), "{error}");
    log.until("one ends called").await;
    log.until("one ends queued").await;

    hold.release_all();
    database.server().start_again();
    for id in ["called", "queued"] {
        assert_eq!(finished(runs.wait(id)).await, ["one"]);
        assert_eq!(runs.status(id).await.unwrap(), Status::Finished);
    }
}
