//! A flow, or what its `prep` gives, has changed under a stored run.

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error, ErrorKind};

use crate::durable::fixtures::*;

#[tokio::test]
async fn a_step_that_has_run_is_not_run_again_as_a_branch() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let old = three_steps(&calls).durable(disk.open(), "f");
    fails(
        old.start("r", vec![]).max_steps(2).await,
        ErrorKind::OutOfSteps,
    );
    let before = old.status("r").await.unwrap();

    let (a, b, c) = (calls.work("a"), calls.work("b"), calls.work("c"));
    let new = flow! { b >> [a, c] }.durable(disk.open(), "f");
    assert_says(
        &fails(new.resume("r").await, ErrorKind::Incompatible),
        "`a` may have run",
    );
    let (b, c) = (calls.work("b"), calls.work("c"));
    let new = flow! { [b, c] }.durable(disk.open(), "f");
    assert_says(
        &fails(new.resume("r").await, ErrorKind::Incompatible),
        "`b` may have run",
    );

    assert_eq!(old.status("r").await.unwrap(), before);
    assert_eq!(calls.names(), ["a", "b"]);
}

#[tokio::test]
async fn a_branch_that_is_new_work_runs() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let old = three_steps(&calls).durable(disk.open(), "f");
    fails(
        old.start("r", vec![]).max_steps(2).await,
        ErrorKind::OutOfSteps,
    );
    let (b, c, d) = (calls.work("b"), calls.work("c"), calls.work("d"));
    let new = flow! { b >> [c, d] }.durable(disk.open(), "f");
    assert_eq!(finished(new.resume("r").await), ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_step_of_a_sub_flow_is_not_run_again_as_a_branch() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (b, c) = (calls.work("b"), calls.work("c"));
    calls.fail_once("c");
    let old = for_each(&["x"], flow! { b >> c }).durable(disk.open(), "f");
    fails(old.start("r", vec![]).await, ErrorKind::Failed);
    let (b, c) = (calls.work("b"), calls.work("c"));
    let new = for_each(&["x"], flow! { [b, c] }).durable(disk.open(), "f");
    fails(new.resume("r").await, ErrorKind::Incompatible);
    assert_eq!(calls.count("b"), 1);
}

#[tokio::test]
async fn an_answer_reaches_its_item_whatever_prep_gives_later() {
    let (disk, calls, inbox) = (Disk::new(), Calls::default(), Inbox::of(&["id 1", "id 2"]));
    let draft = calls.work("draft");
    let runs = Each(inbox.clone(), flow! { draft >> Note }.boxed()).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);

    inbox.set(&["id 3", "id 4"]);
    let left = question(runs.answer("r", &asked[1].id, "yes").await);
    assert_eq!(left, asked[0]);

    inbox.set(&["id 2", "id 1"]);
    assert_eq!(
        finished(runs.answer("r", &left.id, "no").await),
        ["id 2 draft yes", "id 1 draft no"]
    );
    assert_eq!(calls.count("draft"), 2);
}

#[tokio::test]
async fn so_does_one_that_was_enqueued_for_a_single_sub_flow() {
    struct Fresh(Calls);
    #[node(checkpoint)]
    impl Fresh {
        fn prep(&self, _: &Trail) -> Trail {
            vec![self.0.names().len().to_string()]
        }
        fn flow(&self) -> impl Node<Trail> {
            let draft = self.0.work("draft");
            flow! { draft >> Note }
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = Fresh(calls.clone()).durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    runs.answer("r", &asked.id, "yes").enqueue().await.unwrap();
    finished(runs.resume("r").await);
    assert_eq!(calls.count("draft"), 1);
}

#[tokio::test]
async fn a_sub_flows_kept_failure_is_tried_again_once_keep_going_is_removed() {
    struct Lenient(BoxNode<Trail>);
    #[node(checkpoint, keep_going)]
    impl Lenient {
        fn prep(trail: &Trail) -> Trail {
            trail.clone()
        }
        fn flow(&self) -> BoxNode<Trail> {
            self.0.clone()
        }
        fn post(_: &mut Trail, _: Result<Trail, Error>) {}
    }
    struct Strict(BoxNode<Trail>);
    #[node(checkpoint)]
    impl Strict {
        fn prep(trail: &Trail) -> Trail {
            trail.clone()
        }
        fn flow(&self) -> BoxNode<Trail> {
            self.0.clone()
        }
        fn post(trail: &mut Trail, inner: Trail) {
            *trail = inner;
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    calls.fail_once("b");
    let work = Lenient(three_steps(&calls).boxed());
    let old = flow! { [work, Note] }.durable(disk.open(), "f");
    let asked = question(old.start("r", vec![]).await);
    let work = Strict(three_steps(&calls).boxed());
    let new = flow! { [work, Note] }.durable(disk.open(), "f");
    assert_eq!(
        finished(new.answer("r", &asked.id, "hi").await),
        ["a", "b", "c", "hi"]
    );
    let keys = calls.keys("a");
    assert_eq!((keys.len(), &keys[0]), (2, &keys[1]));
}
