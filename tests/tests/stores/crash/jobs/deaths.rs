//! A run that takes its process down, and the runs that it takes with it.

use pocketflow::Status;

use super::flow::Task::{Abort, Fail, Fall, Hold, Work};
use super::site::{Site, eventually};
use crate::crash::process::Process;

const BYSTANDERS: [&str; 4] = ["a", "b", "c", "d"];

/// Has the killer end two processes while all `others` are driven, so that all are as suspect as it.
async fn die_twice_together(site: &Site, others: &[&str]) {
    for life in 1..=2 {
        let mut worker = site.worker(10);
        site.until_tried("killer", life).await;
        for id in others {
            let is_driven = async || site.status(id).await == Status::Running;
            eventually("each run is driven", is_driven).await;
        }
        site.release("killer");
        eventually("the process has died", async || worker.has_ended()).await;
        site.hold_again("killer");
    }
    site.release("killer");
}

/// Starts a worker again whenever one dies, as a supervisor would, until the killer has failed.
async fn restart_until_set_aside(site: &Site, workers: usize) -> Vec<Process> {
    let mut workers = Vec::from_iter((0..workers).map(|_| site.worker(10)));
    eventually("the killer is set aside", async || {
        let is_set_aside = matches!(site.status("killer").await, Status::Failed { .. });
        for worker in &mut workers {
            if worker.has_ended() {
                *worker = site.worker(10);
            }
        }
        is_set_aside
    })
    .await;
    let error = site.outcome("killer").await.unwrap_err();
    assert!(error.to_string().contains("died 5 times"), "{error}");
    assert_eq!(site.tries("killer").len(), 5);
    workers
}

#[tokio::test]
async fn a_run_that_kills_five_processes_is_set_aside_and_those_beside_it_finish() {
    // The killer's place in the queue must not matter, nor the number of workers.
    for (place, workers) in [(0, 1), (2, 1), (4, 1), (1, 3)] {
        let site = Site::new();
        let mut ids = BYSTANDERS.to_vec();
        ids.insert(place, "killer");
        for id in ids {
            let first = if id == "killer" { Abort } else { Hold };
            site.enqueue(id, &[first, Work, Work]).await;
        }
        die_twice_together(&site, &BYSTANDERS).await;

        BYSTANDERS.iter().for_each(|id| site.release(id));
        let _workers = restart_until_set_aside(&site, workers).await;
        for id in BYSTANDERS {
            assert_eq!(site.finished(id).await.done, 3);
        }
    }
}

#[tokio::test]
async fn a_run_that_saves_a_step_between_deaths_is_never_set_aside() {
    const LIVES: usize = 7;
    let site = Site::new();
    site.enqueue("job", &[Hold; LIVES + 1]).await;
    for life in 1..=LIVES {
        let worker = site.worker(1);
        // Each life tries the step that was in flight, and then the next.
        site.until_tried("job", 2 * life - 1).await;
        site.release_task("job", life - 1);
        site.until_tried("job", 2 * life).await;
        worker.kill();
    }
    site.release("job");
    let _worker = site.worker(1);
    assert_eq!(site.finished("job").await.done, LIVES + 1);
}

#[tokio::test]
async fn a_suspect_in_a_long_pause_between_tries_holds_up_no_other_run() {
    let site = Site::new();
    site.enqueue("patient", &[Fail]).await;
    let mut worker = site.worker(10);
    assert_eq!(worker.reply(), "pause after try 1");
    worker.kill();
    site.enqueue("killer", &[Abort]).await;
    site.enqueue("other", &[Hold]).await;
    let mut worker = site.worker(10);
    for id in ["patient", "killer", "other"] {
        let is_driven = async || site.status(id).await == Status::Running;
        eventually("each run is driven", is_driven).await;
    }
    site.release("killer");
    eventually("the process has died", async || worker.has_ended()).await;

    // With two deaths, the patient run is now the first to be tried.
    site.release("other");
    let workers = restart_until_set_aside(&site, 1).await;
    site.finished("other").await;
    assert_eq!(site.tries("patient").len(), 1);

    // It has not shared the killer's later deaths, and still gets its next try.
    drop(workers);
    site.set_clock(1);
    assert_eq!(site.worker(10).reply(), "pause after try 2");
}

#[tokio::test]
async fn a_suspect_that_is_let_go_for_a_pause_is_taken_up_after_it() {
    let site = Site::new();
    site.enqueue("job", &[Fall]).await;
    for life in 1..=2 {
        let worker = site.worker(1);
        site.until_tried("job", life).await;
        worker.kill();
    }
    site.release("job");
    let _worker = site.worker(1);
    site.finished("job").await;
    let attempts = site.tries("job").into_iter().map(|tried| tried.attempt);
    assert_eq!(Vec::from_iter(attempts), [1, 1, 1, 2]);
}

#[tokio::test]
async fn a_death_after_a_shutdown_began_does_not_count_but_later_ones_do() {
    const DEPLOYS: usize = 6;
    let site = Site::new();
    site.enqueue("job", &[Hold]).await;
    for life in 1..=DEPLOYS {
        let mut worker = site.process();
        worker.send("drain");
        site.until_tried("job", life).await;
        worker.send("now");
        assert_eq!(worker.reply(), "draining");
        worker.kill();
    }
    for life in 1..=5 {
        let worker = site.worker(1);
        site.until_tried("job", DEPLOYS + life).await;
        worker.kill();
    }
    let _worker = site.worker(1);
    let error = site.outcome("job").await.unwrap_err();
    assert!(error.to_string().contains("died 5 times"), "{error}");
}
