//! The checks of waits notice a store that has been tampered with.

use std::time::{Duration, Instant};

use pocketflow_tests::Random;

use super::moves::{Move, Request};
use super::script::{Act, DEADLINE, START, Signal, Step};
use super::trial::Trial;
use crate::audit::Rule;

const DRIVE: Move = Move::Drive(0);

fn request(request: Request) -> Move {
    Move::Request(0, request)
}

fn answer() -> Move {
    request(Request::Answer(("</a/1@0>".to_owned(), 0), 7))
}

fn send(value: u32, once: Option<usize>) -> Move {
    request(Request::Send(Signal::Parcel, value, once))
}

/// Runs `sql` between the moves. The same moves must pass without it.
async fn broken_by(step: Step, before: &[Move], sql: &str, after: &[Move]) -> Rule {
    let script = [step];
    let outcome = async |sql| {
        let mut trial = Trial::new(&script, &["a"], Random::new(0)).await?;
        // With no worker, there is nothing to wait for.
        trial.patience = Duration::ZERO;
        for chosen in before {
            trial.play(chosen, None).await?;
        }
        trial.store.execute(sql)?;
        for chosen in after {
            trial.play(chosen, None).await?;
        }
        Ok::<_, crate::audit::Breach>(())
    };
    outcome("SELECT 1").await.unwrap();
    outcome(sql).await.unwrap_err().rule
}

const ASK: Step = Step::One(1, Act::AskInTime);
const PARCEL: Step = Step::One(1, Act::Receive(Signal::Parcel));
const LOOK: Move = Move::SetClock(START);

#[tokio::test]
async fn a_moved_wake_time_is_noticed() {
    let (sleep, sql) = (
        Step::One(1, Act::Sleep(9)),
        "UPDATE gates SET due = due + 1000000000",
    );
    assert_eq!(
        broken_by(sleep, &[DRIVE], sql, &[LOOK]).await,
        Rule::StatusIsTrue
    );
}

#[tokio::test]
async fn a_moved_deadline_of_a_cancelled_run_is_noticed() {
    let (before, sql) = (
        [DRIVE, request(Request::Cancel)],
        "UPDATE gates SET due = due + 1000000000",
    );
    assert_eq!(
        broken_by(ASK, &before, sql, &[LOOK]).await,
        Rule::GatesKeepTheirTimesAndValues
    );
}

#[tokio::test]
async fn a_timer_that_never_fires_is_noticed() {
    let (sql, after) = (
        "UPDATE runs SET ready_at = NULL",
        [Move::SetClock(START + DEADLINE)],
    );
    assert_eq!(
        broken_by(ASK, &[DRIVE], sql, &after).await,
        Rule::StatusIsTrue
    );
}

#[tokio::test]
async fn a_late_answer_that_is_taken_is_noticed() {
    let before = [DRIVE, Move::SetClock(START + DEADLINE)];
    let rule = broken_by(ASK, &before, "UPDATE gates SET due = NULL", &[answer()]).await;
    assert_eq!(rule, Rule::RequestsGetTheRightReply);
}

#[tokio::test]
async fn a_timely_signal_that_loses_to_its_deadline_is_noticed() {
    let before = [DRIVE, send(1, None), Move::SetClock(START + DEADLINE)];
    let sql = "UPDATE signals SET sent = (SELECT due FROM gates)";
    assert_eq!(
        broken_by(PARCEL, &before, sql, &[DRIVE]).await,
        Rule::StatusIsTrue
    );
}

#[tokio::test]
async fn signals_out_of_order_are_noticed() {
    let (before, sql) = (
        [send(1, None), send(2, None)],
        "UPDATE signals SET number = -number",
    );
    assert_eq!(
        broken_by(PARCEL, &before, sql, &[DRIVE]).await,
        Rule::StateIsAsUndisturbed
    );
}

#[tokio::test]
async fn a_repeated_delivery_that_counts_is_noticed() {
    let (before, after) = ([send(1, Some(0))], [send(1, Some(0)), DRIVE]);
    let rule = broken_by(PARCEL, &before, "DELETE FROM deliveries", &after).await;
    assert_eq!(rule, Rule::MessagesAreUsedOnceOrInTheInbox);
}

#[tokio::test]
async fn a_lost_signal_is_noticed() {
    let rule = broken_by(PARCEL, &[send(1, None)], "DELETE FROM signals", &[LOOK]).await;
    assert_eq!(rule, Rule::MessagesAreUsedOnceOrInTheInbox);
}

#[tokio::test]
async fn an_undone_cancel_is_noticed() {
    let (before, sql) = (
        [DRIVE, request(Request::Cancel)],
        "UPDATE runs SET status = 'paused'",
    );
    assert_eq!(
        broken_by(ASK, &before, sql, &[answer()]).await,
        Rule::RequestsGetTheRightReply
    );
}

#[tokio::test]
async fn a_lost_edit_is_noticed() {
    let (before, sql) = ([request(Request::Edit)], "UPDATE runs SET last_step = 1");
    assert_eq!(
        broken_by(ASK, &before, sql, &[LOOK]).await,
        Rule::EditsAreKept
    );
}

#[tokio::test]
async fn a_question_with_a_new_id_is_noticed() {
    let rule = broken_by(
        ASK,
        &[DRIVE],
        "UPDATE gates SET question_id = 'new'",
        &[LOOK],
    )
    .await;
    assert_eq!(rule, Rule::OpenQuestionsKeepTheirIds);
}

#[tokio::test]
async fn a_saved_call_that_is_made_again_is_noticed() {
    let both = Step::Both(ASK.into(), Step::One(2, Act::Call).into());
    let rule = broken_by(both, &[DRIVE], "DELETE FROM pieces", &[answer(), DRIVE]).await;
    assert_eq!(rule, Rule::SavedWorkNeverRunsAgain);
}

#[tokio::test]
async fn a_second_driver_is_noticed() {
    let script = [Step::One(1, Act::Call)];
    let mut trial = Trial::new(&script, &["a"], Random::new(0)).await.unwrap();
    trial.play(&Move::StartWorkers(2), None).await.unwrap();
    trial
        .store
        .execute("UPDATE runs SET driver = NULL, ready_at = 0")
        .unwrap();
    let start = Instant::now();
    while trial.world.service().held().len() < 2 && start.elapsed() < trial.patience {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    trial.patience = Duration::ZERO;
    let breach = trial.play(&LOOK, None).await.unwrap_err();
    assert_eq!(breach.rule, Rule::OneDriverMakesEachCall);
}
