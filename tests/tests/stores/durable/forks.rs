use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;

#[tokio::test]
async fn a_fork_from_before_a_gate_asks_again_and_leaves_the_original() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = refund(&calls).durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    runs.answer("r", &asked.id, "approved")
        .enqueue()
        .await
        .unwrap();
    let history = runs.history("r").await.unwrap();

    runs.fork("r", 1, "fork").await.unwrap();
    assert_eq!(runs.status("fork").await.unwrap(), Status::Ready);
    let again = question(runs.resume("fork").await);
    fails(
        runs.answer("fork", &asked.id, "approved").await,
        ErrorKind::NotAsked,
    );
    assert_eq!(
        finished(runs.answer("fork", &again.id, "rejected").await),
        ["quote"]
    );

    assert_eq!(runs.history("r").await.unwrap(), history);
    assert_eq!(finished(runs.resume("r").await), ["quote", "pay"]);
}

#[tokio::test]
async fn a_fork_from_any_step_runs_the_rest_and_outlives_the_original() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (inner, last) = (three_steps(&calls), calls.work("last"));
    let runs = flow! { inner >> last }.durable(disk.open(), "f");
    let whole = finished(runs.start("r", vec![]).await);
    let history = steps(&runs, "r").await;
    for step in 0..=4 {
        runs.fork("r", step, step.to_string()).await.unwrap();
    }
    runs.delete("r").await.unwrap();
    for step in 0..=4_usize {
        let (id, before) = (step.to_string(), calls.names().len());
        assert_eq!(runs.state(&id).await.unwrap(), whole[..step]);
        assert_eq!(finished(runs.resume(&id).await), whole);
        assert_eq!(calls.names()[before..], whole[step..]);
        assert_eq!(runs.status(&id).await.unwrap(), Status::Finished);
        assert_eq!(steps(&runs, &id).await, history[step.saturating_sub(1)..]);
    }
}

#[tokio::test]
async fn a_fork_needs_a_saved_step_and_a_free_id() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    finished(runs.start("r", vec![]).await);
    fails(runs.fork("r", 4, "new").await, ErrorKind::NotFound);
    fails(runs.fork("r", u64::MAX, "new").await, ErrorKind::NotFound);
    fails(runs.fork("r", 1, "r").await, ErrorKind::AlreadyExists);
    assert_eq!(
        runs.list().await.unwrap(),
        [("r".to_owned(), Status::Finished)]
    );
}

#[tokio::test]
async fn every_step_of_a_long_run_and_of_its_fork_has_its_own_state() {
    #[derive(Action)]
    enum Next {
        Again,
        Stop,
    }
    fn count(steps: &mut u64) -> Next {
        *steps += 1;
        if *steps < 200 {
            Next::Again
        } else {
            Next::Stop
        }
    }
    let disk = Disk::new();
    let runs = flow! { count - "again" >> count }.durable(disk.open(), "f");
    runs.start("r", 0).await.unwrap();
    runs.fork("r", 64, "fork").await.unwrap();
    runs.resume("fork").await.unwrap();
    for (id, steps) in [("r", 0..=200), ("fork", 64..=200)] {
        for step in 0..=260 {
            match steps.contains(&step) {
                true => assert_eq!(runs.state_at(id, step).await.unwrap(), step),
                false => drop(fails(runs.state_at(id, step).await, ErrorKind::NotFound)),
            }
        }
    }
}
