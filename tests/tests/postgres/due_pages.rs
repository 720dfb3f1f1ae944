//! Pages of `find` over runs whose status depends on the clock, and how many rows they read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use pocketflow::{__private::connect_with, Durable, Find, prelude::*};
use pocketflow_tests::postgres::{Database, Session};
use tokio::task::JoinSet;

use crate::fixtures::{Parcel, Trail, database, until_alone};

/// Sleeps until the second that its state names.
struct Nap;

#[node(sleep)]
impl Nap {
    fn prep(trail: &Trail) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(trail[0].parse().unwrap())
    }
}

#[derive(Action)]
enum Wait {
    Time,
    Signal,
}

fn choose(trail: &mut Trail) -> Wait {
    match trail.is_empty() {
        true => Wait::Signal,
        false => Wait::Time,
    }
}

async fn naps(database: &Database, seconds: &Arc<AtomicU64>) -> Durable<Trail> {
    let seconds = Arc::clone(seconds);
    let now = move || SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.load(SeqCst));
    let store = connect_with(&database.url(), Some(now), Duration::from_secs(20)).await;
    flow! { choose - "time" >> Nap; choose - "signal" >> Parcel }.durable(store.unwrap(), "naps")
}

/// The state of a run that is due at this second, or that has no timer.
fn due_at(second: Option<u64>) -> Trail {
    second.iter().map(u64::to_string).collect()
}

async fn all_pages(query: impl Fn() -> Find<Trail>) -> Vec<u64> {
    let (mut ids, mut page) = (Vec::new(), query().limit(7).await.unwrap());
    while let Some(last) = page.last() {
        ids.extend(page.iter().map(|run| run.id.parse::<u64>().unwrap()));
        page = query().after(&last.cursor).limit(7).await.unwrap();
    }
    ids
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn pages_are_whole_and_in_order_however_many_runs_are_due() {
    const RUNS: u64 = 300;
    let seconds = Arc::default();
    let runs = naps(&database(), &seconds).await;
    // The newest is due first, so the order of the timers is no help.
    let due = |run: u64| (run % 30 != 5).then_some(RUNS - run);
    for run in 0..RUNS {
        runs.start(run.to_string(), due_at(due(run))).await.unwrap();
    }
    for now in [0, 10, 100, 290, RUNS] {
        seconds.store(now, SeqCst);
        let is_due = |run: &u64| due(*run).is_some_and(|due| due <= now);
        let (mut ready, paused): (Vec<_>, Vec<_>) = (0..RUNS).partition(is_due);
        assert_eq!(all_pages(|| runs.find().ready()).await, ready);
        assert_eq!(all_pages(|| runs.find().paused()).await, paused);
        assert_eq!(all_pages(|| runs.find()).await, Vec::from_iter(0..RUNS));
        assert_eq!(runs.find().ready().count().await.unwrap(), ready.len());
        ready.reverse();
        let newest_first = all_pages(|| runs.find().ready().newest_first());
        assert_eq!(newest_first.await, ready);
    }
}

/// How many rows of `runs` have been read, once every store has closed and so reported its reads.
async fn rows_read(session: &Session) -> u64 {
    until_alone(session).await;
    let read =
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'runs'";
    session.query(read).unwrap()[0].parse().unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_page_reads_few_rows_whether_few_or_most_runs_are_due_or_none_matches() {
    const RUNS: u64 = 3000;
    let (database, seconds) = (database(), Arc::default());
    let runs = naps(&database, &seconds).await;
    let session = Session::open(&database.url());
    let leave_alone = "ALTER TABLE pocketflow.runs SET (autovacuum_enabled = off)";
    session.query(leave_alone).unwrap();
    // The few that differ are in the middle, and so far from either end.
    let due = |run| match run {
        1500..1510 => Some(1),
        1510..1520 => Some(3),
        1520..1530 => None,
        _ => Some(2),
    };
    for first in (0..RUNS).step_by(250) {
        let start = |run: u64| {
            runs.start(run.to_string(), due_at(due(run)))
                .tag("plan", "free")
                .group("acme")
        };
        let started = JoinSet::from_iter((first..first + 250).map(start)).join_all();
        assert!(started.await.iter().all(Result::is_ok));
    }
    drop(runs);

    let queries: [fn(Find<Trail>) -> Find<Trail>; 5] = [
        Find::ready,
        Find::paused,
        |find| find.ready().newest_first(),
        |find| find.paused().newest_first(),
        |find| find,
    ];
    let empty_queries: [fn(Find<Trail>) -> Find<Trail>; 4] = [
        |find| find.tag("plan", "free").failed(),
        |find| find.tag("plan", "free").tag("team", "none"),
        |find| find.group("acme").cancelled(),
        |find| {
            find.tag("plan", "free")
                .updated_before(SystemTime::UNIX_EPOCH)
        },
    ];
    // The planner must do as well without statistics as with them.
    for prepare in ["VACUUM pocketflow.runs", "ANALYZE pocketflow.runs"] {
        database.sql(prepare);
        for (number, query) in empty_queries.iter().enumerate() {
            let before = rows_read(&session).await;
            let runs = naps(&database, &seconds).await;
            assert_eq!(query(runs.find()).limit(10).await.unwrap(), []);
            drop(runs);
            let read = rows_read(&session).await - before;
            assert!(
                read < 400,
                "empty query {number} after {prepare} reads {read} rows"
            );
        }
        for now in [1, 2, 3] {
            seconds.store(now, SeqCst);
            for (number, query) in queries.iter().enumerate() {
                let before = rows_read(&session).await;
                let runs = naps(&database, &seconds).await;
                assert_eq!(query(runs.find()).limit(10).await.unwrap().len(), 10);
                drop(runs);
                let read = rows_read(&session).await - before;
                let case = format!("query {number} at second {now} after {prepare}");
                assert!((10..400).contains(&read), "{case} reads {read} rows");
            }
        }
    }
}
