//! Acts on a state of a task that has passed.

use pocketflow_examples::llm::Error;
use serde_json::json;

use super::fixture::{echo, serve};
use super::model::Model;

#[tokio::test]
async fn a_cancel_of_a_failure_spares_the_draft_that_came_after_it() {
    let (mut model, llm) = Model::new();
    let (client, _folder) = serve(llm, &[]).await;
    let id = client.submit("Hi").await;
    let act = async |route, seen| client.act(route, &id, Some(seen)).await;
    model.call().await.fail(Error::Refused("no".into())).await;
    let failed = client.until(&id, "failed").await;
    assert_eq!(act("retry", &failed).await.status, 200);
    let call = model.call().await;
    let running = client.until(&id, "running").await;
    assert_eq!(act("cancel", &failed).await.refusal().await, 409);

    call.say("Hello").await;
    drop(call);
    client.until(&id, "waiting_for_review").await;
    for seen in [&failed, &running] {
        assert_eq!(act("cancel", seen).await.refusal().await, 409);
    }
    assert_eq!(client.approve(&id).await, "Hello");
}

#[tokio::test]
async fn a_retry_of_a_failure_does_not_undo_a_cancel() {
    let (mut model, llm) = Model::new();
    let (client, _folder) = serve(llm, &[]).await;
    let id = client.submit("Hi").await;
    let act = async |route, seen| client.act(route, &id, Some(seen)).await;
    model.call().await.fail(Error::Refused("no".into())).await;
    let failed = client.until(&id, "failed").await;
    assert_eq!(act("cancel", &failed).await.status, 200);
    assert_eq!(act("retry", &failed).await.refusal().await, 409);
    let cancelled = client.until(&id, "cancelled").await;
    assert_eq!(act("retry", &cancelled).await.status, 200);
}

#[tokio::test]
async fn a_cancel_of_a_queued_task_holds_once_its_draft_has_begun() {
    let (mut model, llm) = Model::new();
    let (client, _folder) = serve(llm, &["--model-calls", "1"]).await;
    client.submit("Earlier").await;
    let earlier = model.call().await;
    let id = client.submit("Hi").await;
    let pending = client.until(&id, "pending").await;
    earlier.say("Done").await;
    drop(earlier);
    let _silent = model.call().await;
    assert_eq!(client.act("cancel", &id, Some(&pending)).await.status, 200);
    client.until(&id, "cancelled").await;
}

#[tokio::test]
async fn a_misspelt_version_is_422() {
    let (client, _folder) = serve(echo(), &[]).await;
    let id = client.drafted("Hi").await;
    for route in ["cancel", "retry"] {
        let path = format!("/{route}/{id}");
        let response = client.post(&path, json!({ "Version": "0" })).await;
        assert_eq!(response.refusal().await, 422);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_an_approval_and_a_cancel_only_one_succeeds() {
    let (client, _folder) = serve(echo(), &[]).await;
    let id = client.drafted("Hi").await;
    assert_eq!(client.feedback(&id, "approved").await.status, 200);
    assert_eq!(client.act("cancel", &id, None).await.refusal().await, 409);

    for _ in 0..20 {
        let id = client.drafted("Hi").await;
        let both = tokio::join!(
            client.feedback(&id, "approved"),
            client.act("cancel", &id, None)
        );
        let end = match (both.0.status, both.1.status) {
            (200, 409) => "completed",
            (409, 200) => "cancelled",
            other => panic!("{other:?}"),
        };
        assert_eq!(
            client.stream(&id).await.event().await.unwrap()["status"],
            end
        );
    }
}
