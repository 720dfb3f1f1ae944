use std::future::{pending, ready};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use tokio::sync::Notify;

use crate::durable::fixtures::*;

/// Runs a gate from inside `exec`.
struct Delegate;

#[node]
impl Delegate {
    async fn exec(cx: &NodeContext) -> Result<Trail, Error> {
        let mut trail = Trail::new();
        Note.run(&mut trail).within(cx).await?;
        Ok(trail)
    }

    fn post(trail: &mut Trail, words: Trail) {
        trail.extend(words);
    }
}

#[tokio::test]
async fn a_plain_run_with_no_answerer_stops_at_the_gate() {
    let mut state = Trail::new();
    let result = refund(&Calls::default()).run(&mut state).await;
    assert_eq!(fails(result, ErrorKind::Unanswered).path(), "Approve");
    assert_eq!(state, ["quote"]);
}

#[test]
fn the_answerer_may_borrow() {
    let (replies, mut shown, mut state) = (trail(&["one", "two"]), Vec::new(), Trail::new());
    let (first, second) = (Note, Note);
    flow! { first >> second }
        .run(&mut state)
        .answer_with(|question| {
            let reply = &replies[shown.len()];
            shown.push(format!("{} {}", question.path, question.value));
            async move { reply }
        })
        .blocking()
        .unwrap();
    assert_eq!(state, replies);
    assert_eq!(shown, [r#"first """#, r#"second "one""#]);
}

#[tokio::test]
async fn concurrent_items_are_asked_one_at_a_time() {
    let (is_asking, mut state) = (&AtomicBool::new(false), Trail::new());
    for_each(&["x", "y", "z"], Note)
        .run(&mut state)
        .answer_with(|question| async move {
            assert!(!is_asking.swap(true, Relaxed));
            tokio::task::yield_now().await;
            is_asking.store(false, Relaxed);
            question.value.as_str().unwrap().to_uppercase()
        })
        .await
        .unwrap();
    assert_eq!(state, ["x X", "y Y", "z Z"]);
}

#[tokio::test]
async fn a_bad_answer_stops_a_plain_run() {
    let mut state = Trail::new();
    fails(
        Note.run(&mut state).answer_with(|_| ready(7)).await,
        ErrorKind::BadAnswer,
    );
    fails(
        Note.run(&mut state).answer_with(|_| ready("")).await,
        ErrorKind::BadAnswer,
    );
}

#[tokio::test]
async fn a_bad_answer_leaves_a_durable_run_paused() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    fails(
        runs.start("r", vec![]).answer_with(|_| ready(7)).await,
        ErrorKind::BadAnswer,
    );
    let asked = open_questions(&runs, "r").await;
    fails(
        runs.resume("r").answer_with(|_| ready("")).await,
        ErrorKind::BadAnswer,
    );
    assert_eq!(open_questions(&runs, "r").await, asked);
    assert_eq!(
        finished(runs.answer("r", &asked[0].id, "fine").await),
        ["fine"]
    );
}

#[tokio::test]
async fn a_paused_run_can_be_answered_in_place() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    let result = runs
        .resume("r")
        .answer_with(|question| ready(question.id))
        .await;
    assert_eq!(finished(result), [asked.id]);
}

#[tokio::test]
async fn an_answer_given_in_place_is_saved_before_its_step_ends() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (hold, given) = (Hold::new(&calls), Notify::new());
    let each = for_each(&["x"], hold.clone());
    let runs = flow! { [Note, each] }.durable(disk.open(), "f");
    let drive = runs.start("r", vec![]).answer_with(|_| {
        given.notify_one();
        ready("once")
    });
    let result = drive.cancel_on(given.notified()).await;
    fails(result, ErrorKind::Cancelled);
    hold.release();
    assert_eq!(finished(runs.resume("r").await), ["once", "x hold"]);
}

#[tokio::test]
async fn a_run_can_be_cancelled_while_its_answerer_waits() {
    let (disk, asking) = (Disk::new(), Notify::new());
    let runs = Note.durable(disk.open(), "f");
    let drive = runs.start("r", vec![]).answer_with(|_| {
        asking.notify_one();
        pending::<String>()
    });
    let result = drive.cancel_on(asking.notified()).await;
    assert_eq!(fails(result, ErrorKind::Cancelled).path(), "Note");
    assert_eq!(question(runs.resume("r").await).path, "Note");
}

#[tokio::test]
async fn a_run_within_a_node_uses_its_callers_answerer() {
    let mut state = Trail::new();
    let run = Delegate.run(&mut state);
    run.answer_with(|question| ready(question.path))
        .await
        .unwrap();
    assert_eq!(state, ["Delegate/Note"]);
}

#[tokio::test]
async fn a_run_within_a_node_of_a_durable_run_can_be_answered_but_cannot_pause() {
    let disk = Disk::new();
    let runs = Delegate.durable(disk.open(), "f");
    let error = fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    assert_eq!(
        error.downcast_ref::<Error>().unwrap().kind(),
        ErrorKind::Unanswered
    );
    assert_eq!(
        finished(runs.resume("r").answer_with(|_| ready("here")).await),
        ["here"]
    );
}
