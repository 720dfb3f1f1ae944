//! Acts, whose values only a worker can check.

use pocketflow::{Durable, Outcome, Status};
use serde_json::{Value, json};

use crate::flows::asking;
use crate::inspector::{Inspector, each, folder};

/// Lets a worker drive the run until it rests.
async fn work(runs: &Durable<Vec<u128>>, id: &str) {
    runs.worker().run_until(runs.wait(id)).await.unwrap();
}

#[tokio::test]
async fn a_refused_answer_shows_until_the_next_and_its_question_stays_open() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let (inspector, asked) = (
        Inspector::start(&path, &[]),
        runs.info("a").await.unwrap().questions,
    );
    let answer = format!("answer?flow=asking&id=a&question={}", asked[0].id);
    let trouble = || inspector.get("run?flow=asking&id=a")["trouble"].take();
    assert_eq!(inspector.send("POST", &answer, "{").0, 400);

    inspector.act(&answer, "\"three\"");
    assert_eq!(inspector.send("POST", &answer, "3").0, 409);
    work(&runs, "a").await;
    let info = runs.info("a").await.unwrap();
    assert!(
        matches!(info.status, Status::Paused { .. }) && info.questions == asked,
        "{info:?}"
    );
    assert_eq!(trouble()["path"], "Ask");
    assert!(
        trouble()["message"]
            .as_str()
            .unwrap()
            .contains("cannot read the answer")
    );

    inspector.act(&answer, &u128::MAX.to_string());
    work(&runs, "a").await;
    assert_eq!(trouble(), Value::Null);
    assert_eq!(runs.state("a").await.unwrap(), [u128::MAX]);
}

#[tokio::test]
async fn a_signal_that_cannot_be_read_is_set_aside_and_the_run_waits_on() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let question = runs.info("a").await.unwrap().questions.remove(0);
    runs.answer("a", &question.id, 1).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    assert_eq!(
        inspector.send("POST", "try-again?flow=asking&id=a", "").0,
        409
    );

    inspector.act("send?flow=asking&id=a&signal=more", "true");
    work(&runs, "a").await;
    let run = inspector.get("run?flow=asking&id=a");
    for reason in [&run["trouble"]["message"], &run["inbox"][0]["refusal"]] {
        let reason = reason.as_str().unwrap();
        assert!(reason.contains("cannot read the signal"), "{run}");
    }

    inspector.act("cancel?flow=asking&id=a", "");
    inspector.act("try-again?flow=asking&id=a", "");
    work(&runs, "a").await;
    assert_eq!(
        inspector.get("run?flow=asking&id=a")["status"]["signals"],
        json!(["more"])
    );
    // A line break in a value would break its line of the recording.
    inspector.act("send?flow=asking&id=a&signal=more", "[\n2,\n3\n]");
    work(&runs, "a").await;
    assert!(
        matches!(runs.wait("a").await.unwrap(), Outcome::Finished { state, .. } if state == [1, 2, 3])
    );
    assert_eq!(
        runs.recording("a")
            .await
            .unwrap()
            .entries()
            .pop()
            .unwrap()
            .output,
        Some(json!([2, 3]))
    );
}

#[tokio::test]
async fn a_fork_has_an_edit_only_if_its_state_differs() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![1]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let fork = |id: &str| format!("fork?flow=asking&id=a&step=0&new_id={id}");
    inspector.act(&fork("same"), "[ 1 ]");
    inspector.act(&fork("edited"), &format!("[1, {}]", u128::MAX));
    assert_eq!(inspector.send("POST", &fork("same"), "").0, 409);
    assert!(runs.history("same").await.unwrap().is_empty());
    assert_eq!(runs.state("edited").await.unwrap(), [1, u128::MAX]);
    work(&runs, "edited").await;
    let steps = inspector.get("timeline?flow=asking&id=edited&to=2")["steps"].take();
    assert_eq!(each(&steps, "entry_count"), json!([0, 0, 1]));
}
