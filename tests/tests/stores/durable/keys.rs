use std::collections::HashSet;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};

use crate::durable::fixtures::*;

fn distinct(keys: &[String]) -> usize {
    keys.iter().collect::<HashSet<_>>().len()
}

#[tokio::test]
async fn each_visit_of_a_loop_has_a_key_that_survives_a_restart() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || {
        let inner = three_steps(&calls);
        flow! { inner >> Approve; Approve - "rejected" >> inner }.durable(disk.open(), "f")
    };
    let asked = question(open().start("r", vec![]).await);
    calls.fail_once("b");
    fails(
        open().answer("r", &asked.id, "rejected").await,
        ErrorKind::Failed,
    );
    question(open().resume("r").await);
    let [first, second, resumed] = calls.keys("b").try_into().unwrap();
    assert_ne!(first, second);
    assert_eq!(second, resumed);
}

#[tokio::test]
async fn every_start_and_fork_has_keys_of_its_own() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    finished(runs.start("r", vec![]).await);
    runs.fork("r", 1, "fork").await.unwrap();
    finished(runs.resume("fork").await);
    runs.delete("r").await.unwrap();
    finished(runs.start("r", vec![]).await);
    assert_eq!(distinct(&calls.keys("b")), 3);
}

#[tokio::test]
async fn a_checkpoint_items_key_follows_its_input_and_duplicates_differ() {
    let (disk, calls, inbox) = (Disk::new(), Calls::default(), Inbox::of(&["a", "b", "a"]));
    let runs = Shout(calls.clone(), inbox.clone()).durable(disk.open(), "f");
    calls.fail_once("b");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    inbox.set(&["b", "a", "a"]);
    finished(runs.resume("r").await);
    assert_eq!((calls.count("b"), distinct(&calls.keys("b"))), (2, 1));
    assert_eq!((calls.count("a"), distinct(&calls.keys("a"))), (2, 2));
}

#[tokio::test]
async fn steps_of_a_sub_flow_and_of_a_run_within_it_keep_their_keys() {
    struct Delegate(Calls);
    #[node]
    impl Delegate {
        async fn exec(&self, cx: &NodeContext) -> Result<(), Error> {
            self.0.work("inner").run(&mut vec![]).within(cx).await
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let (first, delegate) = (calls.work("first"), Delegate(calls.clone()));
    let runs = for_each(&["x"], flow! { first >> delegate }).durable(disk.open(), "f");
    calls.fail_once("inner");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    finished(runs.resume("r").await);
    assert_eq!(
        (calls.count("inner"), distinct(&calls.keys("inner"))),
        (2, 1)
    );
}
