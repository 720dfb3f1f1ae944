use pocketflow::prelude::*;
use pocketflow_examples::llm;
use pocketflow_examples::patterns::tool_use::{Job, Limits, Outcome, tool_use};

use crate::patterns::agents::{assert_told, costs};
use crate::patterns::scripted::Scripted;

const CALCULATOR: &str = r#"{"tool":"calculator"}"#;
const NONE: &str = r#"{"tool":"none"}"#;
const GOOD: &str = r#"{"expression":"6*7"}"#;
const BY_ZERO: &str = r#"{"expression":"6/0"}"#;
const WRONG_TYPE: &str = r#"{"expression":42}"#;

/// Runs the whole script, with one correction and one retry.
async fn run(replies: &[&str]) -> (Outcome, Job, Scripted) {
    let model = Scripted::new(replies);
    let limits = Limits {
        max_corrections: 1,
        max_retries: 1,
    };
    let mut job = Job::new("Multiply six by seven");
    let outcome = tool_use(model.llm(), costs().1, limits)
        .run(&mut job)
        .await
        .unwrap();
    assert_eq!(model.requests().len(), replies.len());
    (outcome, job, model)
}

#[tokio::test]
async fn verified_output_is_the_result() {
    let (outcome, job, model) = run(&[CALCULATOR, GOOD, "yes"]).await;
    assert_eq!(
        (outcome, job.result.as_deref()),
        (Outcome::Verified, Some("42"))
    );
    assert_told(&model, 2, "Output:\n42");
}

#[tokio::test]
async fn a_task_may_need_no_tool() {
    let (outcome, job, _) = run(&[NONE, "Forty-two"]).await;
    assert_eq!(
        (outcome, job.result.as_deref()),
        (Outcome::NoToolNeeded, Some("Forty-two"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_does_not_exist_is_asked_for_again() {
    let (outcome, ..) = run(&[r#"{"tool":"abacus"}"#, NONE, "42"]).await;
    assert_eq!(outcome, Outcome::NoToolNeeded);
}

#[tokio::test]
async fn bad_arguments_are_corrected_with_the_reason() {
    for (bad, reason) in [
        (WRONG_TYPE, "`expression`: invalid type: integer `42`"),
        ("{}", "missing field `expression`"),
        (r#"{"expression":"1","x":1}"#, "unknown field `x`"),
        ("six", "not valid JSON"),
    ] {
        let (outcome, job, model) = run(&[CALCULATOR, bad, GOOD, "yes"]).await;
        assert_eq!((outcome, job.failures.len()), (Outcome::Verified, 0));
        assert_told(&model, 2, bad);
        assert_told(&model, 2, reason);
    }
}

#[tokio::test]
async fn corrections_end_and_each_call_has_its_own() {
    let (outcome, job, _) = run(&[
        CALCULATOR, WRONG_TYPE, WRONG_TYPE, CALCULATOR, WRONG_TYPE, GOOD, "yes",
    ])
    .await;
    assert_eq!((outcome, job.failures.len()), (Outcome::Verified, 1));
}

#[tokio::test]
async fn a_failure_of_the_tool_goes_back_to_the_model() {
    let (outcome, _, model) = run(&[CALCULATOR, BY_ZERO, CALCULATOR, GOOD, "yes"]).await;
    assert_eq!(outcome, Outcome::Verified);
    assert_told(&model, 2, "division by zero");
    assert_told(&model, 3, "division by zero");
}

#[tokio::test]
async fn after_the_last_retry_the_model_answers_alone() {
    let (outcome, job, model) =
        run(&[CALCULATOR, GOOD, "no", CALCULATOR, BY_ZERO, "About 40"]).await;
    assert_eq!(
        (outcome, job.result.as_deref()),
        (Outcome::FellBack, Some("About 40"))
    );
    assert_told(&model, 3, "not what the task needs: 42");
}

#[tokio::test]
async fn choosing_no_tool_after_a_failure_is_a_fallback() {
    let (outcome, ..) = run(&[CALCULATOR, BY_ZERO, NONE, "About 40"]).await;
    assert_eq!(outcome, Outcome::FellBack);
}

#[tokio::test(start_paused = true)]
async fn arguments_that_were_cut_off_never_reach_the_tool() {
    let cut = r#"{"expression":"6*7"} more"#;
    let mut llm = Scripted::new(&[CALCULATOR, cut, cut, cut]).llm();
    llm.settings.max_tokens = 1;
    let mut job = Job::new("Multiply");
    let error = tool_use(llm, costs().1, Limits::default())
        .run(&mut job)
        .await
        .unwrap_err();
    assert!(matches!(
        error.downcast_ref(),
        Some(llm::Error::CutOff { .. })
    ));
    assert_eq!((error.path(), job.result), ("write_arguments", None));
}

#[tokio::test]
async fn a_failed_call_that_comes_again_is_told_and_sampled_anew_and_then_given_up() {
    let model = Scripted::new(&[
        CALCULATOR, BY_ZERO, CALCULATOR, BY_ZERO, BY_ZERO, "About 40",
    ]);
    let limits = Limits {
        max_corrections: 9,
        max_retries: 9,
    };
    let flow = tool_use(model.llm(), costs().1, limits);
    assert_eq!(
        flow.run(&mut Job::new("Divide")).await.unwrap(),
        Outcome::FellBack
    );
    assert_told(&model, 4, "already made this very call");
    let samples = |number: usize| model.requests()[number].settings.temperature > 0.0;
    assert_eq!([3, 4].map(samples), [false, true]);
}
