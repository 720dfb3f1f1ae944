use std::io;
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use pocketflow_tests::Recorder;

type Log = Vec<String>;

struct Broken;

#[node(attempts = 2)]
impl Broken {
    fn exec() -> io::Result<()> {
        Err(io::Error::other("down"))
    }
}

struct Fine;

#[node]
impl Fine {
    fn post(log: &mut Log) {
        log.push("fine".into());
    }
}

fn fine(log: &mut Log) {
    log.push("fine".into());
}

fn half(log: &mut Log) -> Result<(), &'static str> {
    log.push("half".into());
    Err("torn")
}

fn note(log: &mut Log, error: Error) {
    log.push(format!("{:?} {}", error.kind(), error.path()));
}

async fn log_of(flow: impl Node<Log>) -> Log {
    let (mut quiet, mut observed) = (Log::new(), Log::new());
    flow.run(&mut quiet).await.unwrap();
    flow.run(&mut observed).observe(|_| {}).await.unwrap();
    assert_eq!(quiet, observed);
    quiet
}

#[tokio::test]
async fn the_edge_is_taken_after_the_last_try_and_carries_the_error() {
    fn inspect(log: &mut Log, error: Error) {
        let cause: &io::Error = error.downcast_ref().unwrap();
        log.push(format!("{cause} after {}", error.attempts()));
    }
    let flow = flow! { Broken >> fine; Broken - Err >> inspect };
    assert_eq!(log_of(flow).await, ["down after 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_takes_it_and_a_fallback_comes_first() {
    struct Slow;
    #[node(timeout = "1s")]
    impl Slow {
        async fn exec() {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
    struct Covered;
    #[node]
    impl Covered {
        fn exec() -> Result<(), &'static str> {
            Err("down")
        }
        fn fallback(_: Error) {}
    }
    let flow = flow! { Covered >> Slow; Covered - Err >> fine; Slow - Err >> note };
    assert_eq!(log_of(flow).await, ["TimedOut Slow"]);
}

#[tokio::test]
async fn what_the_node_had_written_stays() {
    assert_eq!(
        log_of(flow! { half - Err >> note }).await,
        ["half", "Failed half"]
    );
}

#[tokio::test]
async fn nested_flows_and_fan_outs_have_err_edges() {
    let inner = flow! { fine >> half }.boxed();
    let flow = flow! { inner - Err >> note };
    assert_eq!(log_of(flow).await, ["fine", "half", "Failed inner/half"]);
    let flow = flow! { [Fine, Broken] >> fine; [Fine, Broken] - Err >> note };
    assert_eq!(log_of(flow).await, ["Failed Broken"]);
}

#[tokio::test]
async fn the_rest_edge_does_not_cover_failures() {
    let error = flow! { half - _ >> fine }
        .run(&mut Log::new())
        .await
        .unwrap_err();
    assert_eq!(error.path(), "half");
}

#[tokio::test]
async fn a_node_with_only_an_err_edge_still_ends_the_flow_with_its_action() {
    #[derive(Action, Debug, PartialEq)]
    enum Verdict {
        Good,
        Unknown,
    }
    fn judge(log: &mut Log) -> Result<Verdict, &'static str> {
        log.first().map(|_| Verdict::Good).ok_or("nothing to judge")
    }
    let flow = flow! { judge - Err >> return Verdict::Unknown };
    assert_eq!(
        flow.run(&mut vec!["a".into()]).await.unwrap(),
        Verdict::Good
    );
    assert_eq!(flow.run(&mut Log::new()).await.unwrap(), Verdict::Unknown);
}

#[derive(Action)]
enum Lap {
    Again,
    Done,
}

fn lap(log: &mut Log) -> Lap {
    if log.len() < 2 { Lap::Again } else { Lap::Done }
}

#[tokio::test]
async fn the_simple_loop_ignores_what_only_failures_reach() {
    let plain = flow! { fine >> lap; lap - "again" >> fine; fine - Err >> note };
    assert_eq!(log_of(plain).await, ["fine", "fine"]);
    let returning = flow! { fine >> lap; lap - "again" >> fine; fine - Err >> return };
    assert_eq!(log_of(returning).await, ["fine", "fine"]);
    let second = lap;
    let labelled = flow! {
        fine >> lap; lap - "again" >> fine;
        fine - Err >> second - "again" >> fine; second - "done" >> return;
    };
    assert_eq!(log_of(labelled).await, ["fine", "fine"]);
}

#[tokio::test]
async fn a_cycle_through_it_repairs_and_tries_again() {
    fn check(log: &mut Log) -> Result<(), &'static str> {
        (log.len() == 2).then_some(()).ok_or("too short")
    }
    let flow = flow! { check - Err >> note >> check };
    assert_eq!(log_of(flow).await, ["Failed check", "Failed check"]);
}

#[tokio::test]
async fn what_stops_the_run_passes_it_by() {
    let inner = flow! { fine >> half };
    let (flow, mut log) = (flow! { inner - Err >> note }, Log::new());
    let error = flow.run(&mut log).max_steps(1).await.unwrap_err();
    assert_eq!((error.kind(), log.len()), (ErrorKind::OutOfSteps, 1));
}

#[tokio::test]
async fn observers_hear_of_the_failure_and_of_the_edge() {
    let (flow, recorder) = (flow! { half - Err >> fine }, Recorder::default());
    flow.run(&mut Log::new())
        .observe(recorder.observer())
        .await
        .unwrap();
    let lines: Vec<_> = recorder.events().iter().map(ToString::to_string).collect();
    let expected = [
        "half: started",
        "half: `half` failed in post: torn",
        "half: finished with \"Err\"",
        "fine: started",
        "fine: finished with \"default\"",
        "ended",
    ];
    assert_eq!(lines, expected);
}
