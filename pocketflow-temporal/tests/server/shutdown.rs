//! A worker whose runtime shuts down in the middle of a step.

use std::sync::{Arc, Barrier};

use pocketflow::Error;
use pocketflow::prelude::*;
use tokio::sync::oneshot;
use tokio::task::{JoinError, spawn_blocking};

use crate::engine::{finished, serve, server};

/// Holds a step's thread while the test shuts its runtime down. The default holds nothing.
#[derive(Default)]
struct Hold(Option<Arc<Barrier>>);

impl Hold {
    fn until_shutdown(&self) {
        if let Some(barrier) = &self.0 {
            barrier.wait();
            barrier.wait();
        }
    }
}

/// Gives the final state of a run whose first worker loses its runtime at the node's [`Hold`].
async fn finish_after_a_shutdown<N: Node<String> + 'static>(node: impl Fn(Hold) -> N) -> String {
    let (_server, temporal) = server().await;
    let runs = temporal.client::<String, ()>("flow");
    runs.start("run", String::new()).enqueue().await.unwrap();

    let (barrier, (stop, stopped)) = (Arc::new(Barrier::new(2)), oneshot::channel::<()>());
    let held = node(Hold(Some(Arc::clone(&barrier))));
    let worker = temporal.worker().register("flow", held);
    let first_worker = spawn_blocking(move || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let handle = runtime.handle().clone();
        // The worker outlives the runtime, so it has time to report whatever the step gives.
        let working = std::thread::spawn(move || handle.block_on(worker.run_until(stopped)));
        barrier.wait();
        runtime.shutdown_background();
        barrier.wait();
        stop.send(()).unwrap();
        working.join().unwrap().unwrap();
    });
    first_worker.await.unwrap();

    serve(&temporal, node(Hold::default()));
    finished(runs.resume("run").await)
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn a_blocking_try_that_a_shutdown_prevents_is_not_a_failure() {
    #[derive(Clone)]
    struct Work(Arc<Hold>);

    #[node(blocking, keep_going)]
    impl Work {
        fn prep(&self, _: &String) {
            self.0.until_shutdown();
        }

        fn exec() -> u32 {
            7
        }

        fn post(text: &mut String, result: Result<u32, Error>) {
            *text = format!("{result:?}");
        }
    }

    let text = finish_after_a_shutdown(|hold| Work(Arc::new(hold))).await;
    assert_eq!(text, "Ok(7)");
}

#[tokio::test]
#[ignore = "needs the `temporal` program"]
async fn an_error_that_a_shutdown_causes_in_exec_is_not_saved() {
    struct Work(Hold);

    #[node]
    impl Work {
        async fn exec(&self) -> Result<String, JoinError> {
            self.0.until_shutdown();
            spawn_blocking(|| "done".to_owned()).await
        }

        fn post(text: &mut String, result: String) {
            *text = result;
        }
    }

    assert_eq!(finish_after_a_shutdown(Work).await, "done");
}
