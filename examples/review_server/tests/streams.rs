//! What a task's readers are told.

use std::time::Duration;

use pocketflow_examples::llm::Error;
use serde_json::{Value, json};

use super::fixture::{play, serve};
use super::scripted::Scripted;

fn draft(text: &str) -> Value {
    json!({ "status": "running", "draft": text, "version": "0" })
}

fn token(text: &str) -> Value {
    json!({ "status": "running", "token": text, "version": "0" })
}

fn at(mut event: Value, version: &str) -> Value {
    event["version"] = version.into();
    event
}

fn first(mut event: Value, data: &str) -> Value {
    event["data"] = data.into();
    event
}

#[tokio::test]
async fn a_reader_hears_every_status_in_order_and_then_the_end() {
    let (client, mut model, _folder) = play().await;
    client.submit("Earlier").await;
    let earlier = model.call().await;
    let id = client.submit("Hi").await;
    let mut stream = client.stream(&id).await;
    let pending = json!({ "status": "pending", "version": "0" });
    stream.expect(first(pending, "Hi")).await;
    earlier.end("Done").await;

    for (reply, feedback, version) in [
        ("No.", "rejected", "0"),
        ("One\n\ndata: two", "approved", "2"),
    ] {
        model.call().await.say(reply).await;
        assert_eq!(stream.until("running").await, at(draft(""), version));
        stream.expect(at(token(reply), version)).await;
        let waiting = stream.event().await.unwrap();
        assert_eq!(waiting["status"], "waiting_for_review");
        assert_eq!(waiting["output_to_review"], reply);
        assert_eq!(client.feedback(&id, feedback).await, 200);
        stream.until("processing_feedback").await;
    }
    let version = &client.until(&id, "completed").await["version"];
    let completed =
        json!({ "status": "completed", "final_result": "One\n\ndata: two", "version": version });
    stream.expect(completed).await;
    assert_eq!(stream.event().await, None);
}

#[tokio::test]
async fn a_late_reader_gets_the_present_and_the_whole_draft() {
    let (client, mut model, _folder) = play().await;
    let data = "x".repeat(300);
    let id = client.submit(&data).await;
    let call = model.call().await;
    call.say("Good ").await;
    let mut early = client.stream(&id).await;
    early.expect(first(draft(""), &data)).await;
    call.say("day").await;
    let mut late = client.stream(&id).await;
    late.expect(first(draft(""), &data)).await;
    call.say("!").await;
    for stream in [&mut early, &mut late] {
        for event in [draft(""), token("Good "), token("day"), token("!")] {
            stream.expect(event).await;
        }
    }
    drop(call);

    let waiting = early.until("waiting_for_review").await;
    client.stream(&id).await.expect(first(waiting, &data)).await;

    client.approve(&id).await;
    let mut last = client.stream(&id).await;
    let version = &early.until("completed").await["version"];
    let completed =
        json!({ "status": "completed", "final_result": "Good day!", "version": version });
    last.expect(first(completed, &data)).await;
    assert_eq!(last.event().await, None);
}

#[tokio::test]
async fn a_new_try_is_announced_and_replaces_the_text_of_the_failed_one() {
    let (client, mut model, _folder) = play().await;
    let id = client.submit("Hi").await;
    let call = model.call().await;
    call.say("Goodb").await;
    let mut stream = client.stream(&id).await;
    stream.draft("Goodb").await;
    let busy = Error::Status {
        status: 503,
        message: "busy".into(),
        retry_after: Some(Duration::ZERO),
    };
    call.fail(busy).await;
    stream.expect(draft("")).await;
    let retrying = stream.until("running").await;
    assert!(retrying["retrying"].as_str().unwrap().contains("busy"));
    assert_eq!(retrying["draft"], "");

    let call = model.call().await;
    call.say("Hello").await;
    let mut late = client.stream(&id).await;
    late.draft("Hello").await;
}

#[tokio::test]
async fn a_failure_ends_the_stream_and_is_told_to_late_readers() {
    let (client, mut model, _folder) = play().await;
    let id = client.submit("Hi").await;
    let mut stream = client.stream(&id).await;
    stream.event().await;
    let refusal = Error::Refused("not today".into());
    model.call().await.fail(refusal).await;
    let failed = stream.until("failed").await;
    assert!(failed["error"].as_str().unwrap().contains("not today"));
    assert_eq!(stream.event().await, None);

    let mut late = client.stream(&id).await;
    late.expect(first(failed, "Hi")).await;
    assert_eq!(late.event().await, None);
    assert_eq!(client.feedback(&id, "approved").await, 409);
    assert_eq!(client.tasks().await[0]["status"], "failed");
}

#[tokio::test]
async fn a_task_that_is_tried_again_is_pending_until_its_turn() {
    let (client, mut model, _folder) = play().await;
    let id = client.submit("Hi").await;
    let call = model.call().await;
    call.say("Half").await;
    call.fail(Error::Refused("no".into())).await;
    client.until(&id, "failed").await;
    client.submit("Other").await;
    let _silent = model.call().await;
    assert_eq!(client.act("retry", &id, None).await, 200);

    // The failed try's text comes again, and must not be the last word.
    let mut stream = client.stream(&id).await;
    stream.draft("Half").await;
    stream.until("pending").await;
}

#[tokio::test]
async fn a_blank_draft_is_written_again() {
    let (client, _folder) = serve(Scripted::new(&[" ", "Hello"]).llm()).await;
    let id = client.drafted("Hi").await;
    assert_eq!(client.approve(&id).await, "Hello");
}

#[tokio::test]
async fn a_reader_that_stalls_holds_up_no_run_and_hears_the_end() {
    let (client, mut model, _folder) = play().await;
    let id = client.submit("Hi").await;
    let call = model.call().await;
    let mut stalled = client.stream(&id).await;
    // This is more than the socket can hold.
    for _ in 0..2000 {
        call.say(&".".repeat(4096)).await;
    }
    call.fail(Error::Broken("cut".into())).await;
    model.call().await.say("Hello").await;
    assert_eq!(client.approve(&id).await, "Hello");
    assert_eq!(stalled.until("completed").await["final_result"], "Hello");
}
