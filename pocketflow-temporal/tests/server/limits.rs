//! Temporal's limits on histories, payloads, updates and ids.

use std::time::Duration;

use futures::future::join_all;
use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::deploys::{Approve, draft};
use crate::engine::{Calls, Deployed, finished, paused, serve, server};

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_long_loop_continues_as_new() {
    #[derive(Action)]
    enum Count {
        More,
        Done,
    }

    // The server suggests it after 4 MB of history, which 100 KB a step soon reaches.
    fn count((count, _): &mut (u32, String)) -> Count {
        *count += 1;
        if *count < 60 {
            Count::More
        } else {
            Count::Done
        }
    }

    let (server, temporal) = server().await;
    let runs = serve(&temporal, flow! { count - "more" >> count });
    assert_eq!(
        finished(runs.start("run", (0, "x".repeat(100_000))).await).0,
        60
    );
    assert!(server.histories("flow/run").await.len() >= 3);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the `temporal` program"]
async fn a_batch_wider_than_the_server_allows_continues_as_new_and_stores_its_state_once() {
    struct Double;

    #[node(batch, checkpoint, concurrency = 5000)]
    impl Double {
        fn prep(_: &(Vec<u32>, String)) -> Vec<u32> {
            (0..2100).collect()
        }

        async fn exec(number: &u32) -> u32 {
            number * 2
        }

        fn post(state: &mut (Vec<u32>, String), doubled: Vec<u32>) {
            state.0 = doubled;
        }
    }

    let (server, temporal) = server().await;
    let state = finished(
        serve(&temporal, Double)
            .start("run", (Vec::new(), "x".repeat(30_000)))
            .await,
    );
    assert!(state.0.into_iter().eq((0..4200).step_by(2)));
    let histories = server.histories("flow/run").await;
    assert!(histories.len() > 1);
    // With each item, the state alone would take 63 MB.
    assert!(serde_json::to_vec(&histories).unwrap().len() < 20_000_000);
}

struct Inflate(Calls, usize);

#[node(batch, checkpoint, attempts = 3)]
impl Inflate {
    fn prep(_: &String) -> Vec<u8> {
        vec![0, 1, 2]
    }

    fn exec(&self, item: &u8) -> String {
        self.0.note(item);
        "x".repeat(self.1)
    }

    fn post(text: &mut String, parts: Vec<String>) {
        *text = parts.concat();
    }
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_state_past_the_limit_fails_at_once_and_names_the_node_and_the_size() {
    struct Swell(Calls);

    #[node(attempts = 3)]
    impl Swell {
        fn exec(&self) -> String {
            self.0.note("exec");
            "x".repeat(3_000_000)
        }

        fn post(text: &mut String, swollen: String) {
            *text = swollen;
        }
    }

    let (_server, temporal) = server().await;
    let calls = Calls::default();
    let (begin, swell) = (|text: &mut String| text.push('!'), Swell(calls.clone()));
    let runs = serve(&temporal, flow! { begin >> swell });
    let error = runs.start("run", String::new()).await.unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Store, "swell"));
    assert!(
        error
            .to_string()
            .starts_with("the result of `swell` cannot be saved: it takes 3000"),
        "{error}"
    );
    assert!(matches!(
        runs.status("run").await.unwrap(),
        Status::Failed { .. }
    ));
    assert_eq!(
        (
            runs.state("run").await.unwrap().as_str(),
            calls.count("exec")
        ),
        ("!", 1)
    );

    let error = runs
        .start("large", "x".repeat(2_500_000))
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("cannot be saved: it takes 2500"),
        "{error}"
    );
    assert_eq!(
        runs.status("large").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn results_that_pass_the_limit_together_fail_the_run_at_the_item_that_does_it() {
    let (_server, temporal) = server().await;
    let calls = Calls::default();
    let runs = serve(&temporal, Inflate(calls.clone(), 1_200_000));
    let error = runs.start("run", String::new()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Store, "Inflate[1]")
    );
    assert!(
        error.to_string().contains("with it, the run takes 2400"),
        "{error}"
    );
    assert_eq!(calls.all(), ["0", "1"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_state_just_under_the_limit_pauses_and_refuses_an_answer_that_would_pass_it() {
    struct Sign;

    #[node(ask)]
    impl Sign {
        fn prep(text: &String) -> usize {
            text.len()
        }

        fn post(text: &mut String, signature: String) {
            text.push_str(&signature);
        }
    }

    let (_server, temporal) = server().await;
    let runs = serve(&temporal, Sign);
    let question = paused(runs.start("run", "x".repeat(1_990_000)).await).remove(0);
    let error = runs
        .answer("run", &question.id, "y".repeat(20_000))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Store, "Sign"));
    assert_eq!(
        finished(runs.answer("run", &question.id, "y").await).len(),
        1_990_001
    );
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn more_answers_than_the_server_holds_at_once_wait_their_turn() {
    struct Each;

    #[node(batch, checkpoint, concurrency = 11)]
    impl Each {
        fn prep(_: &String) -> Vec<String> {
            vec![String::new(); 11]
        }

        fn flow() -> impl Node<String> {
            Approve
        }

        fn post(text: &mut String, words: Vec<String>) {
            *text = words.concat();
        }
    }

    let (_server, temporal) = server().await;
    let runs = temporal.client::<String, ()>("flow");
    let worker = Deployed::new(&temporal, Each);
    let questions = paused(runs.start("run", String::new()).await);
    worker.stop().await;

    let answers = questions.iter().zip('a'..);
    let answers = answers.map(|(question, word)| runs.answer("run", &question.id, word).enqueue());
    let answered = tokio::spawn(join_all(answers));
    // Temporal's SDK repeats a refused call by itself, for up to about 18 seconds.
    tokio::time::sleep(Duration::from_secs(22)).await;
    serve(&temporal, Each);
    for result in answered.await.unwrap() {
        result.unwrap();
    }
    assert_eq!(finished(runs.resume("run").await), "abcdefghijk");
}

/// However the answers fall into workflow tasks, one is taken and the others come too late.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the `temporal` program"]
async fn large_answers_that_wait_for_a_worker_together_leave_the_run_unharmed() {
    let (_server, temporal) = server().await;
    let runs = temporal.client::<String, ()>("flow");
    let worker = Deployed::new(&temporal, Approve);
    let question = paused(runs.start("run", String::new()).await).remove(0);
    worker.stop().await;

    let words = ["a", "b", "c"].map(|letter| letter.repeat(1_500_000));
    let answers = (words.iter()).map(|word| runs.answer("run", &question.id, word).enqueue());
    let answered = tokio::spawn(join_all(answers));
    // The server does not show the updates that it holds. This makes it likely that all are there.
    tokio::time::sleep(Duration::from_secs(3)).await;
    serve(&temporal, Approve);

    let mut taken = Vec::new();
    for (word, result) in words.into_iter().zip(answered.await.unwrap()) {
        match result {
            Ok(()) => taken.push(word),
            Err(error) => assert_eq!(error.kind(), ErrorKind::NotAsked, "{error}"),
        }
    }
    assert_eq!(taken.len(), 1);
    assert!(finished(runs.resume("run").await) == taken[0]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn an_id_past_the_server_s_limit_is_refused_at_the_start() {
    let (_server, temporal) = server().await;
    let runs = serve(&temporal, flow! { draft });
    let longest = "x".repeat(1_000 - "flow/".len());
    assert_eq!(
        finished(runs.start(&longest, String::new()).await),
        "draft "
    );
    let error = runs.start(longest + "x", String::new()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(
        error.to_string().contains("length exceeds limit"),
        "{error}"
    );
}
