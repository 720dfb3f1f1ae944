use std::collections::HashMap;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};

use crate::durable::fixtures::*;

#[tokio::test]
async fn saved_results_follow_their_inputs_into_another_order() {
    let (disk, calls, inbox) = (
        Disk::new(),
        Calls::default(),
        Inbox::of(&["a", "b", "c", "d"]),
    );
    let open = || Shout(calls.clone(), inbox.clone()).durable(disk.open(), "f");
    calls.fail_once("d");
    fails(open().start("r", vec![]).await, ErrorKind::Failed);
    assert!(open().state("r").await.unwrap().is_empty());
    inbox.set(&["b", "d", "c", "a"]);
    assert_eq!(finished(open().resume("r").await), ["B", "D", "C", "A"]);
    assert_eq!(calls.names(), ["a", "b", "c", "d", "d"]);
}

#[tokio::test]
async fn equal_items_are_separate_work() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = Shout(calls.clone(), Inbox::of(&["a", "a", "b", "a"])).durable(disk.open(), "f");
    calls.fail_once("b");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    assert_eq!(finished(runs.resume("r").await), ["A", "A", "B", "A"]);
    assert_eq!(calls.names(), ["a", "a", "b", "b", "a"]);
}

#[tokio::test]
async fn an_input_with_a_hash_map_is_recognised_in_any_order() {
    struct Tally(Calls);
    #[node(batch, checkpoint)]
    impl Tally {
        fn prep(_: &Trail) -> [(&'static str, HashMap<u32, u32>); 2] {
            ["a", "b"].map(|name| (name, (0..40).map(|key| (key, key)).collect()))
        }
        fn exec(&self, item: &(&str, HashMap<u32, u32>), cx: &NodeContext) -> Result<(), String> {
            self.0.call(item.0, cx).map(drop)
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = Tally(calls.clone()).durable(disk.open(), "f");
    calls.fail_once("b");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    finished(runs.resume("r").await);
    assert_eq!(calls.names(), ["a", "b", "b"]);
}

#[tokio::test]
async fn a_finished_branch_is_spared_after_a_failure() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (saved, plain, flaky) = (
        calls.saved_work("saved"),
        calls.work("plain"),
        calls.work("flaky"),
    );
    let runs = flow! { [saved, plain, flaky] }.durable(disk.open(), "f");
    calls.fail_once("flaky");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    assert_eq!(
        finished(runs.resume("r").await),
        ["saved", "plain", "flaky"]
    );
    assert_eq!(["saved", "plain"].map(|name| calls.count(name)), [1, 1]);
}

#[tokio::test]
async fn a_sub_flow_resumes_at_its_failed_step() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = for_each(&["x"], three_steps(&calls)).durable(disk.open(), "f");
    calls.fail_once("c");
    let error = fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    assert_eq!(error.path(), "Each[0]/c");
    assert_eq!(finished(runs.resume("r").await), ["x a b c"]);
    assert_eq!(calls.names(), ["a", "b", "c", "c"]);
}

#[tokio::test]
async fn a_second_visit_of_a_batch_or_fan_out_does_its_own_work() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let shout = Shout(calls.clone(), Inbox::of(&["item"]));
    let (branch, each) = (
        calls.saved_work("branch"),
        for_each(&["x"], calls.work("sub")),
    );
    let runs = flow! { shout >> [branch, each] >> Approve; Approve - "rejected" >> shout }
        .durable(disk.open(), "f");
    let asked = question(runs.start("paused", vec![]).await);
    question(runs.answer("paused", &asked.id, "rejected").await);
    let mut decisions = ["rejected", "approved"].into_iter();
    let drive = runs.start("in place", vec![]);
    finished(
        drive
            .answer_with(|_| std::future::ready(decisions.next()))
            .await,
    );
    assert_eq!(calls.names(), ["item", "branch", "sub"].repeat(4));
}

fn describe(result: &Result<impl Sized, Error>) -> String {
    match result {
        Ok(_) => "ok".to_owned(),
        Err(error) => format!("{error:?} at {} after {}", error.path(), error.attempts()),
    }
}

#[tokio::test]
async fn a_kept_failure_is_not_tried_again_and_reads_the_same() {
    struct Lenient(Calls);
    #[node(batch, checkpoint, keep_going, attempts = 2)]
    impl Lenient {
        fn prep(_: &Trail) -> [&'static str; 2] {
            ["good", "bad"]
        }
        fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
            self.0.call(item, cx)
        }
        fn post(trail: &mut Trail, results: Vec<Result<String, Error>>) {
            trail.extend(results.iter().map(describe));
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let lenient = Lenient(calls.clone());
    let runs = flow! { [lenient, Note] }.durable(disk.open(), "f");
    (0..2).for_each(|_| calls.fail_once("bad"));
    let asked = question(runs.start("paused", vec![]).await);
    let recalled = finished(runs.answer("paused", &asked.id, "hi").await);
    assert_eq!(calls.names(), ["good", "bad", "bad"]);
    assert!(
        recalled[1].ends_with("bad is down at lenient[1] after 2"),
        "{recalled:?}"
    );

    (0..2).for_each(|_| calls.fail_once("bad"));
    let direct = runs.start("direct", vec![]).answer_with(|_| async { "hi" });
    assert_eq!(finished(direct.await), recalled);
}

#[tokio::test]
async fn keep_going_keeps_a_sub_flows_failure_and_state_but_not_its_pause() {
    struct Lenient(Calls);
    #[node(batch, checkpoint, keep_going)]
    impl Lenient {
        fn prep(_: &Trail) -> [Trail; 2] {
            [trail(&["x"]), trail(&["y"])]
        }
        fn flow(&self) -> impl Node<Trail> {
            refund(&self.0)
        }
        fn post(trail: &mut Trail, inner: Vec<Trail>, results: Vec<Result<(), Error>>) {
            for (words, result) in inner.iter().zip(results) {
                trail.push(format!("{} {}", words.join(" "), result.is_ok()));
            }
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = Lenient(calls.clone()).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    calls.fail_once("pay");
    question(runs.answer("r", &asked[0].id, "approved").await);
    let state = finished(runs.answer("r", &asked[1].id, "approved").await);
    assert_eq!(state, ["x quote false", "y quote pay true"]);
    assert_eq!(calls.count("pay"), 2);
}
