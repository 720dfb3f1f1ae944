use std::collections::BTreeSet;
use std::sync::Mutex;

use pocketflow::prelude::*;
use tokio::time::sleep;

use crate::core::fixtures::{Status, secs};

#[test]
fn the_default_context_serves_unit_tests() {
    let cx = NodeContext::default();
    cx.emit("unheard");
    assert_eq!((cx.attempt(), cx.is_cancelled()), (1, false));
    assert_eq!(cx.key(), cx.clone().key());
    assert_ne!(cx.key(), NodeContext::default().key());
}

#[tokio::test]
async fn the_key_is_the_same_on_every_try() {
    struct Charge(Mutex<Vec<String>>);
    #[node(attempts = 3)]
    impl Charge {
        fn exec(&self, cx: &NodeContext) -> Result<(), Status> {
            self.0.lock().unwrap().push(cx.key());
            Err(Status(503))
        }
    }
    let node = Charge(Mutex::default());
    node.run(&mut ()).await.unwrap_err();
    let keys = node.0.into_inner().unwrap();
    assert_eq!(keys, [keys[0].as_str(); 3]);
    assert_eq!(keys[0].len(), 32);
    assert!(keys[0].chars().all(|digit| digit.is_ascii_hexdigit()));
}

#[tokio::test]
async fn the_key_differs_for_every_node_visit_and_run() {
    fn note(keys: &mut BTreeSet<String>, cx: &NodeContext) {
        keys.insert(cx.key());
    }
    let again = note;
    let inner = flow! { note >> again };
    let flow = flow! { note >> inner; inner - _ >> note };
    let mut keys = BTreeSet::new();
    for _ in 0..2 {
        flow.run(&mut keys).max_steps(30).await.unwrap_err();
    }
    assert_eq!(keys.len(), 60);
}

/// Keeps a clone of each try's context, as work on another thread would.
#[derive(Default)]
struct Worker(Mutex<Vec<NodeContext>>);

#[node(attempts = 2, timeout = "10s")]
impl Worker {
    async fn exec(&self, cx: &NodeContext) {
        self.0.lock().unwrap().push(cx.clone());
        // Dropping one clone must not cancel the others.
        drop(cx.clone());
        std::future::pending().await
    }
    fn cancelled(&self) -> Vec<bool> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .map(NodeContext::is_cancelled)
            .collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_try_is_cancelled_by_its_timeout_or_with_its_run() {
    let worker = Worker::default();
    let watch = async {
        sleep(secs(5)).await;
        assert_eq!(worker.cancelled(), [false]);
        sleep(secs(10)).await;
        assert_eq!(worker.cancelled(), [true, false]);
    };
    let error = worker.run(&mut ()).cancel_on(watch).await.unwrap_err();
    assert_eq!(error.kind(), pocketflow::ErrorKind::Cancelled);
    assert_eq!(worker.cancelled(), [true, true]);
}

#[tokio::test(start_paused = true)]
async fn a_try_is_cancelled_when_its_run_is_dropped() {
    let worker = Worker::default();
    tokio::time::timeout(secs(1), worker.run(&mut ()))
        .await
        .unwrap_err();
    assert_eq!(worker.cancelled(), [true]);
}
