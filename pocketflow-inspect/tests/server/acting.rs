//! Acts: what is refused at once, what only a worker can refuse, and what has changed meanwhile.

use pocketflow::{Durable, Outcome, Status};
use serde_json::{Value, json};

use crate::flows::asking;
use crate::inspector::{Inspector, each, folder};

const A: &str = "flow=asking&id=a";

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
    let answer = inspector.on("answer", A);
    let trouble = || inspector.get("run?flow=asking&id=a")["trouble"].take();
    for wrong in ["{", "\"three\"", "-1"] {
        let (status, said) = inspector.send("POST", &answer, wrong);
        assert!(
            status == 400 && said.contains("a whole number from 0"),
            "{said}"
        );
    }

    inspector.act(&answer, "0");
    assert_eq!(inspector.send("POST", &answer, "3").0, 409);
    work(&runs, "a").await;
    let info = runs.info("a").await.unwrap();
    assert!(
        matches!(info.status, Status::Paused { .. }) && info.questions == asked,
        "{info:?}"
    );
    assert_eq!(trouble()["path"], "Ask");
    assert!(trouble()["message"].as_str().unwrap().contains("too few"));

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
        inspector.send("POST", &inspector.on("try-again", A), "").0,
        409
    );

    let send = || inspector.on("send", A) + "&signal=more";
    let (status, said) = inspector.send("POST", &send(), "true");
    assert!(status == 400 && said.contains("must be a list"), "{said}");
    inspector.act(&send(), &json!(["long ".repeat(100_000)]).to_string());
    work(&runs, "a").await;
    let run = inspector.get("run?flow=asking&id=a");
    for reason in [&run["trouble"]["message"], &run["inbox"][0]["refusal"]] {
        let reason = reason.as_str().unwrap();
        assert!(
            reason.contains("cannot read the signal") && reason.len() < 1_100,
            "{reason}"
        );
    }
    let (status, said) = inspector.send("POST", &send(), &json!(["x".repeat(1 << 20)]).to_string());
    assert!(
        status == 400 && said.contains("the limit is") && !said.contains("backup"),
        "{said}"
    );

    inspector.act(&inspector.on("cancel", A), "");
    inspector.act(&inspector.on("try-again", A), "");
    work(&runs, "a").await;
    assert_eq!(
        inspector.get("run?flow=asking&id=a")["status"]["signals"],
        json!(["more"])
    );
    // A line break in a value would break its line of the recording.
    inspector.act(&send(), "[\n2,\n3\n]");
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
    let fork = |id: &str| format!("fork?{A}&seen=1&step=0&new_id={id}");
    assert_eq!(inspector.send("POST", &fork("%20%20"), "").0, 400);
    inspector.act(&fork("same"), "[ 1 ]");
    inspector.act(&fork("edited"), &format!("[1, {}]", u128::MAX));
    assert_eq!(inspector.send("POST", &fork("same"), "").0, 409);
    assert!(runs.history("same").await.unwrap().is_empty());
    assert_eq!(runs.state("edited").await.unwrap(), [1, u128::MAX]);
    assert_eq!(inspector.get("run?flow=asking&id=same")["forked_from"], "a");

    work(&runs, "edited").await;
    let steps = inspector.get("timeline?flow=asking&id=edited&to=2")["steps"].take();
    assert_eq!(each(&steps, "entry_count"), json!([0, 0, 1]));
}

#[tokio::test]
async fn the_second_answer_is_told_which_one_counted() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let answer = inspector.on("answer", A);
    inspector.act(&answer, "7");
    // First it is queued, and then it has been used.
    for _ in 0..2 {
        let (status, said) = inspector.send("POST", &answer, "8");
        assert!(
            status == 409 && said.contains("the answer that counted is 7"),
            "{said}"
        );
        work(&runs, "a").await;
    }
}

#[tokio::test]
async fn an_act_on_a_run_that_has_changed_or_been_replaced_is_refused() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let acts = |names: &[&str]| {
        Vec::from_iter(
            names
                .iter()
                .map(|act| inspector.on(act, A) + "&signal=more&new_id=b"),
        )
    };
    let assert_refused = async |acts: Vec<String>| {
        let before = runs.find().await.unwrap();
        for act in acts {
            let (status, said) = inspector.send("POST", &act, "[1]");
            assert!(
                status == 409 && said.contains("has changed since"),
                "{act}: {said}"
            );
        }
        assert_eq!(runs.find().await.unwrap(), before);
    };
    let stale = acts(&["send", "cancel", "wake", "try-again"]);
    let question = runs.info("a").await.unwrap().questions.remove(0);
    runs.answer("a", &question.id, 1).await.unwrap();
    assert_refused(stale).await;

    let stale = acts(&["send", "cancel", "fork"]);
    runs.delete("a").await.unwrap();
    runs.start("a", vec![]).await.unwrap();
    assert_refused(stale).await;
}
