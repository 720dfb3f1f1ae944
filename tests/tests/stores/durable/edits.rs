use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Question};
use serde::{Deserialize, Serialize};

use crate::durable::fixtures::*;

/// Leaves the run `r` of `old` paused, and checks that `new` refuses it without touching it.
async fn assert_incompatible(
    old: impl Node<Trail> + 'static,
    new: impl Node<Trail> + 'static,
    cause: &str,
) {
    let disk = Disk::new();
    let (old, new) = (old.durable(disk.open(), "f"), new.durable(disk.open(), "f"));
    let asked = questions(old.start("r", vec![]).await);
    let Question { id, .. } = &asked[0];
    assert_says(
        &fails(new.answer("r", id, "new").await, ErrorKind::Incompatible),
        cause,
    );
    assert_says(
        &fails(new.resume("r").await, ErrorKind::Incompatible),
        cause,
    );
    assert_eq!(open_questions(&old, "r").await, asked);
    finished(old.answer("r", id, "old").await);
}

#[tokio::test]
async fn a_renamed_gate_is_incompatible_and_the_old_build_goes_on() {
    let renamed = Note;
    assert_incompatible(flow! { Note }, flow! { renamed }, "`Note`").await;
    let renamed = Note;
    let new = for_each(&["x"], flow! { renamed });
    assert_incompatible(for_each(&["x"], Note), new, "`Each[0]/Note`").await;
}

#[tokio::test]
async fn a_gate_that_is_now_an_ordinary_node_is_incompatible() {
    let (sign, work) = (Note, Calls::default().work("work"));
    let old = flow! { sign };
    let sign = work;
    assert_incompatible(old, flow! { sign }, "`sign`").await;
}

#[tokio::test]
async fn saved_work_of_another_type_is_incompatible() {
    struct Number;
    #[node(checkpoint)]
    impl Number {
        fn exec() -> u32 {
            7
        }
    }
    let work = Calls::default().saved_work("text");
    let old = flow! { [work, Note] };
    let work = Number;
    assert_incompatible(old, flow! { [work, Note] }, "expected u32").await;
}

#[tokio::test]
async fn a_run_whose_nested_node_is_gone_is_left_as_it_was() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let inner = three_steps(&calls);
    let old = flow! { inner }.durable(disk.open(), "f");
    calls.fail_once("b");
    fails(old.start("r", vec![]).await, ErrorKind::Failed);
    let status = old.status("r").await.unwrap();

    let (a, c) = (calls.work("a"), calls.work("c"));
    let inner = flow! { a >> c };
    let new = flow! { inner }.durable(disk.open(), "f");
    assert_eq!(
        fails(new.resume("r").await, ErrorKind::Incompatible).path(),
        "inner/b"
    );
    assert_eq!(old.status("r").await.unwrap(), status);
    assert_eq!(finished(old.resume("r").await), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_run_survives_edits_before_and_after_its_node() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let old = refund(&calls).durable(disk.open(), "f");
    let asked = question(old.start("r", vec![]).await);
    let [greet, check, audit, send] =
        ["greet", "check", "audit", "send"].map(|name| calls.work(name));
    let new = flow! {
        greet >> check >> Approve;
        Approve - "rejected" >> return;
        Approve - "approved" >> audit >> send;
    }
    .durable(disk.open(), "f");
    assert_eq!(
        finished(new.answer("r", &asked.id, "approved").await),
        ["quote", "audit", "send"]
    );
}

#[tokio::test]
async fn a_paused_fan_out_can_gain_a_branch_and_change_its_order() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let kept = calls.saved_work("kept");
    let old = flow! { [kept, Note] }.durable(disk.open(), "f");
    let asked = question(old.start("r", vec![]).await);
    let (kept, added) = (calls.saved_work("kept"), calls.saved_work("added"));
    let new = flow! { [added, Note, kept] }.durable(disk.open(), "f");
    assert_eq!(
        finished(new.answer("r", &asked.id, "hi").await),
        ["added", "hi", "kept"]
    );
    assert_eq!(calls.names(), ["kept", "added"]);
}

#[tokio::test]
async fn a_state_may_gain_a_default_field_but_not_change_a_type() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Order<T> {
        amount: T,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Grown {
        amount: u32,
        #[serde(default)]
        tip: u32,
    }
    struct Nothing;
    #[node]
    impl Nothing {
        fn exec() {}
    }
    let disk = Disk::new();
    let old = Nothing.durable(disk.open(), "f");
    old.start("r", Order { amount: 5 }).enqueue().await.unwrap();

    let changed: pocketflow::Durable<Order<String>> = Nothing.durable(disk.open(), "f");
    assert_says(
        &fails(changed.resume("r").await, ErrorKind::Incompatible),
        "expected a string",
    );
    fails(changed.state("r").await, ErrorKind::Incompatible);
    assert_eq!(
        changed.list().await.unwrap(),
        [("r".to_owned(), pocketflow::Status::Ready)]
    );

    let Grown { amount, tip } = finished(Nothing.durable(disk.open(), "f").resume("r").await);
    assert_eq!((amount, tip), (5, 0));
}
