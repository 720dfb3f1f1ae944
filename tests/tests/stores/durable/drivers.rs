use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};
use tokio::task::JoinSet;

use crate::durable::fixtures::*;

#[tokio::test]
async fn a_run_that_is_being_driven_can_be_read_but_not_changed() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let hold = Hold::new(&calls);
    let open = || hold.between_steps().durable(disk.open(), "f");
    let runs = open();
    let task = tokio::spawn(runs.start("r", vec![]));
    hold.entered().await;
    for other in [runs.clone(), open()] {
        assert_eq!(other.status("r").await.unwrap(), Status::Running);
        assert_eq!(other.state("r").await.unwrap(), ["a"]);
        assert_eq!(steps(&other, "r").await, ["1 a default"]);
        fails(other.resume("r").await, ErrorKind::Busy);
        fails(other.resume("r").enqueue().await, ErrorKind::Busy);
        fails(other.answer("r", "q", "yes").await, ErrorKind::Busy);
        fails(other.delete("r").await, ErrorKind::Busy);
    }
    hold.release();
    finished(task.await.unwrap());
    assert_eq!(calls.names(), ["a", "hold", "b"]);
}

#[tokio::test]
async fn a_dropped_drive_leaves_the_run_ready_and_its_step_keeps_its_key() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let hold = Hold::new(&calls);
    let runs = hold.between_steps().durable(disk.open(), "f");
    tokio::select! {
        result = runs.start("r", vec![]) => panic!("the run was not held: {result:?}"),
        () = hold.entered() => {}
    }
    assert_eq!(runs.status("r").await.unwrap(), Status::Ready);
    hold.release();
    assert_eq!(finished(runs.resume("r").await), ["a", "hold", "b"]);
    assert_eq!(calls.names(), ["a", "hold", "hold", "b"]);
    assert_eq!(calls.keys("hold")[0], calls.keys("hold")[1]);
}

#[tokio::test]
async fn a_drive_that_is_never_polled_stores_nothing() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    drop(runs.start("r", vec![]));
    assert_eq!(runs.list().await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_many_clicks_on_approve_one_pays() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let desks = [(); 2].map(|()| refund(&calls).durable(disk.open(), "f"));
    for round in 1..=10 {
        let id = round.to_string();
        let asked = question(desks[0].start(&id, vec![]).await);
        let clicks = (0..8).map(|click| desks[click % 2].answer(&id, &asked.id, "approved"));
        let results = clicks.collect::<JoinSet<_>>().join_all().await;
        let errors: Vec<_> = results.into_iter().filter_map(Result::err).collect();
        assert_eq!(errors.len(), 7);
        for error in errors {
            assert!(
                matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotAsked),
                "{error}"
            );
        }
        assert_eq!(calls.count("pay"), round);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_that_race_to_start_and_resume_run_each_step_once() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    for round in 1..=10 {
        let id = round.to_string();
        let starts = (0..8).map(|_| runs.start(&id, vec![]).enqueue());
        let results = starts.collect::<JoinSet<_>>().join_all().await;
        assert_eq!(results.iter().flatten().count(), 1);
        let resumes = (0..8).map(|_| runs.resume(&id));
        for result in resumes.collect::<JoinSet<_>>().join_all().await {
            match result {
                Err(error) => assert_eq!(error.kind(), ErrorKind::Busy),
                result => assert_eq!(finished(result), ["a", "b", "c"]),
            }
        }
        assert_eq!(calls.names().len(), 3 * round);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_runs_keep_their_own_states() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    let ids: Vec<_> = (0..50).map(|id| id.to_string()).collect();
    let starts = ids.iter().map(|id| runs.start(id, trail(&[id])));
    starts.collect::<JoinSet<_>>().join_all().await;
    for id in &ids {
        assert_eq!(runs.state(id).await.unwrap(), [id, "a", "b", "c"]);
    }
}
