//! Waits on the server's own clock, and signals that cross with other events.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};
use tokio::sync::Semaphore;

use crate::dev_server::eventually;
use crate::engine::{Deployed, awaited, finished, paused, rested, serve, server};

struct Nap;

#[node(sleep = "3s")]
impl Nap {}

struct Approve;

#[node(ask, deadline = "4s")]
impl Approve {
    fn prep(_: &Vec<u32>) -> &'static str {
        "how many?"
    }

    fn post(log: &mut Vec<u32>, answer: Option<u32>) {
        log.push(answer.unwrap_or(0));
    }
}

#[derive(Action)]
enum Next {
    More,
    Done,
}

/// Takes numbers until it is sent a zero.
struct Collect;

#[node(signal = "number", deadline = "1h")]
impl Collect {
    fn post(log: &mut Vec<u32>, number: Option<u32>) -> Next {
        log.extend(number.filter(|number| *number > 0));
        if number == Some(0) {
            Next::Done
        } else {
            Next::More
        }
    }
}

fn collect() -> impl Node<Vec<u32>> {
    let end = |_: &mut Vec<u32>| {};
    flow! { Collect - "more" >> Collect; Collect - "done" >> end }
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_paused_run_goes_on_when_its_timers_fire() {
    let (_server, temporal) = server().await;
    let runs = serve(&temporal, flow! { Nap >> Approve });
    let wake_at = awaited(runs.start("run", Vec::new()).await).0.unwrap();
    eventually(async || (runs.status("run").await.unwrap() == Status::Finished).then_some(()))
        .await;
    assert!(SystemTime::now() >= wake_at + Duration::from_secs(4));
    assert_eq!(runs.state("run").await.unwrap(), [0]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_deadline_that_passes_with_no_worker_refuses_a_later_answer() {
    let (_server, temporal) = server().await;
    let runs = temporal.client::<Vec<u32>, ()>("flow");
    let worker = Deployed::new(&temporal, Approve);
    let asked = paused(runs.start("run", Vec::new()).await);
    worker.stop().await;
    eventually(async || (runs.status("run").await.unwrap() == Status::Ready).then_some(())).await;

    // The next worker gets the answer along with the timer, or before it has set one.
    let late = tokio::spawn(runs.answer("run", &asked[0].id, 5));
    tokio::time::sleep(Duration::from_millis(500)).await;
    serve(&temporal, Approve);
    assert_eq!(late.await.unwrap().unwrap_err().kind(), ErrorKind::NotAsked);
    assert_eq!(finished(runs.resume("run").await), [0]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn an_answer_that_races_its_deadline_counts_only_if_it_was_accepted() {
    let (_server, temporal) = server().await;
    let runs = serve(&temporal, Approve);
    let race = async |number: u32| {
        let id = number.to_string();
        let Ok(pocketflow::Outcome::Paused {
            questions, wake_at, ..
        }) = runs.start(&id, Vec::new()).await
        else {
            panic!("the run has not paused");
        };
        let at = wake_at.unwrap() + Duration::from_millis(25) * number - Duration::from_millis(200);
        tokio::time::sleep(at.duration_since(SystemTime::now()).unwrap_or_default()).await;
        let counted = match runs.answer(&id, &questions[0].id, number).enqueue().await {
            Ok(()) => number,
            Err(error) if error.kind() == ErrorKind::NotAsked => 0,
            Err(error) => panic!("{error}"),
        };
        assert_eq!(finished(runs.resume(&id).await), [counted]);
        assert!(number < 8 || counted == 0, "{number} was late");
    };
    join_all((1..=10).map(race)).await;
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_cancelled_run_does_not_wake_and_keeps_its_wake_time() {
    let (server, temporal) = server().await;
    let runs = serve(&temporal, flow! { Nap >> Approve });
    let wake_at = awaited(runs.start("run", Vec::new()).await).0.unwrap();
    server.cli(&["workflow", "cancel", "-w", "flow/run"]).await;
    let left = wake_at
        .duration_since(SystemTime::now())
        .unwrap_or_default();
    tokio::time::sleep(left + Duration::from_secs(1)).await;
    assert_eq!(rested(&runs, "run").await, Status::Cancelled);
    // The sleep is over, so the resume comes straight to the question.
    assert_eq!(paused(runs.resume("run").await).len(), 1);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn racing_senders_lose_and_repeat_nothing() {
    let (_server, temporal) = server().await;
    let runs = serve(&temporal, collect());
    runs.start("run", Vec::new()).enqueue().await.unwrap();
    // Each number comes from two of the sixteen senders.
    let sender = async |sender: u32| {
        for number in (1..=4).map(|turn| sender / 2 * 10 + turn) {
            let delivery = runs.send("run", "number", number);
            delivery.once(number.to_string()).await.unwrap();
        }
    };
    join_all((0..16).map(sender)).await;
    runs.send("run", "number", 0).await.unwrap();
    let mut log = finished(runs.resume("run").await);
    log.sort_by_key(|number| number / 10);
    let sent = (0..8).flat_map(|pair| (1..=4).map(move |turn| pair * 10 + turn));
    assert_eq!(log, Vec::from_iter(sent));
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn signals_that_race_to_a_paused_run_are_all_kept() {
    struct Go;

    #[node(signal = "go")]
    impl Go {
        fn post(_: &mut Vec<u32>, _go: bool) {}
    }

    let (_server, temporal) = server().await;
    let collect = collect();
    let runs = serve(&temporal, flow! { Go >> collect });
    paused(runs.start("run", Vec::new()).await);
    // The run continues as new after each of these, while others are on their way.
    let send = async |number: u32| runs.send("run", "number", number).await.unwrap();
    join_all((1..=25).map(send)).await;
    send(0).await;
    runs.send("run", "go", true).await.unwrap();
    let mut log = finished(runs.resume("run").await);
    log.sort_unstable();
    assert_eq!(log, Vec::from_iter(1..=25));
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn waits_end_while_another_branch_works() {
    struct Hold(Arc<Semaphore>);

    #[node(checkpoint)]
    impl Hold {
        async fn exec(&self) {
            drop(self.0.acquire().await);
        }
    }

    struct Parcel;

    #[node(signal = "parcel", deadline = "1h")]
    impl Parcel {
        fn post(log: &mut Vec<u32>, parcel: Option<u32>) {
            log.push(parcel.unwrap_or(0));
        }
    }

    let (server, temporal) = server().await;
    let release = Arc::new(Semaphore::new(0));
    let (begin, hold, missed) = (|_: &mut Vec<u32>| {}, Hold(Arc::clone(&release)), Parcel);
    let runs = serve(&temporal, flow! { begin >> [hold, Parcel, missed] });
    runs.start("run", Vec::new()).enqueue().await.unwrap();
    runs.send("run", "parcel", 1).await.unwrap();
    eventually(async || runs.wake("run").await.ok()).await;
    runs.send("run", "parcel", 2).await.unwrap();
    assert_eq!(runs.status("run").await.unwrap(), Status::Running);
    release.add_permits(1);
    assert_eq!(finished(runs.resume("run").await), [1, 0]);

    let events = server.histories("flow/run").await.concat();
    let count = |kind: &str| {
        events
            .iter()
            .filter(|event| event["eventType"] == kind)
            .count()
    };
    assert_eq!(
        (
            count("EVENT_TYPE_TIMER_STARTED"),
            count("EVENT_TYPE_TIMER_CANCELED")
        ),
        (1, 1)
    );
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn signals_beyond_the_limits_are_refused_and_the_run_goes_on() {
    struct Letter;

    #[node(signal = "letter")]
    impl Letter {
        fn post(log: &mut Vec<u32>, letter: String) {
            log.push(letter.len() as u32);
        }
    }

    let (server, temporal) = server().await;
    let collect = collect();
    let runs = serve(&temporal, flow! { collect >> Letter });
    paused(runs.start("run", Vec::new()).await);
    let letter = |bytes| runs.send("run", "letter", "x".repeat(bytes));
    letter(300_000).await.unwrap();
    for (refused, what) in [
        (letter(3_000_000), "3000002 bytes in a signal"),
        (letter(300_000), "600004 bytes of queued signals"),
        (
            letter(1).once("k".repeat(1025)),
            "1025 bytes in a `once` key",
        ),
    ] {
        let error = refused.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Store);
        assert!(error.to_string().contains(what), "{error}");
    }
    runs.send("run", "number", 0).await.unwrap();
    assert_eq!(finished(runs.resume("run").await), [300_000]);

    paused(runs.start("ended", Vec::new()).await);
    server
        .cli(&["workflow", "terminate", "-w", "flow/ended"])
        .await;
    let error = runs.send("ended", "number", 1).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotAsked);
}
