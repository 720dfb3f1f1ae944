//! Connections that stay open and carry nothing.

use std::time::{Duration, Instant};

use pocketflow::{ErrorKind, Status};
use pocketflow_tests::postgres::Fate;

use crate::fixtures::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_worker_that_is_cut_off_stops_before_another_begins_and_its_late_step_is_refused() {
    let (database, log) = (database(), Log::default());
    let proxy = database.proxy();
    let (old, new) = (Hold::new("old", &log), Hold::new("new", &log));
    let cut_off = old.on(connect_with_short_lease(proxy.url()).await);
    let runs = new.on(connect(database.url()).await);
    let _old_worker = Working::on(&cut_off);
    for id in ["saving", "working"] {
        runs.start(id, Trail::new()).enqueue().await.unwrap();
        log.until(&format!("old begins {id}")).await;
    }
    let new_worker = Working::on(&runs);
    proxy.judge(|_| Fate::Stall);
    old.release_one();
    log.until("new begins saving").await;
    log.until("new begins working").await;
    assert_eq!(log.lines()[2..4], ["old ends saving", "old ends working"]);

    // The old worker's step is the very one that the run needs next.
    proxy.mend();
    until("the late step arrives", async || proxy.delayed() == 0).await;
    assert_eq!(cut_off.status("saving").await.unwrap(), Status::Running);
    new.release_all();
    for id in ["saving", "working"] {
        assert_eq!(finished(runs.wait(id)).await, ["new"]);
    }

    drop(new_worker);
    old.release_all();
    runs.start("later", Trail::new()).enqueue().await.unwrap();
    assert_eq!(finished(runs.wait("later")).await, ["old"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn connections_that_go_silent_are_replaced_and_no_work_is_repeated() {
    let (database, log) = (database(), Log::default());
    let (proxy, hold) = (database.proxy(), Hold::new("one", &log));
    let runs = hold.on(connect(proxy.url()).await);
    let _worker = Working::on(&runs);
    runs.start("a", Trail::new()).enqueue().await.unwrap();
    log.until("one begins a").await;
    let mut victims = vec![
        "pocketflow.keep_lease",
        "pocketflow.ready_runs",
        r#""steps":"#,
    ];
    proxy.judge(move |sent| {
        let victim = victims.extract_if(.., |words| sent.contains(*words)).next();
        victim.map_or(Fate::Pass, |_| Fate::Stall)
    });
    until("a renewal and a read hang", async || proxy.delayed() == 2).await;
    hold.release_all();
    assert_eq!(finished(runs.wait("a")).await, ["one"]);
    assert_eq!(proxy.delayed(), 3);
    assert_eq!(log.lines(), ["one begins a", "one ends a"]);
    runs.start("b", Trail::new()).enqueue().await.unwrap();
    assert_eq!(finished(runs.wait("b")).await, ["one"]);
}

/// The server has the whole statement then, but not the message that ends its transaction.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_goes_silent_at_its_last_byte_keeps_no_run_locked() {
    let database = database();
    let proxy = database.proxy();
    let cut_off = inbox(connect(proxy.url()).await);
    let runs = inbox(connect(database.url()).await);
    runs.start("a", Trail::new()).await.unwrap();
    proxy.strike_once(WRITE, Fate::StallAtEnd);
    let sent = tokio::spawn(cut_off.send("a", "parcel", "one").into_future());
    let is_saved = async || runs.status("a").await.unwrap() == Status::Ready;
    until("the first signal is saved", is_saved).await;
    in_time(runs.send("a", "parcel", "two")).await.unwrap();
    proxy.mend();
    in_time(sent).await.unwrap().unwrap();
    assert_eq!(received(&runs, "a").await, ["one", "two"]);
}

/// A pooler behaves like this while its database is away.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn requests_give_up_on_a_server_that_lets_them_in_and_never_answers() {
    let database = database();
    let proxy = database.proxy();
    let runs = inbox(connect(proxy.url()).await);
    runs.start("a", Trail::new()).await.unwrap();
    proxy.stall(&["SELECT", "CALL"]);
    let began = Instant::now();
    let both = async { tokio::join!(biased; runs.status("a"), runs.send("a", "parcel", "box")) };
    let (read, written) = in_time(both).await;
    assert!(began.elapsed() >= Duration::from_secs(30));
    for error in [read.unwrap_err(), written.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Store, "{error}");
        assert!(error.to_string().contains("does not answer"), "{error}");
    }

    // A write that has failed in this way may still take effect, but only once.
    proxy.mend();
    until("the late requests arrive", async || proxy.delayed() == 0).await;
    assert_eq!(received(&runs, "a").await, ["box"]);
}
