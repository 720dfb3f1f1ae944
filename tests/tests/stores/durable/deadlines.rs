use std::future::pending;
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

#[tokio::test]
async fn an_answer_that_was_saved_in_time_counts_however_late_a_driver_comes() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = Hurry.durable(clock.open(&disk), "runs");
    let asked = question(runs.start("a", trail(&[])).await);
    clock.advance(2 * HOUR - Duration::from_nanos(1));
    runs.answer("a", asked.id, "yes").enqueue().await.unwrap();
    clock.advance(100 * HOUR);
    assert_eq!(finished(runs.resume("a").await), ["yes"]);
}

#[tokio::test]
async fn a_late_answer_is_refused_before_any_driver_has_come() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = Hurry.durable(clock.open(&disk), "runs");
    let asked = question(runs.start("a", trail(&[])).await);
    clock.advance(2 * HOUR);
    fails(
        runs.answer("a", &asked.id, "yes").await,
        ErrorKind::NotAsked,
    );
    assert_eq!(runs.info("a").await.unwrap().questions, []);
    assert_eq!(finished(runs.resume("a").await), ["missed"]);
}

#[tokio::test]
async fn null_does_not_pass_for_a_missed_deadline() {
    let runs = flow! { [Hurry, ParcelSoon] }.durable(in_memory(), "runs");
    let asked = question(runs.start("a", trail(&[])).await);
    fails(
        runs.answer("a", asked.id, ()).enqueue().await,
        ErrorKind::BadAnswer,
    );
    fails(runs.send("a", "parcel", ()).await, ErrorKind::BadAnswer);
}

#[tokio::test]
async fn a_refused_answer_reopens_the_question_under_the_same_deadline() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = Hurry.durable(clock.open(&disk), "runs");
    let due = Some(clock.now() + 2 * HOUR);
    let asked = question(runs.start("a", trail(&[])).await);
    clock.advance(HOUR);
    fails(runs.answer("a", &asked.id, "").await, ErrorKind::BadAnswer);
    assert_eq!(waits(runs.resume("a").await).0, due);
    assert_eq!(
        open_questions(&runs, "a").await,
        std::slice::from_ref(&asked)
    );

    runs.answer("a", &asked.id, "").enqueue().await.unwrap();
    clock.advance(HOUR);
    fails(runs.resume("a").await, ErrorKind::BadAnswer);
    assert_eq!(runs.status("a").await.unwrap(), Status::Ready);
    assert_eq!(finished(runs.resume("a").await), ["missed"]);
}

struct Insist;

#[node(ask, deadline = "2h")]
impl Insist {
    fn prep(_: &Trail) {}

    fn post(_: &mut Trail, answer: Option<bool>) -> Result<(), &'static str> {
        answer.map(drop).ok_or("nobody answered")
    }
}

#[tokio::test]
async fn refusing_a_missed_deadline_fails_the_run_and_a_clock_set_back_does_not_reopen_it() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = Insist.durable(clock.open(&disk), "runs");
    let asked = question(runs.start("a", trail(&[])).await);
    clock.advance(2 * HOUR);
    assert_says(
        &fails(runs.resume("a").await, ErrorKind::Failed),
        "nobody answered",
    );
    assert!(matches!(
        runs.status("a").await.unwrap(),
        Status::Failed { .. }
    ));
    clock.set_back(2 * HOUR);
    fails(runs.answer("a", asked.id, true).await, ErrorKind::NotAsked);
}

#[tokio::test]
async fn answer_with_is_held_to_the_saved_deadline() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = Hurry.durable(clock.open(&disk), "runs");
    let late = |_| {
        clock.advance(2 * HOUR);
        async { "yes" }
    };
    assert_eq!(
        finished(runs.start("late", trail(&[])).answer_with(late).await),
        ["missed"]
    );
    let prompt = runs
        .start("prompt", trail(&[]))
        .answer_with(async |_| "yes");
    assert_eq!(finished(prompt.await), ["yes"]);

    question(runs.start("silent", trail(&[])).await);
    clock.advance(2 * HOUR - Duration::from_millis(1));
    let silent = runs.resume("silent").answer_with(|_| pending::<()>());
    assert_eq!(finished(silent.await), ["missed"]);
}

#[tokio::test]
async fn a_stored_question_gains_or_loses_its_deadline_with_its_node() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let (gate, store) = (Note, clock.open(&disk));
    let patient = flow! { gate }.durable(store.clone(), "runs");
    let gate = Hurry;
    let hurried = flow! { gate }.durable(store, "runs");

    let asked = question(patient.start("a", trail(&[])).await);
    hurried.update("a", |_| {}).await.unwrap();
    assert_eq!(
        waits(hurried.resume("a").await).0,
        Some(clock.now() + 2 * HOUR)
    );
    clock.advance(2 * HOUR);
    assert_eq!(waits(patient.resume("a").await).0, None);
    assert_eq!(
        finished(patient.answer("a", asked.id, "yes").await),
        ["yes"]
    );
}
