use std::collections::BTreeSet;
use std::future::ready;
use std::task::{Context, Waker};

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error, ErrorKind, Status};
use pocketflow_tests::Recorder;

use crate::durable::fixtures::*;

macro_rules! levels {
    ($name:ident $(, $option:ident)?) => {
        struct $name(u32);
        #[node($($option)?)]
        impl $name {
            fn prep(trail: &Trail) -> Trail { trail.clone() }
            fn flow(&self) -> BoxNode<Trail> {
                let work = Calls::default().work("work");
                if self.0 == 0 { flow! { work >> Note }.boxed() } else { $name(self.0 - 1).boxed() }
            }
            fn post(trail: &mut Trail, inner: Trail) { *trail = inner; }
        }
    };
}
levels!(Level);
levels!(UnsavedLevel, repeatable);

#[tokio::test]
async fn a_gate_in_the_base_case_of_a_recursion_can_be_answered() {
    let disk = Disk::new();
    let runs = Level(1).durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    assert_eq!(
        finished(runs.answer("r", &asked.id, "hi").await),
        ["work", "hi"]
    );
}

#[tokio::test]
async fn a_node_type_can_be_nested_in_itself_with_another_sub_flow() {
    let disk = Disk::new();
    let runs =
        for_each(&["x"], for_each(&["y"], refund(&Calls::default()))).durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    assert_eq!(
        finished(runs.answer("r", &asked.id, "approved").await),
        ["x y quote pay"]
    );
}

#[tokio::test]
async fn a_gate_in_the_base_case_of_an_unsaved_recursion_fails_when_it_is_reached() {
    let disk = Disk::new();
    let runs = UnsavedLevel(1).durable(disk.open(), "f");
    fails(runs.start("r", vec![]).await, ErrorKind::Unanswered);
}

#[tokio::test]
async fn a_drive_dropped_while_it_claims_its_run_frees_it_at_once() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    let mut running = 0;
    for id in (0..200).map(|id| id.to_string()) {
        let _ =
            std::pin::pin!(runs.start(&id, vec![])).poll(&mut Context::from_waker(Waker::noop()));
        running += usize::from(runs.status(&id).await.unwrap() == Status::Running);
    }
    assert_eq!(running, 0);
}

#[tokio::test]
async fn a_question_with_a_sorted_set_can_be_answered() {
    struct Tags;
    #[node(ask)]
    impl Tags {
        fn prep(tags: &BTreeSet<u32>) -> &BTreeSet<u32> {
            tags
        }
        fn post(_: &mut BTreeSet<u32>, _: bool) {}
    }
    let disk = Disk::new();
    let runs = Tags.durable(disk.open(), "f");
    let asked = question(runs.start("r", (0..20).collect()).await);
    finished(runs.answer("r", &asked.id, true).await);
}

#[tokio::test]
async fn an_answer_in_place_that_cannot_be_encoded_leaves_the_run_paused() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    fails(
        runs.resume("r").answer_with(|_| ready(f64::NAN)).await,
        ErrorKind::BadAnswer,
    );
    assert_eq!(open_questions(&runs, "r").await, asked);
}

#[tokio::test]
async fn a_question_is_told_once() {
    let (disk, recorder) = (Disk::new(), Recorder::default());
    let runs = for_each(&["x", "y"], Note).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    question(
        runs.answer("r", &asked[0].id, "hi")
            .observe(recorder.observer())
            .await,
    );
    assert!(
        !recorder
            .outline()
            .iter()
            .any(|line| line.starts_with("asked")),
        "{:?}",
        recorder.outline()
    );
}

#[tokio::test]
async fn a_question_has_its_items_present_index() {
    let (disk, inbox) = (Disk::new(), Inbox::of(&["x", "y"]));
    let runs = Each(inbox.clone(), Note.boxed()).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    inbox.set(&["y", "x"]);
    assert_eq!(
        question(runs.answer("r", &asked[0].id, "hi").await).path,
        "Each[0]/Note"
    );
}

#[tokio::test]
async fn a_kept_failure_is_tried_again_once_keep_going_is_removed() {
    struct Lenient(Calls);
    #[node(checkpoint, keep_going)]
    impl Lenient {
        fn exec(&self, cx: &NodeContext) -> Result<String, String> {
            self.0.call("work", cx)
        }
        fn post(_: &mut Trail, _: Result<String, Error>) {}
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let work = Lenient(calls.clone());
    calls.fail_once("work");
    let asked = question(
        flow! { [work, Note] }
            .durable(disk.open(), "f")
            .start("r", vec![])
            .await,
    );
    let work = calls.saved_work("work");
    let new = flow! { [work, Note] }.durable(disk.open(), "f");
    assert_eq!(
        finished(new.answer("r", &asked.id, "hi").await),
        ["work", "hi"]
    );
    assert_eq!(calls.count("work"), 2);
}

#[tokio::test]
async fn a_sub_flow_whose_saved_action_is_gone_is_left_as_it_was() {
    #[derive(Action)]
    enum Old {
        Yes,
    }
    #[derive(Action)]
    enum New {
        Sure,
    }
    macro_rules! sub {
        ($name:ident, $action:ident :: $variant:ident) => {
            struct $name;
            #[node(checkpoint)]
            impl $name {
                fn prep(_: &Trail) -> u8 {
                    0
                }
                fn flow() -> impl Node<u8, $action> {
                    let pick = |_: &mut u8| $action::$variant;
                    flow! { pick }
                }
                fn post(_: &mut Trail, _: u8, _: $action) {}
            }
        };
    }
    sub!(Before, Old::Yes);
    sub!(After, New::Sure);
    let (disk, sub) = (Disk::new(), Before);
    let old = flow! { [sub, Note] }.durable(disk.open(), "f");
    let asked = questions(old.start("r", vec![]).await);
    let sub = After;
    let new = flow! { [sub, Note] }.durable(disk.open(), "f");
    fails(
        new.answer("r", &asked[0].id, "hi").await,
        ErrorKind::Incompatible,
    );
    assert_eq!(open_questions(&old, "r").await, asked);
}
