//! Kills a real server process, and starts another on its store.

use std::convert::Infallible;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::{env, thread};

use axum::Router;
use axum::response::sse::{Event, Sse};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use super::client::{Client, soon};
use super::fixture::args;

/// Cargo builds no program beside an example's tests. So the test starts itself again, and with
/// this variable set it is the server.
const SERVE_FROM: &str = "REVIEW_SERVER_TEST_FOLDER";

/// A model's server. It gives these replies in order, and then starts replies that never end.
async fn model(replies: &'static [&'static str]) -> String {
    let replies = Arc::new(Mutex::new(replies.iter()));
    let router = Router::new().fallback(async move |_: String| {
        let reply = replies.lock().unwrap().next();
        let delta = json!({ "content": reply.unwrap_or(&"Half a") });
        let choice = json!({ "delta": delta, "finish_reason": reply.map(|_| "stop") });
        let end = match reply {
            Some(_) => stream::iter(["[DONE]".to_owned()]).boxed(),
            None => stream::pending().boxed(),
        };
        let frames = stream::iter([json!({ "choices": [choice] }).to_string()]).chain(end);
        Sse::new(frames.map(|frame| Ok::<_, Infallible>(Event::default().data(frame))))
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

async fn start(folder: &Path, model_url: &str) -> (Child, Client) {
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--quiet", "--nocapture"])
        .arg(thread::current().name().unwrap())
        .env_clear()
        .env(SERVE_FROM, folder)
        .envs([("LLM_BASE_URL", model_url), ("LLM_MODEL", "small")])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut line = String::new();
    // The test harness speaks first.
    while line.is_empty() || line == "running 1 test" {
        line = soon(lines.next_line()).await.unwrap().unwrap();
    }
    let address = line.strip_prefix("listening on http://").expect(&line);
    let client = Client(address.parse().unwrap());
    assert!(client.0.ip().is_loopback());
    (child, client)
}

#[tokio::test]
async fn after_kill_9_waiting_tasks_can_be_answered_and_running_ones_finish() {
    if let Some(folder) = env::var_os(SERVE_FROM) {
        let args = args(folder.as_ref(), &["--model-calls", "1"]);
        return crate::run(args).await.unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let url = model(&["Done.", "Kept.", "Poor."]).await;
    let (mut child, client) = start(folder.path(), &url).await;
    let done = client.drafted("Done").await;
    client.approve(&done).await;
    let waiting = client.drafted("Waiting").await;
    let question = client.until(&waiting, "waiting_for_review").await;
    let rejected = client.drafted("Rejected").await;
    let running = client.submit("Running").await;
    let mut stream = client.stream(&running).await;
    while !stream.until("running").await.to_string().contains("Half a") {}
    let queued = client.submit("Queued").await;
    assert_eq!(client.feedback(&rejected, "rejected").await.status, 200);
    // This is SIGKILL.
    child.kill().await.unwrap();

    let (_child, client) = start(folder.path(), &model(&["New."; 3]).await).await;
    let tasks = client.tasks().await;
    let listed = Vec::from_iter(tasks.iter().map(|task| &task["data"]));
    assert_eq!(listed, ["Waiting", "Rejected", "Running", "Queued"]);
    let last = client.until(&done, "completed").await;
    assert_eq!(last["final_result"], "Done.");

    assert_eq!(client.until(&waiting, "waiting_for_review").await, question);
    assert_eq!(client.approve(&waiting).await, "Kept.");
    for id in [rejected, running, queued] {
        client.until(&id, "waiting_for_review").await;
        assert_eq!(client.approve(&id).await, "New.");
    }
}
