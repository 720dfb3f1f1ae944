//! Shared limits under lost replies and outages, and what they cost in queries.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use pocketflow::{ErrorKind, Limit, NodeContext};
use pocketflow_tests::postgres::{Fate, Server, Shutdown};

use crate::fixtures::*;

const WRITE: &str = "INSERT INTO pocketflow.limits";
const HOUR: Duration = Duration::from_secs(3600);

async fn take(limit: &Limit) -> impl Debug + use<> {
    let cx = NodeContext::default();
    in_time(limit.acquire(&cx)).await.unwrap()
}

async fn stays_waiting(acquire: impl Future<Output: Debug>) {
    let waited = tokio::time::timeout(Duration::from_secs(1), acquire).await;
    waited.expect_err("it has got a permit");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lost_reply_neither_leaks_a_permit_nor_gives_one_twice() {
    let database = Server::start().database();
    let proxy = database.proxy();
    let limit = connect(proxy.url()).await.limit("model");
    let (limit, writes) = (limit.at_once(2).rate(6, HOUR), Arc::new(AtomicU32::new(0)));
    let counted = Arc::clone(&writes);
    proxy.judge(move |request| {
        match request.contains(WRITE) && counted.fetch_add(1, SeqCst).is_multiple_of(2) {
            true => Fate::LoseReply,
            false => Fate::Pass,
        }
    });
    // A try is counted once as long as its process holds another permit.
    let _held = take(&limit).await;
    for _ in 0..5 {
        let _second = take(&limit).await;
        stays_waiting(take(&limit)).await;
    }
    stays_waiting(take(&limit)).await;
    assert!(writes.load(SeqCst) > 10);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_outage_gives_no_permit_and_one_that_outlasts_its_lease_counts_again() {
    let database = Server::start().database();
    let store = connect_with_short_lease(&database.url()).await;
    let (model, other) = (
        store.limit("model").at_once(1),
        store.limit("other").at_once(1),
    );
    let held = take(&model).await;

    database.server().stop(Shutdown::Immediate);
    let (began, cx) = (Instant::now(), NodeContext::default());
    let error = other.acquire(&cx).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store, "{error}");
    assert!(began.elapsed() >= Duration::from_secs(30));

    let mut waiting = pin!(take(&other));
    stays_waiting(&mut waiting).await;
    database.server().start_again();
    drop(waiting.await);
    let is_counted = "SELECT count(*) FROM pocketflow.limits, pocketflow.drivers
        WHERE name = '[\"model\"]' AND (state::json #>> '{0,0,1}')::bigint = driver AND expires > now()";
    until("the permit counts again", async || {
        database.sql(is_counted) == "1"
    })
    .await;
    drop(held);
    drop(take(&connect(database.url()).await.limit("model").at_once(1)).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_permit_whose_return_was_lost_comes_back() {
    let database = Server::start().database();
    let store = connect(database.url()).await;
    let held = take(&store.limit("model").at_once(1)).await;
    database.sql("CREATE TABLE before_failover AS TABLE pocketflow.limits");
    drop(held);
    let is_returned = async || database.sql("TABLE pocketflow.limits").is_empty();
    until("the permit is back", is_returned).await;
    database.sql(
        "UPDATE before_failover SET state = jsonb_set(state::jsonb, '{0,0,2}',
             to_jsonb(pocketflow.time_now(NULL) - 301000000000));
         INSERT INTO pocketflow.limits TABLE before_failover",
    );
    drop(take(&connect(database.url()).await.limit("model").at_once(1)).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_thousand_waiting_tries_cost_the_queries_of_one_and_an_idle_limit_none() {
    let database = Server::start().database();
    let proxy = database.proxy();
    let store = connect(proxy.url()).await;
    let (limit, queries) = (store.limit("model").at_once(1), Arc::new(AtomicU32::new(0)));
    let counted = Arc::clone(&queries);
    proxy.judge(move |request| {
        counted.fetch_add(request.contains("pocketflow.limits").into(), SeqCst);
        Fate::Pass
    });
    let held = take(&limit).await;
    assert!(queries.load(SeqCst) > 0);
    {
        let mut waiting = pin!(join_all((0..1000).map(|_| take(&limit))));
        stays_waiting(&mut waiting).await;
        let (began, before) = (Instant::now(), queries.load(SeqCst));
        stays_waiting(&mut waiting).await;
        let made = u128::from(queries.load(SeqCst) - before);
        assert!(made <= 20 + began.elapsed().as_millis() / 100, "{made}");
    }
    drop(held);
    let is_idle = async || database.sql("TABLE pocketflow.limits").is_empty();
    until("the limit is idle", is_idle).await;
    let before = queries.load(SeqCst);
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(queries.load(SeqCst), before);
}
