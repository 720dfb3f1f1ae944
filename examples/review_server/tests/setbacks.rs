//! A model that fails, hangs or runs on, and a request that comes twice.

use pocketflow_examples::llm::Error;
use serde_json::json;

use super::fixture::{echo, play, serve};
use super::scripted::Scripted;

#[tokio::test]
async fn a_failed_task_stays_listed_with_its_last_draft_and_can_be_tried_again() {
    let (client, mut model, _folder) = play().await;
    let id = client.submit("Hi").await;
    let retry = async || client.act("retry", &id, None).await;
    model.call().await.say("First").await;
    client.waiting(&id).await;
    assert_eq!(retry().await, 409);
    client.feedback(&id, "rejected").await;
    model.call().await.fail(Error::Refused("no".into())).await;
    assert_eq!(client.until(&id, "failed").await["draft"], "First");
    assert_eq!(client.tasks().await[0]["status"], "failed");

    assert_eq!(retry().await, 200);
    model.call().await.say("Second").await;
    assert_eq!(client.approve(&id).await, "Second");
}

#[tokio::test]
async fn cancelling_a_draft_that_hangs_lets_the_next_one_in() {
    let (client, mut model, _folder) = play().await;
    let post = async |route, id| client.act(route, id, None).await;
    let hung = client.submit("One").await;
    let _silent = model.call().await;
    let next = client.submit("Two").await;
    let mut stream = client.stream(&hung).await;
    assert_eq!(post("cancel", &hung).await, 200);
    stream.until("cancelled").await;
    assert_eq!(stream.event().await, None);

    model.call().await.say("Hello").await;
    assert_eq!(client.approve(&next).await, "Hello");
    assert!(client.tasks().await.is_empty());
    assert_eq!(post("cancel", &next).await, 409);

    assert_eq!(post("retry", &hung).await, 200);
    model.call().await.say("At last").await;
    assert_eq!(client.approve(&hung).await, "At last");
}

#[tokio::test]
async fn a_draft_that_reached_the_token_limit_is_marked() {
    let mut llm = Scripted::new(&["One two three", "Whole"]).llm();
    llm.settings.max_tokens = 2;
    let (client, _folder) = serve(llm).await;
    let id = client.submit("Hi").await;
    assert_eq!(client.waiting(&id).await["cut_short"], true);
    client.feedback(&id, "rejected").await;
    assert_eq!(client.waiting(&id).await["cut_short"], false);
}

#[tokio::test]
async fn a_submission_with_its_own_id_makes_one_task_however_often_it_comes() {
    let (client, _folder) = serve(echo()).await;
    let id = "0123456789abcdef".repeat(2);
    let submit =
        |id: &str, data: &str| client.post("/submit", json!({ "task_id": id, "data": data }));
    let (first, second) = tokio::join!(submit(&id, "Hi"), submit(&id, "Hi"));
    assert_eq!((first.status, second.status), (202, 202));
    assert_eq!(submit(&id, "Other").await.verdict().await, 409);
    assert_eq!(submit("../short", "Hi").await.verdict().await, 422);
    assert_eq!(client.tasks().await.len(), 1);

    client.approve(&id).await;
    assert_eq!(submit(&id, "Hi").await.json().await["task_id"], id);
    assert!(client.tasks().await.is_empty());
}
