//! What each route accepts and refuses.

use pocketflow_examples::llm::Message;
use serde_json::{Value, json};

use super::client::JSON;
use super::fixture::{args, echo, play, serve, spawn};
use super::scripted::Scripted;
use crate::failure::MAX_BODY_BYTES;

#[tokio::test]
async fn the_page_is_served_under_a_strict_policy() {
    let (client, _folder) = serve(echo()).await;
    for (path, kind, text) in [
        ("/", "html", include_str!("../page/index.html")),
        ("/app.js", "javascript", include_str!("../page/app.js")),
        ("/style.css", "css", include_str!("../page/style.css")),
    ] {
        let response = client.get(path).await;
        assert_eq!(response.status, 200);
        let kind = format!("text/{kind}; charset=utf-8");
        assert_eq!(response.header("content-type"), Some(&*kind));
        assert_eq!(response.header("x-content-type-options"), Some("nosniff"));
        let policy = response.header("content-security-policy").unwrap();
        assert!(policy.starts_with("default-src 'self';"));
        assert!(policy.contains("frame-ancestors 'none'"));
        assert_eq!(response.text().await, text);
    }
}

#[tokio::test]
async fn a_task_is_accepted_before_its_draft_but_takes_no_feedback_yet() {
    let (client, mut model, _folder) = play().await;
    let id = &client.submit("Hi").await;

    let _call = model.call().await;
    assert_eq!(client.feedback(id, "approved").await, 409);
}

#[tokio::test]
async fn an_empty_or_malformed_submission_is_422() {
    let (client, _folder) = serve(echo()).await;
    for body in [
        "",
        "{",
        "{}",
        "null",
        r#"["Hi"]"#,
        r#"{"data": 7}"#,
        r#"{"data": ""}"#,
        r#"{"data": " \n"}"#,
        r#"{"data": "\ud800"}"#,
        r#"{"data": "Hi"} more"#,
    ] {
        let response = client.send("POST /submit", &[JSON], body).await;
        assert_eq!(response.verdict().await, 422, "{body}");
    }
    assert!(client.tasks().await.is_empty());
}

#[tokio::test]
async fn one_byte_over_the_limit_is_413() {
    let (client, _folder) = serve(echo()).await;
    let most = "x".repeat(MAX_BODY_BYTES - r#"{"data":""}"#.len());
    client.submit(&most).await;
    let response = client.post("/submit", json!({ "data": most + "x" })).await;
    assert_eq!(response.verdict().await, 413);
}

#[tokio::test]
async fn unknown_tasks_routes_and_methods_are_refused_in_json() {
    let (client, _folder) = serve(echo()).await;
    for id in ["nobody", "%FF"] {
        let response = client.get(&format!("/stream/{id}")).await;
        assert_eq!(response.verdict().await, 404);
        assert_eq!(client.feedback(id, "approved").await, 404);
    }
    assert_eq!(client.get("/elsewhere").await.verdict().await, 404);
    assert_eq!(client.get("/submit").await.verdict().await, 405);
}

#[tokio::test]
async fn other_feedback_is_422_and_leaves_the_task_waiting() {
    let (client, _folder) = serve(echo()).await;
    let id = client.drafted("Hi").await;
    for body in [
        json!({}),
        json!({ "feedback": "perhaps" }),
        json!({ "feedback": true }),
        json!({ "feedback": "approved", "question_id": 7 }),
        json!({ "feedback": "approved", "questionId": "old" }),
    ] {
        assert_eq!(client.status(&format!("/feedback/{id}"), body).await, 422);
    }
    assert_eq!(client.approve(&id).await, "Re: Hi");
    assert_eq!(client.feedback(&id, "rejected").await, 409);
}

#[tokio::test]
async fn a_rejection_gets_a_new_draft_and_makes_the_old_question_stale() {
    let model = Scripted::new(&["No.", "Gladly."]);
    let (client, _folder) = serve(model.llm()).await;
    let id = client.submit("Hi").await;
    let answer = async |feedback: &str, seen: &Value| {
        let body = json!({ "feedback": feedback, "question_id": seen["question_id"] });
        client.status(&format!("/feedback/{id}"), body).await
    };
    let first = client.waiting(&id).await;
    assert_eq!(answer("rejected", &first).await, 200);
    let second = client.waiting(&id).await;
    assert_eq!(second["output_to_review"], "Gladly.");
    assert_eq!(answer("approved", &first).await, 409);
    assert_eq!(answer("approved", &second).await, 200);
    let last = client.until(&id, "completed").await;
    assert_eq!(last["final_result"], "Gladly.");

    let requests = model.requests();
    assert!(requests[1].messages.contains(&Message::assistant("No.")));
    assert_ne!(requests[0].settings.seed, requests[1].settings.seed);
}

#[tokio::test]
async fn unfinished_tasks_are_listed_oldest_first_with_200_characters() {
    let (client, _folder) = serve(echo()).await;
    let long = client.drafted(&"é".repeat(300)).await;
    let done = client.drafted("Done").await;
    let short = client.drafted("Short").await;
    client.approve(&done).await;
    let row = |id, data| json!({ "task_id": id, "status": "waiting_for_review", "data": data });
    let rows = [row(long, "é".repeat(200)), row(short, "Short".into())];
    assert_eq!(client.tasks().await, rows);
}

#[tokio::test]
async fn two_servers_share_the_tasks_of_one_store() {
    let (first, folder) = serve(echo()).await;
    let second = spawn(echo(), args(folder.path())).await.unwrap();
    let id = first.submit("Hi").await;
    let mut stream = second.stream(&id).await;
    stream.until("waiting_for_review").await;
    assert_eq!(first.approve(&id).await, "Re: Hi");
    assert_eq!(stream.until("completed").await["final_result"], "Re: Hi");
}

#[tokio::test]
async fn an_approval_does_not_wait_for_the_model_and_a_rejection_shows_that_it_does() {
    let (client, mut model, _folder) = play().await;
    let mut ids = Vec::new();
    for text in ["One", "Two"] {
        ids.push(client.submit(text).await);
        model.call().await.say(text).await;
        client.waiting(ids.last().unwrap()).await;
    }
    client.submit("Three").await;
    let _silent = model.call().await;
    assert_eq!(client.approve(&ids[0]).await, "One");

    let mut stream = client.stream(&ids[1]).await;
    assert_eq!(client.feedback(&ids[1], "rejected").await, 200);
    stream.until("pending").await;
    let tasks = client.tasks().await;
    assert_eq!(
        [0, 1].map(|at| &tasks[at]["status"]),
        ["pending", "running"]
    );
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let (client, folder) = serve(echo()).await;
    let mut args = args(folder.path());
    args.port = client.0.port();
    let error = spawn(echo(), args).await.err().unwrap().to_string();
    assert!(error.starts_with(&format!("cannot listen on {}", client.0)));
}
