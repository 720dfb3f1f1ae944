//! Acts on a state of a task that has passed.

use futures_util::future::join_all;
use pocketflow_examples::llm::Error;
use serde_json::json;

use super::fixture::{echo, play, serve};

#[tokio::test]
async fn a_cancel_of_a_failure_spares_the_draft_that_came_after_it() {
    let (client, mut model, _folder) = play().await;
    let id = client.submit("Hi").await;
    let act = async |route, seen| client.act(route, &id, Some(seen)).await;
    model.call().await.fail(Error::Refused("no".into())).await;
    let failed = client.until(&id, "failed").await;
    assert_eq!(act("retry", &failed).await, 200);
    let call = model.call().await;
    let running = client.until(&id, "running").await;
    assert_eq!(act("cancel", &failed).await, 409);

    call.end("Hello").await;
    client.waiting(&id).await;
    for seen in [&failed, &running] {
        assert_eq!(act("cancel", seen).await, 409);
    }
    assert_eq!(client.approve(&id).await, "Hello");
}

#[tokio::test]
async fn a_retry_of_a_failure_does_not_undo_a_cancel() {
    let (client, mut model, _folder) = play().await;
    let id = client.submit("Hi").await;
    let act = async |route, seen| client.act(route, &id, Some(seen)).await;
    model.call().await.fail(Error::Refused("no".into())).await;
    let failed = client.until(&id, "failed").await;
    assert_eq!(act("cancel", &failed).await, 200);
    assert_eq!(act("retry", &failed).await, 409);
    let cancelled = client.until(&id, "cancelled").await;
    assert_eq!(act("retry", &cancelled).await, 200);
}

#[tokio::test]
async fn a_cancel_of_a_queued_task_holds_once_its_draft_has_begun() {
    let (client, mut model, _folder) = play().await;
    client.submit("Earlier").await;
    let earlier = model.call().await;
    let id = client.submit("Hi").await;
    let pending = client.until(&id, "pending").await;
    earlier.end("Done").await;
    let _silent = model.call().await;
    assert_eq!(client.act("cancel", &id, Some(&pending)).await, 200);
    client.until(&id, "cancelled").await;
}

#[tokio::test]
async fn a_misspelt_version_is_422() {
    let (client, _folder) = serve(echo()).await;
    let id = client.drafted("Hi").await;
    for route in ["cancel", "retry"] {
        let path = format!("/{route}/{id}");
        assert_eq!(client.status(&path, json!({ "Version": "0" })).await, 422);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_an_approval_and_a_cancel_only_one_succeeds() {
    let (client, _folder) = serve(echo()).await;
    let id = client.drafted("Hi").await;
    assert_eq!(client.feedback(&id, "approved").await, 200);
    assert_eq!(client.act("cancel", &id, None).await, 409);

    for _ in 0..20 {
        let id = client.drafted("Hi").await;
        let both = tokio::join!(
            client.feedback(&id, "approved"),
            client.act("cancel", &id, None)
        );
        let end = match both {
            (200, 409) => "completed",
            (409, 200) => "cancelled",
            other => panic!("{other:?}"),
        };
        let present = client.stream(&id).await.event().await.unwrap();
        assert_eq!(present["status"], end);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_twenty_simultaneous_approvals_one_succeeds() {
    let (client, _folder) = serve(echo()).await;
    for _ in 0..10 {
        let id = client.drafted("Hi").await;
        let mut stream = client.stream(&id).await;
        stream.until("waiting_for_review").await;
        let responses = join_all((0..20).map(|_| client.feedback(&id, "approved"))).await;
        let count = |status| responses.iter().filter(|one| **one == status).count();
        assert_eq!((count(200), count(409)), (1, 19));
        stream.until("completed").await;
    }
}
