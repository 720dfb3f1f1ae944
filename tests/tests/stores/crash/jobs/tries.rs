//! The failed tries that a worker saves.

use pocketflow::Status;

use super::flow::Task::{Fail, Stumble, Work};
use super::site::{Site, eventually};

fn attempts(site: &Site) -> Vec<u32> {
    Vec::from_iter(site.tries("job").iter().map(|tried| tried.attempt))
}

#[tokio::test]
async fn a_kill_grants_no_more_tries() {
    let site = Site::new();
    site.enqueue("job", &[Fail]).await;
    for attempt in 1..3 {
        let mut worker = site.worker(1);
        assert_eq!(worker.reply(), format!("pause after try {attempt}"));
        worker.kill();
        site.set_clock(attempt);
    }
    let _worker = site.worker(1);
    let error = site.outcome("job").await.unwrap_err();
    assert_eq!(
        (error.attempts(), attempts(&site)),
        (3, vec![1, 2, 3]),
        "{error}"
    );
}

#[tokio::test]
async fn a_kill_does_not_bring_the_next_try_forward() {
    let site = Site::new();
    site.enqueue("job", &[Fail]).await;
    let mut worker = site.worker(2);
    assert_eq!(worker.reply(), "pause after try 1");
    worker.kill();

    let _worker = site.worker(2);
    let is_taken = async || site.status("job").await == Status::Running;
    eventually("the run is taken over", is_taken).await;
    // By the end of another run, the worker has had its chance to try.
    site.enqueue("probe", &[Work; 3]).await;
    site.finished("probe").await;
    assert_eq!(attempts(&site), [1]);
}

#[tokio::test]
async fn a_clock_that_is_set_back_does_not_lengthen_a_pause() {
    let site = Site::new();
    site.set_clock(24);
    site.enqueue("job", &[Stumble]).await;
    let worker = site.worker(1);
    site.until_tried("job", 2).await;
    worker.kill();

    site.set_clock(0);
    site.release("job");
    let _worker = site.worker(1);
    site.finished("job").await;
    // The try that the kill cut short does not count.
    assert_eq!(attempts(&site), [1, 2, 2]);
}
