//! Clients whose requests cross.

use std::sync::Arc;
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};
use tokio::sync::Semaphore;

use crate::deploys::{Approve, draft};
use crate::dev_server::eventually;
use crate::engine::{Calls, Deployed, finished, paused, serve, server};

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_refusal_reaches_its_client_although_a_later_answer_is_taken() {
    struct Pick(Calls);

    #[node(ask)]
    impl Pick {
        fn prep(_: &String) -> &'static str {
            "which?"
        }

        fn post(&self, text: &mut String, word: String) -> Result<(), &'static str> {
            self.0.note(&word);
            *text = word;
            if text == "bad" { Err("no") } else { Ok(()) }
        }
    }

    /// Its second item keeps the run from coming to rest, once the test has answered that one.
    struct Both(Calls, Arc<Semaphore>);

    #[node(batch, checkpoint, concurrency = 2)]
    impl Both {
        fn prep(_: &Vec<String>) -> Vec<String> {
            vec![String::new(); 2]
        }

        fn flow(&self) -> impl Node<String> {
            let (pick, hold) = (Pick(self.0.clone()), Hold(Arc::clone(&self.1)));
            flow! { pick >> hold }
        }

        fn post(words: &mut Vec<String>, picked: Vec<String>) {
            *words = picked;
        }
    }

    struct Hold(Arc<Semaphore>);

    #[node]
    impl Hold {
        async fn exec(&self) {
            drop(self.0.acquire().await);
        }
    }

    let (_server, temporal) = server().await;
    let (calls, release) = (Calls::default(), Arc::new(Semaphore::new(0)));
    let runs = serve(&temporal, Both(calls.clone(), Arc::clone(&release)));
    let asked = paused(runs.start("run", Vec::new()).await);
    runs.answer("run", &asked[1].id, "other")
        .enqueue()
        .await
        .unwrap();
    let refused = tokio::spawn(runs.answer("run", &asked[0].id, "bad"));
    eventually(async || (calls.count("bad") == 1).then_some(())).await;
    eventually(async || {
        runs.answer("run", &asked[0].id, "good")
            .enqueue()
            .await
            .ok()
    })
    .await;
    release.add_permits(1);

    assert_eq!(
        refused.await.unwrap().unwrap_err().kind(),
        ErrorKind::BadAnswer
    );
    assert_eq!(finished(runs.resume("run").await), ["good", "other"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn waiting_for_a_run_that_is_stopping_does_not_start_it_again() {
    struct Split(Calls);

    #[node(batch, checkpoint, concurrency = 2)]
    impl Split {
        fn prep(_: &()) -> Vec<bool> {
            vec![false, true]
        }

        async fn exec(&self, fails: &bool) -> Result<(), &'static str> {
            if !fails {
                self.0.note("hangs");
                std::future::pending::<()>().await;
            }
            while self.0.count("hangs") == 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            self.0.note("fails");
            Err("down")
        }
    }

    let (_server, temporal) = server().await;
    let calls = Calls::default();
    let runs = serve(&temporal, Split(calls.clone()));
    runs.start("run", ()).enqueue().await.unwrap();
    eventually(async || (calls.count("fails") == 1).then_some(())).await;
    // By now the failure is recorded, and the other item has yet to hear of it with a heartbeat.
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(
        runs.resume("run").await.unwrap_err().kind(),
        ErrorKind::Failed
    );
    assert_eq!(calls.all(), ["hangs", "fails"]);
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn requests_that_wait_for_a_worker_count_in_order() {
    let (server, temporal) = server().await;
    let runs = temporal.client::<String, ()>("flow");
    let worker = Deployed::new(&temporal, flow! { draft >> Approve });
    let asked = paused(runs.start("run", String::new()).await);
    runs.answer("run", "none", "").await.unwrap_err();
    worker.stop().await;

    let stop =
        r#"{"stop":{"kind":"cancelled","message":"the run was cancelled","path":"","attempts":0}}"#;
    server
        .cli(&[
            "workflow",
            "signal",
            "--workflow-id",
            "flow/run",
            "--name",
            "control",
            "--input",
            stop,
        ])
        .await;
    runs.resume("run").enqueue().await.unwrap();
    assert_eq!(runs.status("run").await.unwrap(), Status::Ready);
    let answered = tokio::spawn(runs.answer("run", &asked[0].id, "ok"));
    tokio::time::sleep(Duration::from_millis(200)).await;
    serve(&temporal, flow! { draft >> Approve });
    assert_eq!(finished(answered.await.unwrap()), "draft ok");
}
