//! The checks notice a run that has been tampered with between two turns.

use super::flows::newer::Record;
use super::trial::{Build, RUN, Trial, Turn};
use super::world::{Place, Stop};
use crate::audit::Rule;

/// The older build has paid two items of three, and failed at the third.
async fn broken_after(sql: &str) -> Option<Rule> {
    let mut trial = Trial::new(Build::Older, &[Place::Item]).await.unwrap();
    let turn = Turn::of_caller(Build::Older, Some(Stop::Outage(3)));
    trial.play(turn).await.unwrap();
    trial.store.execute(sql).unwrap();
    trial.finish().await.err().map(|breach| breach.rule)
}

/// The newer build has taken one step, and then its field is set to `notes` behind the trial's back.
async fn edited(places: &[Place], notes: Option<Vec<String>>) -> Trial {
    let mut trial = Trial::new(Build::Newer, places).await.unwrap();
    let turn = Turn::of_caller(Build::Newer, Some(Stop::StepLimit(1)));
    trial.play(turn).await.unwrap();
    let edit = |record: &mut Record| record.notes = notes;
    trial.newer.update(RUN, edit).await.unwrap();
    trial
}

#[tokio::test]
async fn an_untouched_run_passes() {
    assert_eq!(broken_after("SELECT 1").await, None);
}

#[tokio::test]
async fn work_that_the_next_build_repeats_is_noticed() {
    let sql = "UPDATE runs SET last_step = 1";
    assert_eq!(broken_after(sql).await, Some(Rule::SavedWorkNeverRunsAgain));
}

#[tokio::test]
async fn an_item_that_the_next_build_gives_another_key_is_noticed() {
    let sql = "DELETE FROM pieces";
    assert_eq!(broken_after(sql).await, Some(Rule::OneKeyPerWork));
}

#[tokio::test]
async fn a_dropped_field_is_noticed() {
    let breach = edited(&[Place::State], None).await.finish().await;
    assert_eq!(breach.unwrap_err().rule, Rule::NoFieldIsDropped);
}

#[tokio::test]
async fn an_older_build_that_goes_on_is_noticed() {
    let mut trial = edited(&[Place::State], None).await;
    let breach = trial.play(Turn::of_caller(Build::Older, None)).await;
    assert_eq!(breach.unwrap_err().rule, Rule::MisfitsAreLeftAlone);
}

#[tokio::test]
async fn a_refusal_with_no_cause_is_noticed() {
    let mut trial = edited(&[], Some(Vec::new())).await;
    let breach = trial.play(Turn::of_caller(Build::Older, None)).await;
    assert_eq!(breach.unwrap_err().rule, Rule::ErrorsHaveACause);
}
