//! Worker processes that die or hang, under the lease that users get.

use std::time::{Duration, Instant};

use pocketflow::Durable;

use crate::fixtures::*;
use crate::process::{Process, signed};

/// A frozen worker's slow step would end before it is continued.
const SLOW_SECONDS: u64 = 17;

/// A worker that is in the slow step of both `ids`.
async fn busy_worker(url: &str, name: &str, runs: &Durable<Trail>, ids: [&str; 2]) -> Process {
    let mut worker = Process::start(url, name, SLOW_SECONDS).await;
    worker.connect();
    for id in ids {
        runs.start(id, Trail::new()).enqueue().await.unwrap();
        worker.log.until(&format!("begins slow of {id}")).await;
    }
    worker
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_runs_of_a_killed_and_a_frozen_worker_go_to_a_third_within_30_seconds() {
    let database = database();
    let url = database.url();
    let runs = signed(connect(&url).await);
    let mut third = Process::start(&url, "third", 0).await;
    let killed = busy_worker(&url, "killed", &runs, ["a", "b"]).await;
    let frozen = busy_worker(&url, "frozen", &runs, ["c", "d"]).await;
    let struck_at = Instant::now();
    killed.signal("KILL");
    frozen.signal("STOP");
    third.connect();

    // A driver that hangs counts on its runs for up to 15 seconds.
    until("a run is taken over", async || third.log.lines().len() > 2).await;
    assert!(struck_at.elapsed() > Duration::from_secs(15));
    let first_workers = [
        ("a", "killed"),
        ("b", "killed"),
        ("c", "frozen"),
        ("d", "frozen"),
    ];
    for (id, first) in first_workers {
        assert_eq!(finished(runs.wait(id)).await, [first, "third", "third"]);
        assert_eq!(steps(&runs, id).await, ["first", "slow", "last"]);
    }
    assert!(struck_at.elapsed() < Duration::from_secs(30));
    third.quit();

    let rows = || {
        database.sql(
            "SELECT * FROM pocketflow.runs JOIN pocketflow.steps USING (run)
                                WHERE id <> 'quick' ORDER BY run, number",
        )
    };
    let (before, printed) = (rows(), frozen.log.lines().len());
    frozen.signal("CONT");
    frozen.log.until("ends slow of c").await;
    frozen.log.until("ends slow of d").await;
    runs.start("quick", Trail::new()).enqueue().await.unwrap();
    assert_eq!(finished(runs.wait("quick")).await, ["frozen"; 3]);
    let mut since = frozen.log.lines().split_off(printed);
    frozen.quit();
    since.retain(|line| !line.ends_with("quick"));
    since.sort();
    assert_eq!(since, ["ends slow of c", "ends slow of d"]);
    assert_eq!(rows(), before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_death_after_a_shutdown_began_does_not_count() {
    let database = database();
    let url = database.url();
    let runs = signed(connect(&url).await);
    runs.start("r", Trail::new()).enqueue().await.unwrap();
    for _ in 0..6 {
        let mut worker = Process::start(&url, "deployed", 3600).await;
        worker.connect();
        worker.log.until("begins slow of r").await;
        worker.begin_shutdown();
        let is_noted = async || {
            !database
                .sql("SELECT 1 FROM pocketflow.runs WHERE draining")
                .is_empty()
        };
        until("the shutdown is noted", is_noted).await;
        drop(worker);
        database.sql("UPDATE pocketflow.drivers SET expires = now()");
    }
    let mut last = Process::start(&url, "last", 0).await;
    last.connect();
    assert_eq!(finished(runs.wait("r")).await, ["deployed", "last", "last"]);
    last.quit();
}
