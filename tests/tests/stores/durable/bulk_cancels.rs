use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use pocketflow::prelude::*;
use pocketflow::{Durable, Error, ErrorKind, Find, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

async fn cancelled(runs: &Durable<Trail>) -> Vec<String> {
    let found = runs.find().cancelled().await.unwrap();
    found.into_iter().map(|info| info.id).collect()
}

#[tokio::test]
async fn a_query_cancels_and_counts_the_runs_that_match_and_have_not_ended() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (hold, work) = (Hold::new(&calls), || calls.work("work"));
    let open = |name| {
        let work = work();
        flow! { work >> Parcel }.durable(disk.open(), name)
    };
    let (runs, others) = (open("runs"), open("others"));
    let start = |id| runs.start(id, trail(&[])).group("acme");
    start("cancelled").await.unwrap();
    runs.cancel("cancelled").await.unwrap();
    start("finished").enqueue().await.unwrap();
    runs.send("finished", "parcel", "box").await.unwrap();
    finished(runs.resume("finished").await);
    start("ready").enqueue().await.unwrap();
    start("paused").await.unwrap();
    calls.fail_once("work");
    fails(start("failed").await, ErrorKind::Failed);
    let held = hold.between_steps().durable(disk.open(), "runs");
    let running = tokio::spawn(held.start("running", trail(&[])).group("acme"));
    hold.entered().await;
    start("spared").group("other").await.unwrap();
    others.start("a", trail(&[])).group("acme").await.unwrap();

    let acme = || runs.find().group("acme");
    assert_eq!(acme().finished().cancelled().cancel().await.unwrap(), 0);
    assert_eq!(acme().paused().finished().cancel().await.unwrap(), 1);
    assert_eq!(acme().limit(1).cancel().await.unwrap(), 1);
    assert_eq!(cancelled(&runs).await, ["cancelled", "ready", "paused"]);
    assert_eq!(acme().cancel().await.unwrap(), 2);
    fails(running.await.unwrap(), ErrorKind::Cancelled);
    assert_eq!(acme().cancel().await.unwrap(), 0);
    assert_eq!(
        cancelled(&runs).await,
        ["cancelled", "ready", "paused", "failed", "running"]
    );
    assert!(cancelled(&others).await.is_empty());
    fails(start("ready").or_resume().await, ErrorKind::Cancelled);
    fails(runs.find().after("x").cancel().await, ErrorKind::NotFound);
}

#[tokio::test]
async fn a_limit_and_an_order_hold_over_many_pages() {
    let runs = Parcel.durable(in_memory(), "runs");
    let start = |number: u32| runs.start(number.to_string(), trail(&[])).enqueue();
    try_join_all((0..600).map(start)).await.unwrap();
    let all = runs.find().await.unwrap();
    assert_eq!(runs.find().limit(0).cancel().await.unwrap(), 0);
    assert_eq!(
        runs.find()
            .newest_first()
            .limit(300)
            .cancel()
            .await
            .unwrap(),
        300
    );
    assert!(
        cancelled(&runs)
            .await
            .iter()
            .eq(all[300..].iter().map(|info| &info.id))
    );
    assert_eq!(
        runs.find().after(&all[9].cursor).cancel().await.unwrap(),
        290
    );
    assert_eq!(runs.find().ready().count().await.unwrap(), 10);
}

/// Makes a `change` to a paused run that `query` has very likely found, but has not yet cancelled.
async fn race(
    query: impl Fn(Find<Trail>, &Clock) -> Find<Trail>,
    change: impl AsyncFn(&Durable<Trail>) -> Result<(), Error>,
) -> usize {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = flow! { Parcel - _ >> Parcel }.durable(clock.open(&disk), "runs");
    runs.start("a", trail(&[]))
        .tag("plan", "free")
        .group("acme")
        .await
        .unwrap();
    clock.advance(HOUR);
    let mut cancel = pin!(query(runs.find(), &clock).cancel());
    let early = cancel.as_mut().now_or_never();
    runs.find().await.unwrap();
    let changed = change(&runs).await;
    let count = match early {
        Some(count) => count.unwrap(),
        None => cancel.await.unwrap(),
    };
    assert_eq!(
        runs.status("a").await.unwrap() == Status::Cancelled,
        count == 1
    );
    // If the cancel came first after all, the run has refused the change.
    count - usize::from(changed.is_err())
}

#[tokio::test]
async fn a_run_that_has_ceased_to_match_is_spared() {
    let send = async |runs: &Durable<Trail>| runs.send("a", "parcel", "box").await;
    assert_eq!(race(|find, _| find.paused(), send).await, 0);
    assert_eq!(
        race(|find, clock| find.updated_before(clock.now()), send).await,
        0
    );
    let tag = async |runs: &Durable<Trail>| {
        let start = runs.start("a", trail(&[])).or_resume();
        start.tag("plan", "paid").enqueue().await
    };
    assert_eq!(race(|find, _| find.tag("plan", "free"), tag).await, 0);
    let group = async |runs: &Durable<Trail>| {
        let start = runs.start("a", trail(&[])).or_resume();
        start.group("other").enqueue().await
    };
    assert_eq!(race(|find, _| find.group("acme"), group).await, 0);
}

#[tokio::test]
async fn a_run_that_has_moved_on_but_still_matches_is_cancelled() {
    let step = async |runs: &Durable<Trail>| {
        // This is refused only if the cancel came first, which is as good.
        let _ = runs
            .update("a", |trail| trail.push("edited".to_owned()))
            .await;
        Ok(())
    };
    assert_eq!(
        race(|find, _| find.tag("plan", "free").group("acme"), step).await,
        1
    );
}
