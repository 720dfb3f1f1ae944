//! Cancelling a run that another process drives.

use pocketflow::{ErrorKind, Status};

use super::flow::Task::{Hold, Work};
use super::handicap::Handicap;
use super::site::Site;
use crate::crash::process::is_any;

#[tokio::test]
async fn a_cancel_stops_a_run_that_another_process_awaits() {
    let site = Site::new();
    site.enqueue("job", &[Hold, Work]).await;
    let mut driver = site.process();
    driver.send("resume job");
    site.until_tried("job", 1).await;

    site.jobs.cancel("job").await.unwrap();
    let reply = driver.reply();
    assert!(is_any(&reply, &["Cancelled"]), "{reply}");
    assert_eq!(site.status("job").await, Status::Cancelled);
    assert_eq!(site.tries("job").len(), 1);
}

#[tokio::test]
async fn a_cancel_frees_the_slot_of_a_worker_in_another_process_and_a_resume_undoes_it() {
    let site = Site::new();
    site.enqueue("job", &[Hold, Work]).await;
    let _worker = site.worker(1);
    site.until_tried("job", 1).await;

    site.jobs.cancel("job").await.unwrap();
    site.enqueue("next", &[Work]).await;
    site.finished("next").await;
    assert_eq!(site.status("job").await, Status::Cancelled);
    assert_eq!(site.tries("job").len(), 1);

    site.release("job");
    site.jobs.resume("job").enqueue().await.unwrap();
    assert_eq!(site.finished("job").await.done, 2);
    let tries = site.tries("job");
    assert_eq!((tries.len(), &tries[0].key), (3, &tries[1].key));
}

#[tokio::test]
async fn a_cancel_outlives_the_process_that_it_was_to_stop() {
    let site = Site::new();
    site.enqueue("job", &[Hold]).await;
    let worker = site.worker(1);
    site.until_tried("job", 1).await;
    let kill = async {
        // This read comes after the cancel's write.
        assert_eq!(site.status("job").await, Status::Cancelled);
        worker.kill();
    };
    tokio::join!(biased; site.jobs.cancel("job"), kill)
        .0
        .unwrap();

    let _worker = site.worker(1);
    site.enqueue("next", &[Work]).await;
    site.finished("next").await;
    assert_eq!(site.status("job").await, Status::Cancelled);
    assert_eq!(site.tries("job").len(), 1);
}

#[tokio::test]
async fn of_a_cancel_and_the_last_step_one_wins_and_both_sides_are_told_which() {
    let (site, mut handicap) = (Site::new(), Handicap::default());
    let mut driver = site.process();
    while let Some(round) = handicap.next_round() {
        let id = format!("job-{round}");
        site.enqueue(&id, &[Hold]).await;
        driver.send(&format!("resume {id}"));
        site.until_tried(&id, 1).await;
        let ((), cancel) = handicap
            .race(async { site.release(&id) }, site.jobs.cancel(&id))
            .await;

        let (reply, status) = (driver.reply(), site.status(&id).await);
        let (wanted_reply, wanted_status) = match cancel.map_err(|error| error.kind()) {
            Ok(()) => ("Cancelled", Status::Cancelled),
            Err(ErrorKind::NotAsked) => ("Ok", Status::Finished),
            Err(other) => panic!("the cancel gave {other:?}"),
        };
        assert!(
            is_any(&reply, &[wanted_reply]),
            "{reply}, not {wanted_reply}"
        );
        assert_eq!(status, wanted_status);
        handicap.note(status == Status::Finished);

        // A step that was saved in spite of the cancel is not paid for again.
        let saved = site.jobs.state(&id).await.unwrap().done;
        site.jobs.resume(&id).await.unwrap();
        assert_eq!(
            (site.finished(&id).await.done, site.tries(&id).len()),
            (1, 2 - saved)
        );
    }
}
