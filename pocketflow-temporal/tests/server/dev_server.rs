//! A Temporal server of a test's own, on a free loopback port.

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pocketflow_temporal::Temporal;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

/// A test that hangs loses its server after this long, and so fails.
const LIFETIME: Duration = Duration::from_secs(600);

pub struct DevServer {
    process: Arc<Mutex<Child>>,
    port: u16,
    pub folder: TempDir,
}

impl DevServer {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Another test may take the port before the server does.
        for _ in 0..3 {
            let port = TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port();
            if let Some(process) = launch(port, folder.path()).await {
                let process = Arc::new(Mutex::new(process));
                let watched = Arc::downgrade(&process);
                tokio::spawn(async move {
                    tokio::time::sleep(LIFETIME).await;
                    watched.upgrade()?.lock().await.kill().await.ok()
                });
                return Self {
                    process,
                    port,
                    folder,
                };
            }
        }
        panic!(
            "the server did not start: {}",
            std::fs::read_to_string(folder.path().join("log")).unwrap()
        );
    }

    /// Kills it, and starts it again on the same port and file.
    pub async fn restart(&mut self) {
        self.kill().await;
        *self.process.lock().await = launch(self.port, self.folder.path())
            .await
            .expect("the server starts again");
    }

    pub async fn kill(&self) {
        self.process.lock().await.kill().await.unwrap();
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub async fn connect(&self) -> Temporal {
        Temporal::connect_to(self.address()).await.unwrap()
    }

    /// Runs Temporal's own command line, as an operator would. It gives `null` unless that prints JSON.
    pub async fn cli(&self, arguments: &[&str]) -> Value {
        let output = command()
            .args(arguments)
            .args(["--address", &self.address(), "--output", "json"])
            .output()
            .await
            .unwrap();
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    /// Pauses a workflow, as an operator can in Temporal's UI.
    pub async fn pause(&self, workflow_id: &str) {
        // The server cannot pause an execution until a worker has begun its first workflow task.
        eventually(async || {
            let shown = self.cli(&["workflow", "show", "-w", workflow_id]).await;
            let mut events = shown["events"].as_array()?.iter();
            events
                .any(|event| event["eventType"] == "EVENT_TYPE_WORKFLOW_TASK_COMPLETED")
                .then_some(())
        })
        .await;
        self.cli(&["workflow", "pause", "-w", workflow_id, "--reason", "test"])
            .await;
    }

    pub async fn unpause(&self, workflow_id: &str) {
        self.cli(&["workflow", "unpause", "-w", workflow_id, "--reason", "test"])
            .await;
    }

    /// The histories of a run that has finished, oldest first.
    pub async fn histories(&self, workflow_id: &str) -> Vec<Vec<Value>> {
        let (mut histories, mut execution) = (Vec::new(), String::new());
        loop {
            let shown = self
                .cli(&[
                    "workflow",
                    "show",
                    "--workflow-id",
                    workflow_id,
                    "--run-id",
                    &execution,
                ])
                .await;
            let events = shown["events"].as_array().unwrap().clone();
            let earlier =
                events[0]["workflowExecutionStartedEventAttributes"]["continuedExecutionRunId"]
                    .clone();
            histories.insert(0, events);
            match earlier {
                Value::String(earlier) => execution = earlier,
                _ => return histories,
            }
        }
    }
}

fn command() -> Command {
    let mut command = Command::new("temporal");
    command
        .env("TEMPORAL_VERSION_CHECK_DISABLED", "1")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

async fn launch(port: u16, folder: &Path) -> Option<Child> {
    let log = std::fs::File::create(folder.join("log")).unwrap();
    let mut process = command()
        .args([
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ])
        .args([
            "--dynamic-config-value",
            "frontend.enableServerVersionCheck=false",
        ])
        .args([
            "--dynamic-config-value",
            "frontend.WorkflowPauseEnabled=true",
        ])
        .arg("--db-filename")
        .arg(folder.join("temporal.db"))
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .expect("`temporal` is on the PATH; `.ci/temporal` installs it");
    eventually(async || {
        if process.try_wait().unwrap().is_some() {
            return Some(false);
        }
        let log = std::fs::read_to_string(folder.join("log")).unwrap();
        log.contains(&format!(":{port}\n")).then_some(true)
    })
    .await
    .then_some(process)
}

/// Waits for what another process does.
pub async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "it did not happen in two minutes"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
