use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

fn add(word: &str) -> impl FnOnce(&mut Trail) {
    |trail| trail.push(word.to_owned())
}

#[tokio::test]
async fn an_edit_keeps_the_position_and_keys_and_shows_in_history() {
    let calls = Calls::default();
    let runs = three_steps(&calls).durable(in_memory(), "runs");
    calls.fail_once("b");
    fails(runs.start("a", trail(&[])).await, ErrorKind::Failed);
    runs.update("a", add("edit")).await.unwrap();
    assert!(matches!(
        runs.status("a").await.unwrap(),
        Status::Failed { .. }
    ));
    assert_eq!(finished(runs.resume("a").await), ["a", "edit", "b", "c"]);
    assert_eq!(calls.keys("b")[0], calls.keys("b")[1]);
    assert_eq!(
        steps(&runs, "a").await,
        ["1 a default", "2 (update) ", "3 b default", "4 c default"]
    );

    assert_eq!(runs.state_at("a", 0).await.unwrap(), trail(&[]));
    assert_eq!(runs.state_at("a", 2).await.unwrap(), ["a", "edit"]);
    fails(runs.state_at("a", 5).await, ErrorKind::NotFound);
    fails(runs.update("a", add("late")).await, ErrorKind::NotAsked);
}

#[tokio::test]
async fn an_edited_question_is_asked_again_under_the_same_deadline() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = Hurry.durable(clock.open(&disk), "runs");
    let due = Some(clock.now() + 2 * HOUR);
    let first = question(runs.start("a", trail(&["draft"])).await);
    clock.advance(HOUR);
    runs.update("a", add("edit")).await.unwrap();
    assert_eq!(runs.status("a").await.unwrap(), Status::Ready);

    let second = question(runs.resume("a").await);
    assert_eq!(
        (&second.value, waits(runs.resume("a").await).0),
        (&"draft edit".into(), due)
    );
    fails(runs.answer("a", first.id, "yes").await, ErrorKind::NotAsked);
}

#[tokio::test]
async fn a_run_with_a_driver_or_an_answer_is_not_edited() {
    let hold = Hold::new(&Calls::default());
    let held = hold.clone();
    let runs = flow! { held >> Note }.durable(in_memory(), "runs");
    let run = tokio::spawn(runs.start("a", trail(&[])));
    hold.entered().await;
    fails(runs.update("a", add("edit")).await, ErrorKind::Busy);
    hold.release();
    let asked = question(run.await.unwrap());
    runs.answer("a", asked.id, "yes").enqueue().await.unwrap();
    fails(runs.update("a", add("edit")).await, ErrorKind::Busy);
    assert_eq!(finished(runs.resume("a").await), ["hold", "yes"]);
}

#[tokio::test]
async fn of_two_edits_at_once_neither_is_lost_silently() {
    let runs = Note.durable(in_memory(), "runs");
    for round in 0..20 {
        let id = round.to_string();
        question(runs.start(&id, trail(&[])).await);
        let results = tokio::join!(runs.update(&id, add("x")), runs.update(&id, add("y")));
        let saved = [results.0, results.1].into_iter().flatten().count();
        assert!(saved > 0);
        assert_eq!(runs.state(&id).await.unwrap().len(), saved);
    }
}

#[tokio::test]
async fn a_worker_sees_a_fork_only_with_its_edit() {
    let runs = three_steps(&Calls::default()).durable(in_memory(), "runs");
    finished(runs.start("a", trail(&[])).tag("tenant", "acme").await);
    let _worker = Working::on(&runs);
    runs.fork_with("a", 1, "b", add("edit")).await.unwrap();
    assert_eq!(finished(runs.wait("b").await), ["a", "edit", "b", "c"]);
    assert_eq!(runs.info("b").await.unwrap().tags["tenant"], "acme");
    fails(
        runs.fork_with("a", 1, "b", add("edit")).await,
        ErrorKind::AlreadyExists,
    );
    assert_eq!(runs.state("a").await.unwrap(), ["a", "b", "c"]);
}
