//! Pages of `find` over runs whose status depends on the clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use pocketflow::{__private::open_with_clock, Durable, Find, prelude::*};

struct Nap;

#[node(sleep)]
impl Nap {
    fn prep(seconds: &u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(*seconds)
    }
}

/// The clock reads `seconds`, and moves on by `pace` at each reading.
fn naps(seconds: &Arc<AtomicU64>, pace: &Arc<AtomicU64>) -> Durable<u64> {
    let (seconds, pace) = (Arc::clone(seconds), Arc::clone(pace));
    let now = move || {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.fetch_add(pace.load(SeqCst), SeqCst))
    };
    Nap.durable(open_with_clock(":memory:", now).unwrap(), "naps")
}

async fn all_pages(query: impl Fn() -> Find<u64>) -> Vec<u64> {
    let (mut ids, mut page) = (Vec::new(), query().limit(7).await.unwrap());
    while let Some(last) = page.last() {
        ids.extend(page.iter().map(|run| run.id.parse::<u64>().unwrap()));
        page = query().after(&last.cursor).limit(7).await.unwrap();
    }
    ids
}

#[tokio::test]
async fn pages_are_whole_and_in_order_however_many_runs_are_due() {
    const RUNS: u64 = 400;
    let seconds = Arc::default();
    let runs = naps(&seconds, &Arc::default());
    // The newest is due first, so the order of the timers is no help.
    let due = |run: &u64| RUNS - run;
    for run in 0..RUNS {
        runs.start(run.to_string(), due(&run)).await.unwrap();
    }
    for now in [0, 10, 100, 300, 390, RUNS] {
        seconds.store(now, SeqCst);
        let (mut ready, paused): (Vec<_>, Vec<_>) = (0..RUNS).partition(|run| due(run) <= now);
        assert_eq!(all_pages(|| runs.find().ready()).await, ready);
        assert_eq!(all_pages(|| runs.find().paused()).await, paused);
        assert_eq!(all_pages(|| runs.find()).await, Vec::from_iter(0..RUNS));
        assert_eq!(runs.find().ready().count().await.unwrap(), ready.len());
        ready.reverse();
        assert_eq!(
            all_pages(|| runs.find().ready().newest_first()).await,
            ready
        );
    }
}

#[tokio::test]
async fn a_run_that_falls_due_during_a_query_is_found() {
    let (seconds, pace) = Default::default();
    let runs = naps(&seconds, &pace);
    runs.start("r", 100).await.unwrap();
    pace.store(1, SeqCst);
    for now in 70..=100 {
        seconds.store(now, SeqCst);
        assert_eq!(runs.find().count().await.unwrap(), 1, "from {now}");
    }
}
