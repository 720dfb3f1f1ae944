//! What a worker asks of the database while many runs do not fit its build.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pocketflow::EventKind;
use pocketflow::prelude::*;
use pocketflow_tests::postgres::Fate;

use crate::fixtures::*;

fn count(_: &mut u32) {}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_idle_worker_lists_no_misfit_and_still_takes_over_from_a_dead_driver() {
    let (database, log) = (database(), Log::default());
    let (dying, heir) = (Hold::new("dying", &log), Hold::new("heir", &log));
    let doomed = dying.on(connect(database.url()).await);
    let other = flow! { count }.durable(connect(database.url()).await, "held");
    let _drive = tokio::spawn(doomed.start("orphan", Trail::new()));
    log.until("dying begins orphan").await;
    for id in 0..100 {
        other.start(id.to_string(), id).enqueue().await.unwrap();
    }

    let proxy = database.proxy();
    let runs = heir.on(connect(proxy.url()).await);
    let [told, sums, passes] = [(); 3].map(|()| Arc::new(AtomicUsize::new(0)));
    let counts = (Arc::clone(&sums), Arc::clone(&passes));
    proxy.judge(move |sent| {
        let is_first_page = sent.contains(r#""after":null"#) && !sent.contains(r#""limit":0"#);
        let is_pass = is_first_page || sent.contains(r#""after":[0,0]"#);
        counts
            .0
            .fetch_add(sent.contains(r#""stamp":"#).into(), SeqCst);
        counts.1.fetch_add(is_pass.into(), SeqCst);
        Fate::Pass
    });
    let failures = Arc::clone(&told);
    let worker = runs.worker().observe(move |event| {
        let is_misfit =
            matches!(event.kind(), EventKind::Failed { .. }) && event.run_id().is_some();
        failures.fetch_add(is_misfit.into(), SeqCst);
    });
    heir.release_all();
    let _worker = tokio::spawn(worker.run());
    until("it has told of all", async || told.load(SeqCst) == 100).await;

    let more_sums = async |more| {
        let enough = sums.load(SeqCst) + more;
        until("it has summed up", async || sums.load(SeqCst) >= enough).await;
    };
    more_sums(2).await;
    let passes_before = passes.load(SeqCst);
    more_sums(5).await;
    assert!(passes_before > 0);
    assert_eq!(passes.load(SeqCst), passes_before);

    database.sql("UPDATE pocketflow.drivers SET expires = now() - interval '1 hour'");
    assert_eq!(finished(runs.wait("orphan")).await, ["heir"]);
    assert_eq!(told.load(SeqCst), 100);
}
