//! Many tasks, many clients, and slow ones.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use pocketflow_examples::llm::Error;

use super::client::{Client, Response};
use super::fixture::{echo, serve};
use super::model::{Call, Model};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_twenty_simultaneous_approvals_one_succeeds() {
    let (client, _folder) = serve(echo(), &[]).await;
    for _ in 0..10 {
        let id = client.drafted("Hi").await;
        let mut stream = client.stream(&id).await;
        stream.until("waiting_for_review").await;
        let responses = join_all((0..20).map(|_| client.feedback(&id, "approved"))).await;
        let count = |status| responses.iter().filter(|one| one.status == status).count();
        assert_eq!((count(200), count(409)), (1, 19));
        stream.until("completed").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_tasks_wait_at_once_and_each_can_be_approved() {
    let (client, _folder) = serve(echo(), &[]).await;
    let submit = async |number: usize| client.drafted(&format!("Task {number}")).await;
    let ids: Vec<String> = stream::iter(0..1000)
        .map(submit)
        .buffered(25)
        .collect()
        .await;

    let tasks = client.tasks().await;
    assert_eq!(tasks.len(), 1000);
    assert!(
        tasks
            .iter()
            .all(|one| one["status"] == "waiting_for_review")
    );

    let approve = async |(number, id): (usize, String)| {
        assert_eq!(client.approve(&id).await, format!("Re: Task {number}"));
    };
    let numbered = stream::iter(ids).enumerate();
    numbered.for_each_concurrent(25, approve).await;
    assert!(client.tasks().await.is_empty());
}

#[tokio::test]
async fn no_more_drafts_are_written_at_once_than_allowed() {
    let (mut model, llm) = Model::new();
    let (client, _folder) = serve(llm, &["--model-calls", "3"]).await;
    let ids = join_all((0..10).map(|_| client.submit("Hi"))).await;
    let held = [model.call().await, model.call().await, model.call().await];
    let tasks = client.tasks().await;
    let count = |status| tasks.iter().filter(|one| one["status"] == status).count();
    assert_eq!((count("running"), count("pending")), (3, 7));

    for call in held {
        call.say("Hello").await;
    }
    for _ in 0..7 {
        model.call().await.say("Hello").await;
    }
    for id in ids {
        client.until(&id, "waiting_for_review").await;
    }
    assert_eq!(model.most_calls_at_once(), 3);
}

/// Opens a stream, and leaves it unread while the model writes more than the socket can
/// hold. Gives the stream and the text.
async fn stall(client: Client, id: &str, call: &Call) -> (Response, String) {
    let stream = client.stream(id).await;
    let mut text = String::new();
    for number in 0..2000 {
        let piece = format!("{number:.>4096}");
        call.say(&piece).await;
        text += &piece;
    }
    (stream, text)
}

#[tokio::test]
async fn a_stalled_reader_does_not_hold_up_its_run() {
    let (mut model, llm) = Model::new();
    let (client, _folder) = serve(llm, &[]).await;
    let id = client.submit("Hi").await;
    let call = model.call().await;
    let (mut stalled, _) = stall(client, &id, &call).await;
    call.fail(Error::Broken("cut".into())).await;
    model.call().await.say("Hello").await;
    client.until(&id, "waiting_for_review").await;
    assert_eq!(client.approve(&id).await, "Hello");

    assert_eq!(stalled.until("completed").await["final_result"], "Hello");
}

#[tokio::test]
async fn a_reader_that_fell_behind_gets_the_whole_draft_and_goes_on() {
    let (mut model, llm) = Model::new();
    let (client, _folder) = serve(llm, &[]).await;
    let id = client.submit("Hi").await;
    let call = model.call().await;
    let (mut stalled, text) = stall(client, &id, &call).await;

    stalled.draft(&text).await;
    call.say("The end").await;
    assert_eq!(stalled.until("running").await["token"], "The end");
}
