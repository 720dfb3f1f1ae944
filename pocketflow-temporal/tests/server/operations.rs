//! What only Temporal has: its UI and command line, workers' settings, and `cancel`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};
use pocketflow_temporal::Temporal;

use crate::deploys::{Approve, draft};
use crate::dev_server::eventually;
use crate::engine::{Calls, finished, paused, serve, server};

/// An activity's summary, from how the command line prints it.
pub fn summary(data: &str) -> String {
    serde_json::from_slice(&BASE64_STANDARD.decode(data).unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn activities_are_labelled_with_their_paths() {
    struct Each;

    #[node(batch, checkpoint)]
    impl Each {
        fn prep(_: &String) -> Vec<String> {
            vec![String::new(); 2]
        }

        fn flow() -> impl Node<String> {
            let polish = draft;
            flow! { draft >> polish }
        }

        fn post(text: &mut String, parts: Vec<String>) {
            *text = parts.concat();
        }
    }

    let (server, temporal) = server().await;
    let inner = flow! { draft >> Each };
    finished(
        serve(&temporal, flow! { inner >> draft })
            .start("run", String::new())
            .await,
    );
    let events = server.histories("flow/run").await.concat();
    let labels = events
        .iter()
        .filter_map(|event| event["userMetadata"]["summary"]["data"].as_str());
    assert_eq!(
        labels.map(summary).collect::<Vec<_>>(),
        [
            "inner/draft",
            "inner/Each",
            "inner/Each[0]/draft",
            "inner/Each[0]/polish",
            "inner/Each[1]/draft",
            "inner/Each[1]/polish",
            "inner/Each",
            "draft"
        ]
    );
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_cancelled_run_takes_no_answer_until_it_is_resumed() {
    let (server, temporal) = server().await;
    let runs = serve(&temporal, flow! { draft >> Approve });
    let asked = paused(runs.start("run", String::new()).await);

    runs.cancel("run").await.unwrap();
    assert_eq!(runs.status("run").await.unwrap(), Status::Cancelled);
    assert_eq!(
        runs.answer("run", &asked[0].id, "ok")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::NotAsked
    );
    assert_eq!(paused(runs.resume("run").await), asked);

    server
        .cli(&["workflow", "cancel", "--workflow-id", "flow/run"])
        .await;
    eventually(async || (runs.status("run").await.unwrap() == Status::Cancelled).then_some(()))
        .await;
    assert_eq!(paused(runs.resume("run").await), asked);

    finished(runs.answer("run", &asked[0].id, "ok").await);
    let error = runs.cancel("run").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotAsked);
    assert_eq!(runs.status("run").await.unwrap(), Status::Finished);
    assert_eq!(
        runs.cancel("none").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_terminated_run_is_reported_as_failed() {
    let (server, temporal) = server().await;
    let runs = serve(&temporal, flow! { draft >> Approve });
    paused(runs.start("run", String::new()).await);
    server
        .cli(&[
            "workflow",
            "terminate",
            "--workflow-id",
            "flow/run",
            "--reason",
            "stale",
        ])
        .await;

    assert_eq!(
        runs.cancel("run").await.unwrap_err().to_string(),
        r#"the run "run" of "flow" was ended in Temporal, and cannot be cancelled"#
    );
    let error = runs.resume("run").await.unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"the run "run" of "flow" was terminated in Temporal: stale"#
    );
    assert!(matches!(
        runs.status("run").await.unwrap(),
        Status::Failed { .. }
    ));
    assert_eq!(runs.state("run").await.unwrap(), "draft ");
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_panic_fails_its_run_once_and_spares_the_worker() {
    let (_server, temporal) = server().await;
    let calls = Calls::default();
    let noted = calls.clone();
    let divide = move |number: &mut u32| {
        noted.note(*number);
        *number = 12 / *number;
    };
    let runs = serve(&temporal, flow! { divide });
    let error = runs.start("zero", 0).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "`divide` panicked: attempt to divide by zero"
    );
    assert_eq!(finished(runs.start("four", 4).await), 3);
    assert_eq!(calls.all(), ["0", "4"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_batch_whose_items_keep_changing_ends_with_the_first_ones() {
    #[derive(Default)]
    struct Stamp(AtomicU32);

    #[node(batch)]
    impl Stamp {
        fn prep(&self, _: &Vec<u32>) -> Vec<u32> {
            let now = self.0.fetch_add(10, Relaxed);
            vec![now, now + 1]
        }

        fn exec(time: &u32) -> u32 {
            *time
        }

        fn post(state: &mut Vec<u32>, items: Vec<u32>, results: Vec<u32>) {
            assert_eq!(items, results);
            *state = results;
        }
    }

    let (_server, temporal) = server().await;
    let runs = serve(&temporal, Stamp::default());
    let times = finished(runs.start("run", Vec::new()).await);
    assert!(matches!(times[..], [first, second] if second == first + 1));
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn one_worker_serves_flows_of_any_name_and_hears_their_output() {
    let (_server, temporal) = server().await;
    let say = |text: &mut String, cx: &NodeContext| cx.emit(&*text);
    let events = Calls::default();
    let noted = events.clone();
    let worker = temporal
        .worker()
        .register("a/b' OR '", flow! { say })
        .register("a", flow! { draft });
    tokio::spawn(
        worker
            .observe(move |event| _ = noted.note(format!("{:?} {event}", event.run_id())))
            .run(),
    );

    let (odd, plain) = (
        temporal.client::<String, ()>("a/b' OR '"),
        temporal.client::<String, ()>("a"),
    );
    assert_eq!(finished(odd.start("c/d", "hi".into()).await), "hi");
    assert_eq!(
        finished(plain.start("b' OR '/c/d", String::new()).await),
        "draft "
    );
    assert_eq!(events.all(), [r#"Some("c/d") say: output "hi""#]);
    let listed =
        eventually(async || Some(odd.list().await.unwrap()).filter(|runs| !runs.is_empty())).await;
    assert_eq!(listed, [("c/d".to_owned(), Status::Finished)]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_step_may_miss_five_of_its_worker_s_heartbeats() {
    let (server, temporal) = server().await;
    let worker = temporal.worker().heartbeat(Duration::from_secs(7));
    tokio::spawn(worker.register("flow", flow! { draft }).run());
    let runs = temporal.client::<String, ()>("flow");
    finished(runs.start("run", String::new()).await);
    let events = server.histories("flow/run").await.concat();
    let timeouts = events.iter().filter_map(|event| {
        event["activityTaskScheduledEventAttributes"]["heartbeatTimeout"].as_str()
    });
    assert_eq!(Vec::from_iter(timeouts), ["35s"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_worker_that_could_not_work_says_why() {
    struct Unsaved;

    #[node(repeatable)]
    impl Unsaved {
        fn prep(_: &()) -> String {
            String::new()
        }

        fn flow() -> impl Node<String> {
            flow! { draft >> Approve }
        }

        fn post(_: &mut (), _: String) {}
    }

    let (server, temporal) = server().await;
    let one = || temporal.worker().register("flow", flow! { draft });
    for (worker, expected) in [
        (temporal.worker(), "has no flows"),
        (one().heartbeat(Duration::ZERO), "from a second to an hour"),
        (one().heartbeat(Duration::MAX), "from a second to an hour"),
        (one().slots(0), "`slots` to be at least 1"),
        (
            one().register("flow", Approve),
            "two flows are registered as \"flow\"",
        ),
        (
            one().register("other", Unsaved),
            "`Unsaved` is `repeatable`",
        ),
        (
            one().register("other", flow! { draft - Signal("stop") >> return }),
            "`draft` has the edge `Signal(stop)`, and Temporal has no `Signal` edges",
        ),
        (one().register("", Approve), "under an empty name"),
    ] {
        let error = worker.run().await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }

    let address = server.address();
    server.kill().await;
    let error = Temporal::connect_to(&address).await.unwrap_err();
    let expected = format!("could not connect to Temporal at http://{address}: Connection refused");
    assert!(error.to_string().starts_with(&expected), "{error}");
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_run_that_is_paused_in_temporal_is_still_open() {
    let (server, temporal) = server().await;
    let runs = serve(&temporal, flow! { draft >> Approve });
    let asked = paused(runs.start("run", String::new()).await);

    server.pause("flow/run").await;
    let status = tokio::time::timeout(Duration::from_secs(30), runs.status("run")).await;
    assert!(
        matches!(status.unwrap().unwrap(), Status::Paused { questions, .. } if questions == asked)
    );
    assert_eq!(runs.state("run").await.unwrap(), "draft ");
    runs.cancel("run").await.unwrap();
    server.unpause("flow/run").await;
    eventually(async || (runs.status("run").await.unwrap() == Status::Cancelled).then_some(()))
        .await;
    assert_eq!(paused(runs.resume("run").await), asked);

    server.pause("flow/run").await;
    let answered = tokio::spawn(runs.answer("run", &asked[0].id, "ok"));
    tokio::time::sleep(Duration::from_millis(500)).await;
    server.unpause("flow/run").await;
    assert_eq!(finished(answered.await.unwrap()), "draft ok");
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_run_that_is_paused_in_temporal_in_mid_step_goes_on_afterwards() {
    struct Slow(Calls);

    #[node]
    impl Slow {
        async fn exec(&self) {
            self.0.note("began");
            while self.0.count("released") == 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
    }

    let (server, temporal) = server().await;
    let calls = Calls::default();
    let slow = Slow(calls.clone());
    let runs = serve(&temporal, flow! { slow >> draft });
    let started = tokio::spawn(runs.start("run", String::new()));
    eventually(async || (calls.count("began") == 1).then_some(())).await;

    server.pause("flow/run").await;
    // The step sends a heartbeat in this time, and so would hear of a cancellation.
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(runs.status("run").await.unwrap(), Status::Running);
    assert_eq!(
        runs.state("run").await.unwrap_err().kind(),
        ErrorKind::Store
    );
    calls.note("released");
    server.unpause("flow/run").await;
    assert_eq!(finished(started.await.unwrap()), "draft ");
    assert_eq!(calls.count("began"), 1);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn an_option_that_cannot_hold_is_refused_by_name() {
    let (_server, temporal) = server().await;
    let runs = temporal.client::<u32, ()>("flow");
    let hour = Duration::from_secs(60 * 60);
    let start = || runs.start("run", 0);
    let mut polled = runs.start("polled", 0);
    assert!(futures::poll!(&mut polled).is_pending());
    for (method, result) in [
        ("`timeout`", start().timeout(hour).enqueue().await),
        ("`cancel_on`", start().cancel_on(async {}).enqueue().await),
        (
            "`or_resume`",
            runs.resume("run").or_resume().enqueue().await,
        ),
        ("`timeout`", polled.timeout(hour).await.map(drop)),
    ] {
        let error = result.unwrap_err();
        assert!(error.to_string().contains(method), "{error}");
    }
    assert_eq!(
        runs.status("run").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_worker_shows_the_inbox_of_a_run_that_is_working() {
    struct Work(Calls);

    #[node]
    impl Work {
        async fn exec(&self) {
            self.0.note("began");
            std::future::pending::<()>().await;
        }
    }

    struct Paid;

    #[node(signal = "paid")]
    impl Paid {
        fn post(total: &mut u32, amount: u32) {
            *total += amount;
        }
    }

    let (_server, temporal) = server().await;
    let calls = Calls::default();
    let work = Work(calls.clone());
    let runs = serve(&temporal, flow! { work >> Paid });
    runs.start("run", 0).enqueue().await.unwrap();
    eventually(async || (calls.count("began") > 0).then_some(())).await;
    runs.send("run", "paid", 5).await.unwrap();
    let inbox = runs.inbox("run").await.unwrap();
    assert_eq!(inbox.len(), 1);
    assert_eq!((&*inbox[0].name, &inbox[0].value), ("paid", &5.into()));
}
