use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;

#[tokio::test]
async fn an_answer_is_accepted_after_a_restart_and_only_once() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || refund(&calls).durable(disk.open(), "f");
    let asked = question(open().start("r", vec![]).await);
    assert_eq!(
        (asked.path.as_str(), &asked.value),
        ("Approve", &"Pay?".into())
    );
    let result = open().answer("r", &asked.id, Decision::Approved).await;
    assert_eq!(finished(result), ["quote", "pay"]);
    fails(
        open().answer("r", &asked.id, "approved").await,
        ErrorKind::NotAsked,
    );
    assert_eq!(calls.names(), ["quote", "pay"]);
}

#[tokio::test]
async fn an_enqueued_answer_survives_a_restart_and_cannot_be_replaced() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || refund(&calls).durable(disk.open(), "f");
    let asked = question(open().start("r", vec![]).await);
    open()
        .answer("r", &asked.id, "approved")
        .enqueue()
        .await
        .unwrap();
    assert_eq!(calls.count("pay"), 0);
    let runs = open();
    assert_eq!(runs.status("r").await.unwrap(), Status::Ready);
    fails(
        runs.answer("r", &asked.id, "rejected").await,
        ErrorKind::NotAsked,
    );
    assert_eq!(finished(runs.resume("r").await), ["quote", "pay"]);
}

#[tokio::test]
async fn an_answer_outlasts_a_stop_before_its_gate_runs() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    fails(
        runs.answer("r", &asked.id, "kept").max_steps(0).await,
        ErrorKind::OutOfSteps,
    );
    assert_eq!(finished(runs.resume("r").await), ["kept"]);
}

#[tokio::test]
async fn a_question_of_another_run_is_refused() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    let mine = questions(runs.start("mine", vec![]).await);
    let theirs = question(runs.start("theirs", vec![]).await);
    for id in [theirs.id.as_str(), ""] {
        fails(runs.answer("mine", id, "yes").await, ErrorKind::NotAsked);
    }
    assert_eq!(open_questions(&runs, "mine").await, mine);
}

#[tokio::test]
async fn a_gate_in_a_loop_waits_for_a_new_answer() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let draft = calls.work("draft");
    let runs = flow! { draft >> Approve; Approve - "rejected" >> draft }.durable(disk.open(), "f");
    let first = question(runs.start("r", vec![]).await);
    let second = question(runs.answer("r", &first.id, "rejected").await);
    assert_eq!(first.value, second.value);
    fails(
        runs.answer("r", &first.id, "approved").await,
        ErrorKind::NotAsked,
    );
    assert_eq!(
        finished(runs.answer("r", &second.id, "approved").await),
        ["draft", "draft"]
    );
}

#[tokio::test]
async fn an_answer_that_does_not_decode_leaves_the_run_paused() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = refund(&calls).durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    let error = fails(
        runs.answer("r", &asked.id, "maybe").await,
        ErrorKind::BadAnswer,
    );
    assert_eq!(error.path(), "Approve");
    assert_says(&error, "maybe");
    fails(
        runs.answer("r", &asked.id, 7).enqueue().await,
        ErrorKind::BadAnswer,
    );
    fails(
        runs.answer("r", &asked.id, f64::NAN).await,
        ErrorKind::BadAnswer,
    );
    assert_eq!(open_questions(&runs, "r").await[0], asked);
    finished(runs.answer("r", &asked.id, "approved").await);
}

#[tokio::test]
async fn an_answer_that_post_refuses_leaves_the_run_paused_and_the_state_clean() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    let error = fails(
        runs.answer("r", &asked[0].id, "").await,
        ErrorKind::BadAnswer,
    );
    assert_says(&error, "a note needs words");
    assert_eq!(open_questions(&runs, "r").await, asked);

    runs.answer("r", &asked[0].id, "").enqueue().await.unwrap();
    fails(runs.resume("r").await, ErrorKind::BadAnswer);
    assert_eq!(open_questions(&runs, "r").await, asked);
    assert_eq!(
        finished(runs.answer("r", &asked[0].id, "fine").await),
        ["fine"]
    );
}

#[tokio::test]
async fn a_changed_question_is_asked_again_even_if_it_changes_back() {
    struct Confirm(Inbox);
    #[node(ask)]
    impl Confirm {
        fn prep(&self, _: &Trail) -> String {
            self.0.items().concat()
        }
        fn post(trail: &mut Trail, answer: String) {
            trail.push(answer);
        }
    }
    let (disk, price) = (Disk::new(), Inbox::of(&["$10"]));
    let runs = Confirm(price.clone()).durable(disk.open(), "f");
    let first = question(runs.start("r", vec![]).await);
    price.set(&["$900"]);
    let changed = runs.answer("r", &first.id, "yes to 10").await;
    assert_says(
        &fails(changed, ErrorKind::BadAnswer),
        "question has changed",
    );
    let second = open_questions(&runs, "r").await.remove(0);
    assert_eq!(second.value, "$900");
    price.set(&["$10"]);
    fails(
        runs.answer("r", &second.id, "yes to 900").await,
        ErrorKind::BadAnswer,
    );
    let third = open_questions(&runs, "r").await.remove(0);
    fails(
        runs.answer("r", &first.id, "again").await,
        ErrorKind::NotAsked,
    );
    assert_eq!(finished(runs.answer("r", &third.id, "yes").await), ["yes"]);
}

#[tokio::test]
async fn a_question_and_its_answer_may_be_empty() {
    struct Wait;
    #[node(ask)]
    impl Wait {
        fn prep(_: &Trail) {}
        fn post(trail: &mut Trail, _: serde_json::Value) {
            trail.push("went on".to_owned());
        }
    }
    let disk = Disk::new();
    let runs = Wait.durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    assert!(asked.value.is_null());
    runs.answer("r", &asked.id, ()).enqueue().await.unwrap();
    assert_eq!(finished(runs.resume("r").await), ["went on"]);
}

#[test]
fn a_gate_is_drawn_as_a_hexagon() {
    let chart = refund(&Calls::default()).mermaid();
    assert!(chart.contains(r#"n2{{"Approve"}}"#), "{chart}");
    assert!(chart.contains(r#"n2 -->|"approved"| n3"#), "{chart}");
}
