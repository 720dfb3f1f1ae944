//! Routing, retries, failures and stops.

use std::collections::HashSet;
use std::fmt::Debug;
use std::io;
use std::time::{Duration, Instant};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Outcome, Retry, Status};

use super::seen;
use crate::dev_server::eventually;
use crate::engine::{Calls, Engine, finished};

on_both_engines!(
    loops_and_nested_flows_end_with_their_action,
    tries_wait_and_share_one_key,
    a_permanent_error_goes_to_the_fallback_whole,
    a_failed_run_resumes_at_the_step_that_failed,
    a_cancelled_run_drops_its_step_and_resumes,
    a_time_limit_stops_the_run,
    ids_are_any_text_and_are_taken_once,
    values_come_back_exactly,
);

#[derive(Action, Debug, PartialEq)]
enum Verdict {
    Again,
    Enough,
}

fn add(numbers: &mut Vec<u32>) {
    numbers.push(numbers.len() as u32);
}

async fn loops_and_nested_flows_end_with_their_action(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    fn judge(numbers: &mut Vec<u32>) -> Verdict {
        numbers.push(100);
        if numbers.len() < 6 {
            Verdict::Again
        } else {
            Verdict::Enough
        }
    }
    let round = flow! { add >> judge; judge - "again" >> return Verdict::Again; judge - "enough" >> return Verdict::Enough };
    let runs = engine.runs(flow! { add >> round; round - "again" >> round; round - "enough" >> return Verdict::Enough });

    let outcome = runs.start("run", Vec::new()).await.unwrap();
    assert!(
        matches!(&outcome, Outcome::Finished { state, action: Verdict::Enough, .. } if *state == [0, 1, 100, 3, 100, 5, 100])
    );
    assert_eq!(runs.resume("run").await.unwrap(), outcome);
    (
        outcome,
        runs.status("run").await.unwrap(),
        runs.state("run").await.unwrap(),
    )
}

async fn tries_wait_and_share_one_key(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Flaky(Calls);

    #[node(attempts = 3, wait = "300ms", timeout = "200ms")]
    impl Flaky {
        async fn exec(&self, cx: &NodeContext) -> io::Result<u32> {
            self.0.note(cx.key());
            match cx.attempt() {
                1 => Err(io::Error::other("busy")),
                2 => std::future::pending().await,
                attempt => Ok(attempt),
            }
        }

        fn post(attempts: &mut Vec<u32>, attempt: u32) -> Verdict {
            attempts.push(attempt);
            if attempts.len() < 2 {
                Verdict::Again
            } else {
                Verdict::Enough
            }
        }
    }

    let (keys, began) = (Calls::default(), Instant::now());
    let flaky = Flaky(keys.clone());
    let state = finished(
        engine
            .runs(flow! { flaky - "again" >> flaky })
            .start("run", Vec::new())
            .await,
    );
    assert_eq!(state, [3, 3]);
    assert!(began.elapsed() >= Duration::from_millis(4 * 300));
    let keys = keys.all();
    let by_visit: Vec<HashSet<_>> = keys.chunks(3).map(HashSet::from_iter).collect();
    assert!(by_visit.iter().all(|keys| keys.len() == 1) && by_visit[0] != by_visit[1]);
    (state, keys.len())
}

async fn a_permanent_error_goes_to_the_fallback_whole(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Denied(Calls);

    fn never(_: &io::Error) -> Retry {
        Retry::Never
    }

    #[node(attempts = 5, retry = never)]
    impl Denied {
        fn exec(&self) -> io::Result<String> {
            self.0.note("exec");
            Err(io::ErrorKind::PermissionDenied.into())
        }

        fn fallback(error: Error) -> String {
            format!(
                "{:?}",
                error.downcast_ref::<io::Error>().map(io::Error::kind)
            )
        }

        fn post(text: &mut String, found: String) {
            *text = found;
        }
    }

    let calls = Calls::default();
    let state = finished(
        engine
            .runs(Denied(calls.clone()))
            .start("run", String::new())
            .await,
    );
    assert_eq!(
        (state.as_str(), calls.count("exec")),
        ("Some(PermissionDenied)", 1)
    );
    state
}

async fn a_failed_run_resumes_at_the_step_that_failed(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Down(Calls);

    #[node(attempts = 2)]
    impl Down {
        fn exec(&self, cx: &NodeContext) -> io::Result<()> {
            if self.0.note(cx.key()) <= 2 {
                Err(io::Error::other("down"))
            } else {
                Ok(())
            }
        }
    }

    let keys = Calls::default();
    let down = Down(keys.clone());
    let runs = engine.runs(flow! { add >> down });
    let error = seen(runs.start("run", Vec::new()).await.unwrap_err());
    assert_eq!(error.3, "`down` failed in exec after 2 tries: down");
    let stopped = (
        runs.status("run").await.unwrap(),
        runs.state("run").await.unwrap(),
    );
    let state = finished(runs.resume("run").await);
    assert_eq!((&state[..], keys.all().len()), (&[0][..], 3));
    (error, stopped, state)
}

/// Hangs the first time.
struct Hang(Calls);

#[node]
impl Hang {
    async fn exec(&self) {
        struct NoteDrop<'a>(&'a Calls);

        impl Drop for NoteDrop<'_> {
            fn drop(&mut self) {
                self.0.note("dropped");
            }
        }

        if self.0.note("began") == 1 {
            let _note = NoteDrop(&self.0);
            std::future::pending::<()>().await;
        }
    }
}

async fn a_cancelled_run_drops_its_step_and_resumes(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    let calls = Calls::default();
    let hang = Hang(calls.clone());
    let runs = engine.runs(flow! { add >> hang });
    let (cancel, cancelled) = tokio::sync::oneshot::channel();
    let (result, running) = tokio::join!(runs.start_until("run", Vec::new(), cancelled), async {
        eventually(async || (calls.count("began") == 1).then_some(())).await;
        let running = (
            runs.status("run").await.unwrap(),
            runs.state("run").await.unwrap(),
        );
        cancel.send(()).unwrap();
        running
    });
    assert_eq!(running, (Status::Running, vec![0]));
    assert_eq!(calls.all(), ["began", "dropped"]);
    assert_eq!(runs.status("run").await.unwrap(), Status::Cancelled);
    (
        seen(result.unwrap_err()),
        finished(runs.resume("run").await),
        calls.all(),
    )
}

async fn a_time_limit_stops_the_run(engine: &Engine) -> impl PartialEq + Debug + use<> {
    let runs = engine.runs(Hang(Calls::default()));
    let error = runs
        .start_within("run", (), Duration::from_secs(3))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfTime);
    (
        error.kind(),
        matches!(runs.status("run").await.unwrap(), Status::Failed { .. }),
    )
}

async fn ids_are_any_text_and_are_taken_once(engine: &Engine) -> impl PartialEq + Debug + use<> {
    let runs = engine.runs(flow! { add });
    let ids = ["z/1", "it's \"odd\" OR 1=1", "", "日本語"];
    for id in ids {
        runs.enqueue(id, vec![7]).await.unwrap();
        assert_eq!(finished(runs.resume(id).await), [7, 1]);
    }
    let errors = [
        runs.start("z/1", Vec::new()).await.unwrap_err(),
        runs.resume("none").await.unwrap_err(),
        runs.status("none").await.unwrap_err(),
        runs.state("none").await.unwrap_err(),
    ];
    assert_eq!(errors[0].kind(), ErrorKind::AlreadyExists);
    let listed = eventually(async || {
        Some(runs.list().await.unwrap()).filter(|listed| listed.len() == ids.len())
    })
    .await;
    assert!(listed.iter().map(|run| &run.0).eq(ids));
    (errors.map(seen), listed)
}

async fn values_come_back_exactly(engine: &Engine) -> impl PartialEq + Debug + use<> {
    type Values = (u128, f64, Option<()>, String);
    fn keep(_: &mut Values) {}
    fn spoil(values: &mut Values) {
        values.1 /= f64::from(u8::from(values.0 > 0));
    }

    let runs = engine.runs(flow! { keep >> spoil });
    let values = (u128::MAX, 0.1 + 0.2, None, "\"\0\u{10ffff}".to_owned());
    assert_eq!(finished(runs.start("exact", values.clone()).await), values);
    let error = seen(
        runs.start("infinite", (0, 1.0, None, String::new()))
            .await
            .unwrap_err(),
    );
    assert_eq!((error.0, error.1.as_str()), (ErrorKind::Store, "spoil"));
    error
}
