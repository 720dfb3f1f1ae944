use std::future::pending;
use std::time::{Duration, SystemTime};

use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use tokio::time::Instant;

const DAY: Duration = Duration::from_secs(86_400);

struct Cool;

#[node(sleep = "1.5d")]
impl Cool {}

struct Until;

#[node(sleep)]
impl Until {
    async fn prep(time: &SystemTime) -> Result<SystemTime, String> {
        Ok(*time)
    }
}

struct Approve(Duration);

#[node(ask, deadline = self.0)]
impl Approve {
    fn prep(_: &Option<u32>) -> &'static str {
        "How much?"
    }

    fn post(state: &mut Option<u32>, answer: Option<u32>) {
        *state = answer;
    }
}

struct Paid;

#[node(signal = "paid", deadline = "48h")]
impl Paid {
    async fn post(state: &mut Option<u32>, amount: Option<u32>) {
        *state = amount;
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_run_sleeps_in_place_within_its_time_limit() {
    let began = Instant::now();
    Cool.run(&mut ()).await.unwrap();
    assert_eq!(began.elapsed(), DAY * 3 / 2);
    let error = Cool.run(&mut ()).timeout(DAY).await.unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::OutOfTime, "Cool"));

    let began = Instant::now();
    Until
        .run(&mut SystemTime::UNIX_EPOCH.clone())
        .await
        .unwrap();
    Until.run(&mut (SystemTime::now() + DAY)).await.unwrap();
    assert!(began.elapsed().abs_diff(DAY) < Duration::from_secs(60));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_gives_none_and_the_next_question_is_still_asked() {
    let (mut state, began) = (Some(0), Instant::now());
    let approve = Approve(DAY);
    approve
        .run(&mut state)
        .answer_with(|_| pending::<u32>())
        .await
        .unwrap();
    assert_eq!((state, began.elapsed()), (None, DAY));

    let answer = async |question: pocketflow::Question| match question.value == "paid" {
        true => 7,
        false => pending().await,
    };
    flow! { approve >> Paid }
        .run(&mut state)
        .answer_with(answer)
        .await
        .unwrap();
    assert_eq!(state, Some(7));
}

#[tokio::test(start_paused = true)]
async fn a_signal_needs_answer_with_and_null_is_no_value() {
    let error = Paid.run(&mut None).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unanswered);
    let error = Paid
        .run(&mut None)
        .answer_with(async |_| ())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadAnswer);
}

#[test]
fn a_chart_shows_what_each_node_waits_for() {
    let approve = Approve(DAY);
    let chart = flow! { approve >> Paid >> Cool }.mermaid();
    for shape in [
        r#"n1{{"approve, with a deadline"}}"#,
        r#"n2{{"Paid, on signal paid, within 48h"}}"#,
        r#"n3{{"Cool, sleeps 1#46;5d"}}"#,
    ] {
        assert!(chart.contains(shape), "{chart}");
    }
}

#[test]
fn a_plain_run_has_a_path_but_no_id() {
    let look =
        |seen: &mut String, cx: &NodeContext| *seen = format!("{:?} {}", cx.run_id(), cx.path());
    let (inner, mut seen) = (flow! { look }, String::new());
    flow! { inner }.run(&mut seen).blocking().unwrap();
    assert_eq!(seen, "None inner/look");
}
