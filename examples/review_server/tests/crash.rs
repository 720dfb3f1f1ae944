//! Kills a real server process, and starts another on its store.

use std::path::Path;
use std::process::Stdio;
use std::{env, thread};

use futures_util::stream;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::client::{Client, soon};
use super::fixture::args;
use super::loopback::{Loopback, events_then, says, text};

/// Cargo builds no program beside an example's tests. So the test starts itself again, and with
/// this variable set it is the server.
const SERVE_FROM: &str = "REVIEW_SERVER_TEST_FOLDER";

async fn start(folder: &Path, model: &Loopback) -> (Child, Client) {
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--quiet", "--nocapture"])
        .arg(thread::current().name().unwrap())
        .env_clear()
        .env(SERVE_FROM, folder)
        .envs([("LLM_BASE_URL", &*model.origin), ("LLM_MODEL", "small")])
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
        return crate::run(args(folder.as_ref())).await.unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let endless = events_then([text("Half a")], stream::pending());
    let model = Loopback::start([says("Done."), says("Kept."), says("Poor."), endless]);
    let (mut child, client) = start(folder.path(), &model).await;
    let done = client.drafted("Done").await;
    client.approve(&done).await;
    let waiting = client.drafted("Waiting").await;
    let question = client.waiting(&waiting).await;
    let rejected = client.drafted("Rejected").await;
    let running = client.submit("Running").await;
    let mut stream = client.stream(&running).await;
    while !stream.until("running").await.to_string().contains("Half a") {}
    let queued = client.submit("Queued").await;
    assert_eq!(client.feedback(&rejected, "rejected").await, 200);
    // This is SIGKILL.
    child.kill().await.unwrap();

    let (_child, client) = start(folder.path(), &Loopback::start(["New."; 3].map(says))).await;
    let tasks = client.tasks().await;
    let listed = Vec::from_iter(tasks.iter().map(|task| &task["data"]));
    assert_eq!(listed, ["Waiting", "Rejected", "Running", "Queued"]);
    let last = client.until(&done, "completed").await;
    assert_eq!(last["final_result"], "Done.");

    assert_eq!(client.waiting(&waiting).await, question);
    assert_eq!(client.approve(&waiting).await, "Kept.");
    for id in [rejected, running, queued] {
        assert_eq!(client.approve(&id).await, "New.");
    }
}
